//! Rate limits, counted by each Envoy or by a service.

use isoline_model::{Descriptor, DescriptorEntry, RateLimitService, RateLimits, Timeout};
use isoline_proto::envoy::config::core::v3::ApiVersion;
use isoline_proto::envoy::config::ratelimit::v3::RateLimitServiceConfig;
use isoline_proto::envoy::config::route::v3::RateLimit;
use isoline_proto::envoy::config::route::v3::rate_limit::{Action, action};
use isoline_proto::envoy::extensions::filters::http::local_ratelimit::v3::LocalRateLimit;
use isoline_proto::envoy::extensions::filters::http::ratelimit::v3::rate_limit::XRateLimitHeadersRfcVersion as Headers;
use isoline_proto::envoy::extensions::filters::http::ratelimit::v3::rate_limit_per_route::VhRateLimitsOptions;
use isoline_proto::envoy::extensions::filters::http::ratelimit::v3::{
    self as global, RateLimitPerRoute,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::envoy::r#type::v3::{HttpStatus, TokenBucket};
use isoline_proto::google::protobuf::Any;

use super::{calling, percent};
use crate::encode::manager::http_filter;
use crate::encode::{duration, headers, matching, timeout};

pub const LOCAL: &str = "envoy.filters.http.local_ratelimit";
pub const GLOBAL: &str = "envoy.filters.http.ratelimit";

/// Limits nothing where no host or route has a bucket.
pub fn local_filter() -> HttpFilter {
    http_filter(LOCAL, &LocalRateLimit { stat_prefix: "http".into(), ..Default::default() })
}

pub fn local(limits: &RateLimits, host: &str) -> Option<Any> {
    let limit = limits.local.as_ref()?;
    Some(Any::pack(&LocalRateLimit {
        stat_prefix: format!("vhost.{host}"),
        status: limit.status.map(|status| HttpStatus { code: status.into() }),
        token_bucket: Some(TokenBucket {
            max_tokens: limit.capacity,
            tokens_per_fill: Some(limit.refill),
            fill_interval: Some(duration(limit.interval)),
        }),
        filter_enabled: Some(percent(100)),
        filter_enforced: Some(percent(100)),
        response_headers_to_add: headers::to_set(&limit.headers),
    }))
}

pub fn global_filter(service: &RateLimitService) -> HttpFilter {
    let headers = if service.response_headers { Headers::DraftVersion03 } else { Headers::Off };
    let config = global::RateLimit {
        domain: service.domain.to_string(),
        timeout: timeout(service.timeout),
        failure_mode_deny: !service.fail_open,
        rate_limited_as_resource_exhausted: service.resource_exhausted,
        rate_limit_service: Some(RateLimitServiceConfig {
            grpc_service: Some(calling(&service.extension, Timeout::Default)),
            transport_api_version: ApiVersion::V3.into(),
        }),
        enable_x_ratelimit_headers: headers.into(),
    };
    http_filter(GLOBAL, &config)
}

pub fn descriptors(limits: &RateLimits) -> Vec<RateLimit> {
    let descriptor = |it: &Descriptor| RateLimit { actions: it.0.iter().map(entry).collect() };
    limits.global.iter().flatten().map(descriptor).collect()
}

/// A route without descriptors would otherwise get its host's.
pub fn exemption(limits: &RateLimits) -> Option<Any> {
    let ignore = RateLimitPerRoute { vh_rate_limits: VhRateLimitsOptions::Ignore.into() };
    limits.global.as_ref()?.is_empty().then(|| Any::pack(&ignore))
}

fn entry(entry: &DescriptorEntry) -> Action {
    use action::ActionSpecifier as From;
    let from = match entry {
        DescriptorEntry::Fixed { key, value } => From::GenericKey(action::GenericKey {
            descriptor_key: key.to_string(),
            descriptor_value: value.to_string(),
        }),
        DescriptorEntry::Header { name, key } => From::RequestHeaders(action::RequestHeaders {
            header_name: name.to_string(),
            descriptor_key: key.to_string(),
        }),
        DescriptorEntry::HeaderMatch { headers, expected, value } => {
            From::HeaderValueMatch(action::HeaderValueMatch {
                descriptor_value: value.to_string(),
                expect_match: Some(*expected),
                headers: headers.iter().map(matching::header).collect(),
            })
        }
        DescriptorEntry::RemoteAddress => From::RemoteAddress(action::RemoteAddress {}),
    };
    Action { action_specifier: Some(from) }
}
