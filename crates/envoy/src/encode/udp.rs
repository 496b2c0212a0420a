//! The UDP proxy.
//!
//! It has no weighted clusters, so a hash of the client's port picks one. A flow thus meets the
//! same backend on every Envoy, and the share of a backend without pods is dropped. Clients that
//! all send from one port are spread too, since a hash of their address rotates the shares.

use isoline_model::{Listener, TcpProxy};
use isoline_proto::envoy::config::core::v3::UdpSocketConfig;
use isoline_proto::envoy::config::listener::v3::{self as wire, UdpListenerConfig};
use isoline_proto::envoy::extensions::filters::udp::udp_proxy::v3::{
    Route, UdpProxyConfig, udp_proxy_config::RouteSpecifier,
};
use isoline_proto::envoy::extensions::matching::common_inputs::network::v3::{
    SourceIpInput, SourcePortInput,
};
use isoline_proto::envoy::extensions::matching::input_matchers::consistent_hashing::v3::ConsistentHashing;
use isoline_proto::google::protobuf::Any;
use isoline_proto::xds::core::v3::TypedExtensionConfig;
use isoline_proto::xds::r#type::matcher::v3::Matcher;
use isoline_proto::xds::r#type::matcher::v3::matcher::matcher_list::{
    FieldMatcher, Predicate, predicate,
};
use isoline_proto::xds::r#type::matcher::v3::matcher::{
    MatcherList, MatcherType, OnMatch, on_match,
};
use prost::Name;

use super::{Globals, access_log, socket, tcp};

/// Envoy's own limit of 1,500 bytes would drop large DNS answers.
const LARGEST_DATAGRAM: u64 = 9000;
/// The values that a port's hash takes.
const CIRCLE: u32 = 1 << 24;
/// The values that an address's hash takes.
const ROTATIONS: u32 = 32;

pub fn listener(listener: &Listener, proxy: &TcpProxy, globals: &Globals) -> wire::Listener {
    let size = UdpSocketConfig { max_rx_datagram_size: Some(LARGEST_DATAGRAM) };
    let config = UdpProxyConfig {
        stat_prefix: listener.name.to_string(),
        route_specifier: Some(RouteSpecifier::Matcher(matcher(&tcp::shares(proxy, globals)))),
        upstream_socket_config: Some(size),
        access_log: access_log::to_file(&listener.access_log, &globals.settings.access_log),
    };
    wire::Listener {
        udp_listener_config: Some(UdpListenerConfig { downstream_socket_config: Some(size) }),
        listener_filters: vec![socket::filter("udp_listener.udp_proxy", Any::pack(&config))],
        ..socket::for_datagrams(listener, &globals.settings.sockets)
    }
}

fn matcher(shares: &[(String, u32)]) -> Matcher {
    if let [(only, _)] = shares {
        return Matcher { matcher_type: None, on_no_match: Some(to(only).into()) };
    }
    let by_port = |rotation| {
        let arcs = arcs(shares, rotation * (CIRCLE / ROTATIONS));
        let choices = arcs.into_iter().map(|(start, cluster)| (start, to(cluster)));
        let inner = by_hash(&SourcePortInput {}, CIRCLE, choices);
        (rotation, OnMatch { on_match: Some(on_match::OnMatch::Matcher(inner.into())) })
    };
    by_hash(&SourceIpInput {}, ROTATIONS, (0..ROTATIONS).map(by_port))
}

/// Where on the circle each share starts, in order and from 0, if the first starts at `offset`.
fn arcs(shares: &[(String, u32)], offset: u32) -> Vec<(u32, &str)> {
    let total: u64 = shares.iter().map(|(_, weight)| u64::from(*weight)).sum();
    let mut arcs = Vec::new();
    let mut before = 0;
    for (cluster, weight) in shares {
        let start = (before * u64::from(CIRCLE) / total) as u32;
        arcs.push(((start + offset) % CIRCLE, cluster.as_str()));
        before += u64::from(*weight);
    }
    arcs.sort_by_key(|(start, _)| *start);
    if let Some(&(_, wrapping)) = arcs.last().filter(|_| arcs[0].0 > 0) {
        arcs.insert(0, (0, wrapping));
    }
    arcs
}

/// Takes the last of `choices` whose start the hash of `input` reaches.
fn by_hash(
    input: &impl Name,
    modulo: u32,
    choices: impl DoubleEndedIterator<Item = (u32, OnMatch)>,
) -> Matcher {
    let rule = |(threshold, choice)| {
        let hash = extension("hash", &ConsistentHashing { threshold, modulo, seed: 0 });
        let test = predicate::SinglePredicate {
            input: Some(extension("source", input)),
            matcher: Some(predicate::single_predicate::Matcher::CustomMatch(hash)),
        };
        let match_type = Some(predicate::MatchType::SinglePredicate(test));
        FieldMatcher { predicate: Some(Predicate { match_type }), on_match: Some(choice) }
    };
    let list = MatcherList { matchers: choices.rev().map(rule).collect() };
    Matcher { matcher_type: Some(MatcherType::MatcherList(list)), on_no_match: None }
}

fn to(cluster: &str) -> OnMatch {
    let route = extension("route", &Route { cluster: cluster.into() });
    OnMatch { on_match: Some(on_match::OnMatch::Action(route)) }
}

fn extension(name: &str, config: &impl Name) -> TypedExtensionConfig {
    TypedExtensionConfig { name: name.into(), typed_config: Some(Any::pack(config)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rotation_keeps_the_shares() {
        let shares = [("a".to_owned(), 2), ("b".to_owned(), 1), ("c".to_owned(), 1)];
        for rotation in 0..ROTATIONS {
            let arcs = arcs(&shares, rotation * (CIRCLE / ROTATIONS));
            let ends = arcs.iter().skip(1).map(|arc| arc.0).chain([CIRCLE]);
            let lengths: Vec<_> =
                arcs.iter().zip(ends).map(|(it, end)| (it.1, end - it.0)).collect();
            let of = |name| lengths.iter().filter(|it| it.0 == name).map(|it| it.1).sum::<u32>();
            assert_eq!(["a", "b", "c"].map(of), [CIRCLE / 2, CIRCLE / 4, CIRCLE / 4]);
        }
    }
}
