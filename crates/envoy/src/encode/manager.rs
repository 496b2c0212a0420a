//! The HTTP connection manager, and the order of its filters.

use bytes::Bytes;
use isoline_model::{CertificateDetails, ChainPolicy, GatewayId, Listener};
use isoline_proto::envoy::config::core::v3::{
    Http1ProtocolOptions, Http2ProtocolOptions, HttpProtocolOptions,
};
use isoline_proto::envoy::config::listener::v3::{Filter, filter};
use isoline_proto::envoy::extensions::filters::http::grpc_stats::v3::FilterConfig as GrpcStats;
use isoline_proto::envoy::extensions::filters::http::grpc_web::v3::GrpcWeb;
use isoline_proto::envoy::extensions::filters::http::router::v3::Router;
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::http_connection_manager::{
    CodecType, ForwardClientCertDetails, ServerHeaderTransformation, SetCurrentClientCertDetails,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, HttpFilter, http_filter,
};
use isoline_proto::google::protobuf::Any;
use prost::{Message, Name};

use super::policy::{
    authorization, compression, cookies, cors, ip_filter, jwt, rate_limit, route_authorization,
    session, tracing,
};
use super::{Globals, access_log, timeout, turnover};
use crate::settings::{HttpVersions, ServerHeader};

pub const FILTER_NAME: &str = "envoy.filters.network.http_connection_manager";

/// What the chains of one listener have in common, encoded once. Each piece is a manager with some
/// of the fields.
pub struct Manager {
    front: Bytes,
    cookies: Bytes,
    ip_filter: Bytes,
    authorization: Bytes,
    back: Bytes,
}

impl Manager {
    pub fn new(listener: &Listener, globals: &Globals) -> Self {
        let gateway = &globals.gateway;
        let limit = gateway.rate_limit_service.iter().map(rate_limit::global_filter);
        let has_gateway_routes =
            listener.gateway != GatewayId::default() || globals.settings.serves_gateway_ref;
        let of_routes = has_gateway_routes
            .then(|| route_authorization::filters().into_iter().chain([session::filter()]));
        Self {
            front: front(listener, globals).encode_to_vec().into(),
            cookies: filters([cookies::filter()]),
            ip_filter: filters([ip_filter::filter()]),
            authorization: filters(
                gateway.authorization.iter().map(|it| authorization::filter(&it.0)),
            ),
            back: filters(of_routes.into_iter().flatten().chain(limit).chain([router()])),
        }
    }

    /// In the order in which a chain has them.
    pub fn pieces(&self) -> [&Bytes; 5] {
        [&self.front, &self.cookies, &self.ip_filter, &self.authorization, &self.back]
    }

    /// `routing` says where its routes come from. Lua costs each chain that has it an interpreter
    /// for every worker, so a host's own has it only if that host `rewrites_cookies`.
    pub fn filter(
        &self,
        routing: &HttpConnectionManager,
        rewrites_cookies: bool,
        own: Option<&ChainPolicy>,
    ) -> Filter {
        let providers = own.map(|own| &own.jwt_providers).filter(|it| !it.is_empty());
        let server = own.and_then(|own| own.authorization.as_ref());
        let details = own.and_then(|own| own.client_validation.as_ref()?.forward);
        let pieces: [&[u8]; 8] = [
            &self.front,
            if rewrites_cookies { &self.cookies } else { &[] },
            &self.ip_filter,
            &filters(providers.map(|providers| jwt::filter(providers))),
            &server.map_or(self.authorization.clone(), |it| filters([authorization::filter(it)])),
            &self.back,
            &details.map(forwarding).unwrap_or_default(),
            &routing.encode_to_vec(),
        ];
        network_filter(pieces.concat())
    }
}

fn filters(filters: impl IntoIterator<Item = HttpFilter>) -> Bytes {
    let http_filters = Vec::from_iter(filters);
    if http_filters.is_empty() {
        return Bytes::new();
    }
    HttpConnectionManager { http_filters, ..Default::default() }.encode_to_vec().into()
}

fn forwarding(details: CertificateDetails) -> Vec<u8> {
    let CertificateDetails { subject, cert, chain, dns, uri } = details;
    let details = SetCurrentClientCertDetails { subject: Some(subject), cert, chain, dns, uri };
    let manager = HttpConnectionManager {
        forward_client_cert_details: ForwardClientCertDetails::SanitizeSet.into(),
        set_current_client_cert_details: Some(details),
        ..Default::default()
    };
    manager.encode_to_vec()
}

/// The settings, and the filters that come before any rule of a host's own.
fn front(listener: &Listener, globals: &Globals) -> HttpConnectionManager {
    let settings = &globals.settings;
    let http = &settings.http;
    let grpc_stats = GrpcStats { emit_filter_state: true, enable_upstream_stats: true };
    let always = [
        http_filter("envoy.filters.http.grpc_web", &GrpcWeb {}),
        http_filter("envoy.filters.http.grpc_stats", &grpc_stats),
        cors::filter(),
        rate_limit::local_filter(),
    ];
    let codec = match http.versions {
        HttpVersions::Both => CodecType::Auto,
        HttpVersions::Http1 => CodecType::Http1,
        HttpVersions::Http2 => CodecType::Http2,
    };
    let server_header = match http.server_header {
        ServerHeader::Overwrite => ServerHeaderTransformation::Overwrite,
        ServerHeader::AppendIfAbsent => ServerHeaderTransformation::AppendIfAbsent,
        ServerHeader::PassThrough => ServerHeaderTransformation::PassThrough,
    };
    let mut manager = HttpConnectionManager {
        stat_prefix: listener.name.to_string(),
        codec_type: codec.into(),
        http_filters: http.compression.map(compression::filter).into_iter().chain(always).collect(),
        common_http_protocol_options: Some(HttpProtocolOptions {
            idle_timeout: timeout(http.connection_idle_timeout),
            max_requests_per_connection: http.max_requests_per_connection,
            ..Default::default()
        }),
        http_protocol_options: Some(Http1ProtocolOptions {
            accept_http_10: true,
            allow_chunked_length: http.allow_chunked_length,
        }),
        http2_protocol_options: (http.max_concurrent_streams)
            .map(|most| Http2ProtocolOptions { max_concurrent_streams: Some(most) }),
        access_log: access_log::to_file(&listener.access_log, &settings.access_log),
        tracing: globals.gateway.tracing.as_ref().map(tracing::settings),
        server_header_transformation: server_header.into(),
        request_timeout: timeout(http.request_timeout),
        stream_idle_timeout: timeout(http.stream_idle_timeout),
        drain_timeout: timeout(http.shutdown_grace_period),
        delayed_close_timeout: timeout(http.delayed_close_timeout),
        use_remote_address: Some(true),
        xff_num_trusted_hops: http.trusted_hops,
        preserve_external_request_id: true,
        normalize_path: Some(true),
        merge_slashes: http.merge_slashes,
        strip_trailing_host_dot: http.strip_trailing_host_dot,
        ..Default::default()
    };
    turnover::apply(&settings.turnover, &mut manager);
    manager
}

/// The network filter for an encoded `HttpConnectionManager`.
pub fn network_filter(manager: Vec<u8>) -> Filter {
    let config = Any { type_url: HttpConnectionManager::type_url(), value: manager.into() };
    Filter { name: FILTER_NAME.into(), config_type: Some(filter::ConfigType::TypedConfig(config)) }
}

pub fn router() -> HttpFilter {
    http_filter("envoy.filters.http.router", &Router {})
}

pub fn http_filter(name: &str, config: &impl Name) -> HttpFilter {
    let config = http_filter::ConfigType::TypedConfig(Any::pack(config));
    HttpFilter { name: name.into(), config_type: Some(config), disabled: false }
}

/// A filter that runs only for the routes that have settings for it.
pub fn dormant_filter(name: &str, config: &impl Name) -> HttpFilter {
    HttpFilter { disabled: true, ..http_filter(name, config) }
}
