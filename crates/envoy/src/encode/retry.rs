//! Retries: a route's own, and those that fail over from near pods to farther ones.

use isoline_model::{Backend, Retry};
use isoline_proto::envoy::config::route::v3::RetryPolicy;
use isoline_proto::envoy::config::route::v3::retry_policy::{
    RetryBackOff, RetryHostPredicate, RetryPriority, retry_host_predicate, retry_priority,
};
use isoline_proto::envoy::extensions::retry::host::previous_hosts::v3::PreviousHostsPredicate;
use isoline_proto::envoy::extensions::retry::priority::previous_priorities::v3::PreviousPrioritiesConfig;
use isoline_proto::google::protobuf::Any;

use super::{duration, strings, timeout};

/// Nothing was sent, so trying again is safe for any request.
const CONNECT_FAILURE: &str = "connect-failure";
/// From the node to the zone, and from the zone to the rest.
const FAILOVERS: u32 = 2;
/// How often a retry picks again to find a pod that it has not tried.
const PICKS: i64 = 5;

pub fn policy(own: Option<&Retry>, backends: &[Backend]) -> Option<RetryPolicy> {
    let own = own.map(|retry| RetryPolicy {
        retry_on: strings(&retry.on).join(","),
        // Always given, since Envoy reads an absent count as one.
        num_retries: Some(retry.count),
        per_try_timeout: timeout(retry.per_try_timeout),
        retriable_status_codes: retry.statuses.to_vec(),
        // Envoy waits for a random part of the interval.
        retry_back_off: (retry.backoff)
            .map(|mean| RetryBackOff { base_interval: Some(duration(mean.saturating_mul(2))) }),
        ..RetryPolicy::default()
    });
    if backends.iter().any(|backend| backend.cluster.prefers_near) {
        Some(failing_over(own))
    } else {
        own
    }
}

/// A route's own count stands, since it also bounds the retries of requests that were sent.
fn failing_over(own: Option<RetryPolicy>) -> RetryPolicy {
    let mut policy =
        own.unwrap_or_else(|| RetryPolicy { num_retries: Some(FAILOVERS), ..Default::default() });
    let others = policy.retry_on.split(',').filter(|name| !["", CONNECT_FAILURE].contains(name));
    policy.retry_on = others.chain([CONNECT_FAILURE]).collect::<Vec<_>>().join(",");
    let next_priority = Any::pack(&PreviousPrioritiesConfig { update_frequency: 1 });
    policy.retry_priority = Some(RetryPriority {
        name: "envoy.retry_priorities.previous_priorities".into(),
        config_type: Some(retry_priority::ConfigType::TypedConfig(next_priority)),
    });
    // An Envoy with no near pods has one priority, and must move on within it.
    let another_pod = Any::pack(&PreviousHostsPredicate {});
    policy.retry_host_predicate = vec![RetryHostPredicate {
        name: "envoy.retry_host_predicates.previous_hosts".into(),
        config_type: Some(retry_host_predicate::ConfigType::TypedConfig(another_pod)),
    }];
    policy.host_selection_retry_max_attempts = PICKS;
    policy
}
