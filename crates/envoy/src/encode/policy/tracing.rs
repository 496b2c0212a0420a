//! OpenTelemetry traces.

use isoline_base::Str;
use isoline_model::{TagValue, Tracing};
use isoline_proto::envoy::config::trace::v3::OpenTelemetryConfig;
use isoline_proto::envoy::config::trace::v3::tracing::{Http, http};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager as wire;
use isoline_proto::envoy::r#type::tracing::v3::{CustomTag, custom_tag};
use isoline_proto::envoy::r#type::v3::Percent;
use isoline_proto::google::protobuf::Any;

use super::calling;

pub fn settings(tracing: &Tracing) -> wire::Tracing {
    let collector = OpenTelemetryConfig {
        grpc_service: Some(calling(&tracing.extension, tracing.timeout)),
        service_name: tracing.service_name.to_string(),
    };
    wire::Tracing {
        overall_sampling: Some(Percent { value: f64::from_bits(tracing.sampling_bits) }),
        max_path_tag_length: Some(tracing.max_path_length),
        custom_tags: tracing.tags.iter().map(tag).collect(),
        provider: Some(Http {
            name: "envoy.tracers.opentelemetry".into(),
            config_type: Some(http::ConfigType::TypedConfig(Any::pack(&collector))),
        }),
        spawn_upstream_span: Some(true),
    }
}

fn tag((name, value): &(Str, TagValue)) -> CustomTag {
    use custom_tag::{Environment, Header, Literal, Type};
    let from = match value {
        TagValue::Literal(text) => Type::Literal(Literal { value: text.to_string() }),
        TagValue::Header(name) => Type::RequestHeader(Header { name: name.to_string() }),
        TagValue::Environment(name) => Type::Environment(Environment { name: name.to_string() }),
    };
    CustomTag { tag: name.to_string(), r#type: Some(from) }
}
