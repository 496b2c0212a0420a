//! What a ring hash goes by.

use isoline_model::{HashPolicy, HashSource};
use isoline_proto::envoy::config::route::v3::route_action::{self, hash_policy as wire};

use crate::encode::seconds;

pub fn policy(policy: &HashPolicy) -> route_action::HashPolicy {
    use wire::PolicySpecifier as By;
    let by = match &policy.source {
        HashSource::Header(name) => By::Header(wire::Header { header_name: name.to_string() }),
        HashSource::Query(name) => {
            By::QueryParameter(wire::QueryParameter { name: name.to_string() })
        }
        // With a lifetime of zero, Envoy sets a cookie that lasts for the browser's session.
        HashSource::Cookie(name) => By::Cookie(wire::Cookie {
            name: name.to_string(),
            ttl: Some(seconds(0)),
            path: "/".into(),
        }),
        HashSource::SourceIp => {
            By::ConnectionProperties(wire::ConnectionProperties { source_ip: true })
        }
    };
    route_action::HashPolicy { policy_specifier: Some(by), terminal: policy.terminal }
}
