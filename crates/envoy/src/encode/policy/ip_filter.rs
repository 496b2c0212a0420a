//! Rules on the client's address.

use isoline_model::{IpFilter, IpRange};
use isoline_proto::envoy::config::core::v3::CidrRange;
use isoline_proto::envoy::config::rbac::v3::{
    self as rules, Permission, Policy, Principal, permission, principal,
};
use isoline_proto::envoy::extensions::filters::http::rbac::v3::{Rbac, RbacPerRoute};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::HttpFilter;
use isoline_proto::envoy::extensions::filters::network::rbac::v3 as network;
use isoline_proto::google::protobuf::Any;

use crate::encode::manager::http_filter;

pub const FILTER: &str = "envoy.filters.http.rbac";

/// Lets everything through where no host or route has rules.
pub fn filter() -> HttpFilter {
    http_filter(FILTER, &Rbac::default())
}

pub fn rules(filter: &IpFilter) -> Any {
    Any::pack(&RbacPerRoute { rbac: Some(Rbac { rules: Some(policy(filter)) }) })
}

/// For a chain that does not read HTTP.
pub fn of_connections(filter: &IpFilter, listener: &str) -> Any {
    Any::pack(&network::Rbac { rules: Some(policy(filter)), stat_prefix: format!("{listener}.") })
}

fn policy(filter: &IpFilter) -> rules::Rbac {
    let policy = Policy {
        permissions: vec![Permission { rule: Some(permission::Rule::Any(true)) }],
        principals: filter.ranges.iter().map(client).collect(),
    };
    let action = if filter.allow { rules::rbac::Action::Allow } else { rules::rbac::Action::Deny };
    rules::Rbac { action: action.into(), policies: [("ip-rules".into(), policy)].into() }
}

fn client(range: &IpRange) -> Principal {
    let cidr = CidrRange {
        address_prefix: range.network.to_string(),
        prefix_len: Some(range.prefix_length.into()),
    };
    let by = if range.of_peer {
        principal::Identifier::DirectRemoteIp
    } else {
        principal::Identifier::RemoteIp
    };
    Principal { identifier: Some(by(cidr)) }
}
