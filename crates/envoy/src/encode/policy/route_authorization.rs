//! Authorization servers that routes choose for themselves, so that a new one changes no listener.

use isoline_base::Str;
use isoline_model::{HttpAuthorization, RouteAuthorization};
use isoline_proto::envoy::config::common::mutation_rules::v3::HeaderMutationRules;
use isoline_proto::envoy::config::core::v3::{
    ApiVersion, GrpcService, HeaderValue, HttpUri, grpc_service, http_uri,
};
use isoline_proto::envoy::config::route::v3::VirtualHost;
use isoline_proto::envoy::extensions::filters::http::ext_authz::v3::check_settings::ServiceOverride;
use isoline_proto::envoy::extensions::filters::http::ext_authz::v3::ext_authz::Services;
use isoline_proto::envoy::extensions::filters::http::ext_authz::v3::{
    AuthorizationRequest, AuthorizationResponse, CheckSettings, ExtAuthz, HttpService,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use isoline_proto::envoy::r#type::matcher::v3::{ListStringMatcher, StringMatcher};
use isoline_proto::google::protobuf::Any;

use super::authorization::{buffering, checking, passing};
use crate::encode::manager::dormant_filter;
use crate::encode::route::Fragment;
use crate::encode::{headers, matching, seconds};
use crate::names::NO_CLUSTER;

/// One for each protocol, since the filter and not the route decides which headers a server sees.
const GRPC_FILTER: &str = "isoline.route_authorization.grpc";
const HTTP_FILTER: &str = "isoline.route_authorization.http";
const TIMEOUT_SECONDS: i64 = 10;
/// These describe the server's own answer, and would corrupt the request.
const NEVER_COPIED: &str = "content-(length|type|encoding)|transfer-encoding|connection";

/// Each names a server that does not exist, so an Envoy that overlooked a route's would refuse.
pub fn filters() -> [HttpFilter; 2] {
    let asking = |services| ExtAuthz {
        services: Some(services),
        transport_api_version: ApiVersion::V3.into(),
        include_peer_certificate: true,
        ..Default::default()
    };
    let rules = HeaderMutationRules { disallow_expression: Some(matching::regex(NEVER_COPIED)) };
    let over_http = ExtAuthz {
        decoder_header_mutation_rules: Some(rules),
        ..asking(Services::HttpService(http_service(NO_CLUSTER)))
    };
    let over_grpc = asking(Services::GrpcService(grpc_service(NO_CLUSTER, NO_CLUSTER.into())));
    [dormant_filter(GRPC_FILTER, &over_grpc), dormant_filter(HTTP_FILTER, &over_http)]
}

/// Has a host's requests pass through both filters, which ask nobody unless the route says so.
///
/// Envoy picks a request's filters once, by the route that it matches on arrival. The gateway's
/// server may then change the headers or the host, and so lead it to a route with a server of its own.
pub fn standing_by() -> Fragment {
    let typed_per_filter_config =
        [GRPC_FILTER, HTTP_FILTER].map(|it| (it.into(), passing())).into();
    Fragment::of(&VirtualHost { typed_per_filter_config, ..Default::default() })
}

/// The filter that asks `server`, and what the route tells it.
pub fn policy(server: &RouteAuthorization, cluster: &str) -> (String, Any) {
    let (filter, service) = match &server.http {
        Some(http) => (HTTP_FILTER, ServiceOverride::HttpService(copying(http, cluster))),
        None => {
            let (sni, service) = (&server.cluster.sni, &server.cluster.target.service);
            let authority = (sni.as_ref())
                .map_or_else(|| format!("{}.{}", service.name, service.namespace), Str::to_string);
            (GRPC_FILTER, ServiceOverride::GrpcService(grpc_service(cluster, authority)))
        }
    };
    let settings = CheckSettings {
        service_override: Some(service),
        with_request_body: server.body.map(buffering),
        ..Default::default()
    };
    (filter.into(), checking(settings))
}

fn grpc_service(cluster: &str, authority: String) -> GrpcService {
    let target = grpc_service::EnvoyGrpc { cluster_name: cluster.into(), authority };
    GrpcService {
        target_specifier: Some(grpc_service::TargetSpecifier::EnvoyGrpc(target)),
        timeout: Some(seconds(TIMEOUT_SECONDS)),
    }
}

fn http_service(cluster: &str) -> HttpService {
    let server = HttpUri {
        // Required, but not used.
        uri: "http://authorization".into(),
        timeout: Some(seconds(TIMEOUT_SECONDS)),
        http_upstream_type: Some(http_uri::HttpUpstreamType::Cluster(cluster.into())),
    };
    HttpService { server_uri: Some(server), ..Default::default() }
}

fn copying(http: &HttpAuthorization, cluster: &str) -> HttpService {
    let headers_to_add = (http.request_headers.iter())
        .map(|(name, value)| HeaderValue { key: name.to_string(), value: headers::format(value) })
        .collect();
    let names = http.response_headers.iter().map(|name| MatchPattern::Exact(name.to_string()));
    let all = http
        .response_headers
        .is_empty()
        .then(|| MatchPattern::SafeRegex(matching::regex("[^:].*")));
    let patterns = (names.chain(all))
        .map(|pattern| StringMatcher { match_pattern: Some(pattern), ignore_case: false })
        .collect();
    HttpService {
        path_prefix: http.path_prefix.to_string(),
        authorization_request: Some(AuthorizationRequest { headers_to_add }),
        authorization_response: Some(AuthorizationResponse {
            allowed_upstream_headers: Some(ListStringMatcher { patterns }),
        }),
        ..http_service(cluster)
    }
}
