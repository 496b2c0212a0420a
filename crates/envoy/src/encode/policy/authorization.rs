//! External authorization.

use std::collections::BTreeMap;

use isoline_model::{Authorization, AuthorizationBody, AuthorizationPolicy};
use isoline_proto::envoy::config::core::v3::ApiVersion;
use isoline_proto::envoy::extensions::filters::http::ext_authz::v3::ext_authz_per_route::Override;
use isoline_proto::envoy::extensions::filters::http::ext_authz::v3::{
    BufferSettings, CheckSettings, ExtAuthz, ExtAuthzPerRoute, ext_authz,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::google::protobuf::Any;

use super::calling;
use crate::encode::manager::http_filter;

pub const FILTER: &str = "envoy.filters.http.ext_authz";

pub fn filter(authorization: &Authorization) -> HttpFilter {
    let Authorization { extension, timeout, fail_open, body } = authorization;
    let config = ExtAuthz {
        services: Some(ext_authz::Services::GrpcService(calling(extension, *timeout))),
        transport_api_version: ApiVersion::V3.into(),
        failure_mode_allow: *fail_open,
        with_request_body: body.map(buffering),
        // The headers that the server adds may choose another route.
        clear_route_cache: true,
        include_peer_certificate: true,
        ..Default::default()
    };
    http_filter(FILTER, &config)
}

pub fn buffering(body: AuthorizationBody) -> BufferSettings {
    BufferSettings {
        max_request_bytes: body.max_bytes,
        allow_partial_message: body.allow_partial,
        pack_as_bytes: body.as_bytes,
    }
}

pub fn policy(policy: &AuthorizationPolicy) -> Any {
    of_host(Some(policy), None).unwrap_or_else(|| check(BTreeMap::new()))
}

/// A host's own policy over the gateway's. `None` if the filter does that by itself.
pub fn of_host(
    own: Option<&AuthorizationPolicy>,
    gateway: Option<&AuthorizationPolicy>,
) -> Option<Any> {
    if own.or(gateway) == Some(&AuthorizationPolicy::Skip) {
        return Some(passing());
    }
    let mut context = BTreeMap::new();
    for policy in gateway.into_iter().chain(own) {
        if let AuthorizationPolicy::Check(pairs) = policy {
            context.extend(pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        }
    }
    (!context.is_empty()).then(|| check(context))
}

/// Keeps the filter in the request's chain, but has it ask nobody.
pub fn passing() -> Any {
    Any::pack(&ExtAuthzPerRoute { r#override: Some(Override::Disabled(true)) })
}

fn check(context_extensions: BTreeMap<String, String>) -> Any {
    checking(CheckSettings { context_extensions, ..Default::default() })
}

pub fn checking(settings: CheckSettings) -> Any {
    Any::pack(&ExtAuthzPerRoute { r#override: Some(Override::CheckSettings(settings)) })
}
