//! One module for each policy: its HTTP filter, and what a host or a route tells that filter.

pub mod authorization;
pub mod compression;
pub mod cookies;
pub mod cors;
pub mod hash;
pub mod health_check;
pub mod ip_filter;
pub mod jwt;
pub mod mirror;
pub mod rate_limit;
pub mod redirect;
pub mod route_authorization;
pub mod session;
pub mod tracing;

use std::collections::BTreeMap;

use isoline_model::{Extension, HostPolicy, JwtProvider, RouteAccess, Timeout};
use isoline_proto::envoy::config::core::v3::{GrpcService, RuntimeFractionalPercent, grpc_service};
use isoline_proto::envoy::config::route::v3::{FilterConfig, VirtualHost};
use isoline_proto::envoy::r#type::v3::FractionalPercent;
use isoline_proto::google::protobuf::Any;

use super::timeout;
use crate::names;

/// Settings by the name of their filter.
pub type PerFilter = BTreeMap<String, Any>;

fn per_filter<const N: usize>(configs: [(&str, Option<Any>); N]) -> PerFilter {
    configs.into_iter().filter_map(|(name, config)| Some((name.into(), config?))).collect()
}

/// What a virtual host says besides its name and routes.
pub fn of_host(
    host: &str,
    policy: &HostPolicy,
    authorization: Option<Any>,
    providers: &[JwtProvider],
) -> VirtualHost {
    let HostPolicy { cors, ip_filter, rate_limits, authorization: _, tcp_proxy: _ } = policy;
    VirtualHost {
        rate_limits: rate_limit::descriptors(rate_limits),
        typed_per_filter_config: per_filter([
            (cors::FILTER, cors.as_ref().map(cors::policy)),
            (rate_limit::LOCAL, rate_limit::local(rate_limits, host)),
            (ip_filter::FILTER, ip_filter.as_ref().map(ip_filter::rules)),
            (jwt::FILTER, jwt::default_requirement(providers)),
            (authorization::FILTER, authorization),
        ]),
        ..Default::default()
    }
}

pub fn of_route(host: &str, access: &RouteAccess) -> PerFilter {
    let RouteAccess { ip_filter, authorization, jwt, rate_limits, server: _ } = access;
    per_filter([
        (rate_limit::LOCAL, rate_limit::local(rate_limits, host)),
        (ip_filter::FILTER, ip_filter.as_ref().map(ip_filter::rules)),
        (jwt::FILTER, jwt.as_ref().map(jwt::requirement)),
        (authorization::FILTER, authorization.as_ref().map(authorization::policy)),
        (rate_limit::GLOBAL, rate_limit::exemption(rate_limits)),
    ])
}

/// For a route that turns a request away before any rule has looked at it.
pub fn skipping(filters: &[&str]) -> PerFilter {
    let off = Any::pack(&FilterConfig { disabled: true });
    filters.iter().map(|name| ((*name).into(), off.clone())).collect()
}

fn calling(extension: &Extension, limit: Timeout) -> GrpcService {
    let cluster_name = names::extension(&extension.key).to_string();
    let authority =
        extension.sni.as_ref().map_or_else(|| cluster_name.replace('/', "."), ToString::to_string);
    let target = grpc_service::EnvoyGrpc { cluster_name, authority };
    GrpcService {
        target_specifier: Some(grpc_service::TargetSpecifier::EnvoyGrpc(target)),
        timeout: timeout(limit),
    }
}

pub fn percent(numerator: u32) -> RuntimeFractionalPercent {
    let fraction = FractionalPercent { numerator, ..Default::default() };
    RuntimeFractionalPercent { default_value: Some(fraction) }
}
