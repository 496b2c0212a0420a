//! The runtime layer.

use isoline_proto::envoy::service::runtime::v3::Runtime;
use isoline_proto::google::protobuf::{Struct, Value, value};
use isoline_resource::{Resource, ResourceType};

use super::resource;
use crate::names;

/// Envoy's own limit of 100 instructions rejects everyday regular expressions.
const VALUES: [(&str, f64); 2] = [
    ("re2.max_program_size.error_level", 1_048_576.0),
    ("re2.max_program_size.warn_level", 1000.0),
];

pub fn layer() -> Resource {
    let number = |number| Value { kind: Some(value::Kind::NumberValue(number)) };
    let fields = VALUES.map(|(key, value)| (key.to_owned(), number(value))).into();
    let runtime = Runtime { name: names::RUNTIME_LAYER.into(), layer: Some(Struct { fields }) };
    resource(ResourceType::Runtime, names::RUNTIME_LAYER.into(), &runtime)
}
