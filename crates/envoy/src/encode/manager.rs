//! The HTTP connection manager and its filters.

use isoline_model::Listener;
use isoline_proto::envoy::config::accesslog::v3::{AccessLog, access_log};
use isoline_proto::envoy::config::core::v3::{Http1ProtocolOptions, HttpProtocolOptions};
use isoline_proto::envoy::config::listener::v3::{Filter, filter};
use isoline_proto::envoy::extensions::access_loggers::file::v3::FileAccessLog;
use isoline_proto::envoy::extensions::compression::gzip::compressor::v3::Gzip;
use isoline_proto::envoy::extensions::filters::http::compressor::v3::{Compressor, compressor};
use isoline_proto::envoy::extensions::filters::http::grpc_stats::v3::FilterConfig as GrpcStats;
use isoline_proto::envoy::extensions::filters::http::grpc_web::v3::GrpcWeb;
use isoline_proto::envoy::extensions::filters::http::router::v3::Router;
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, HttpFilter, http_filter,
};
use isoline_proto::google::protobuf::Any;
use prost::Name;

use super::{extension, seconds, strings};

pub const FILTER_NAME: &str = "envoy.filters.network.http_connection_manager";

const COMPRESSED_TYPES: &str = "\
    application/ecmascript application/grpc-web application/grpc-web+json \
    application/grpc-web+proto application/grpc-web+thrift application/grpc-web-text \
    application/grpc-web-text+proto application/grpc-web-text+thrift application/javascript \
    application/json application/x-javascript application/x-json application/xhtml+xml \
    application/xml image/svg+xml text/css text/ecmascript text/html text/javascript text/js \
    text/jscript text/plain text/x-javascript text/x-js text/xml";

/// What all the chains of `listener` have in common: everything but their routes.
pub fn common(listener: &Listener) -> HttpConnectionManager {
    let log = FileAccessLog { path: listener.access_log.to_string() };
    let grpc_stats = GrpcStats { emit_filter_state: true, enable_upstream_stats: true };
    HttpConnectionManager {
        stat_prefix: listener.name.to_string(),
        route_specifier: None,
        http_filters: vec![
            http_filter("envoy.filters.http.compressor", &gzip()),
            http_filter("envoy.filters.http.grpc_web", &GrpcWeb {}),
            http_filter("envoy.filters.http.grpc_stats", &grpc_stats),
            router(),
        ],
        common_http_protocol_options: Some(HttpProtocolOptions {
            idle_timeout: Some(seconds(60)),
            ..Default::default()
        }),
        http_protocol_options: Some(Http1ProtocolOptions {
            accept_http_10: true,
            allow_chunked_length: true,
        }),
        access_log: vec![AccessLog {
            name: "envoy.access_loggers.file".into(),
            config_type: Some(access_log::ConfigType::TypedConfig(Any::pack(&log))),
        }],
        use_remote_address: Some(true),
        preserve_external_request_id: true,
        normalize_path: Some(true),
        merge_slashes: true,
        ..Default::default()
    }
}

/// The network filter for an encoded `HttpConnectionManager`.
pub fn network_filter(manager: Vec<u8>) -> Filter {
    let config = Any { type_url: HttpConnectionManager::type_url(), value: manager.into() };
    Filter { name: FILTER_NAME.into(), config_type: Some(filter::ConfigType::TypedConfig(config)) }
}

pub fn router() -> HttpFilter {
    http_filter("envoy.filters.http.router", &Router {})
}

#[expect(deprecated, reason = "older supported Envoys lack what replaces `content_type`")]
fn gzip() -> Compressor {
    let content_type = strings(COMPRESSED_TYPES.split(' '));
    Compressor {
        compressor_library: Some(extension("gzip", &Gzip {})),
        response_direction_config: Some(compressor::ResponseDirectionConfig {
            common_config: Some(compressor::CommonDirectionConfig { content_type }),
        }),
    }
}

pub fn http_filter(name: &str, config: &impl Name) -> HttpFilter {
    let config = http_filter::ConfigType::TypedConfig(Any::pack(config));
    HttpFilter { name: name.into(), config_type: Some(config) }
}
