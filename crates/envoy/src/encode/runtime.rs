//! The runtime layer.

use isoline_base::Str;
use isoline_proto::envoy::service::runtime::v3::Runtime;
use isoline_proto::google::protobuf::{Struct, Value, value};
use isoline_resource::{Resource, ResourceType};

use super::resource;
use crate::{Settings, names};

/// Envoy's own limit of 100 instructions rejects everyday regular expressions.
const VALUES: [(&str, f64); 2] = [
    ("re2.max_program_size.error_level", 1_048_576.0),
    ("re2.max_program_size.warn_level", 1000.0),
];

pub fn layer(settings: &Settings, listeners: &[Str]) -> Resource {
    let limit = |listener| {
        let key = format!("envoy.resource_limits.listener.{listener}.connection_limit");
        (key, settings.sockets.max_connections)
    };
    let per_cycle =
        ("http.max_requests_per_io_cycle".into(), settings.http.max_requests_per_io_cycle);
    let chosen = listeners.iter().map(limit).chain([per_cycle]);
    let fields = (VALUES.into_iter().map(|(key, value)| (key.to_owned(), value)))
        .chain(chosen.filter_map(|(key, value)| Some((key, value?.into()))))
        .map(|(key, number)| (key, Value { kind: Some(value::Kind::NumberValue(number)) }))
        .collect();
    let runtime = Runtime { name: names::RUNTIME_LAYER.into(), layer: Some(Struct { fields }) };
    resource(ResourceType::Runtime, names::RUNTIME_LAYER.into(), &runtime)
}
