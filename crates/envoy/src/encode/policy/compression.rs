//! Compression of responses.

use isoline_proto::envoy::extensions::compression::brotli::compressor::v3::Brotli;
use isoline_proto::envoy::extensions::compression::gzip::compressor::v3::Gzip;
use isoline_proto::envoy::extensions::compression::zstd::compressor::v3::Zstd;
use isoline_proto::envoy::extensions::filters::http::compressor::v3::{Compressor, compressor};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;

use crate::encode::manager::http_filter;
use crate::encode::{extension, strings};
use crate::settings::Compression;

const TYPES: &str = "\
    application/ecmascript application/grpc-web application/grpc-web+json \
    application/grpc-web+proto application/grpc-web+thrift application/grpc-web-text \
    application/grpc-web-text+proto application/grpc-web-text+thrift application/javascript \
    application/json application/x-javascript application/x-json application/xhtml+xml \
    application/xml image/svg+xml text/css text/ecmascript text/html text/javascript text/js \
    text/jscript text/plain text/x-javascript text/x-js text/xml";

#[expect(deprecated, reason = "older supported Envoys lack what replaces `content_type`")]
pub fn filter(compression: Compression) -> HttpFilter {
    let content_type = strings(TYPES.split(' '));
    let config = Compressor {
        compressor_library: Some(match compression {
            Compression::Gzip => extension("gzip", &Gzip {}),
            Compression::Brotli => extension("brotli", &Brotli {}),
            Compression::Zstd => extension("zstd", &Zstd {}),
        }),
        response_direction_config: Some(compressor::ResponseDirectionConfig {
            common_config: Some(compressor::CommonDirectionConfig { content_type }),
        }),
    };
    http_filter("envoy.filters.http.compressor", &config)
}
