use isoline_proto::envoy::config::core::v3::{TransportSocket, transport_socket};
use isoline_proto::envoy::config::listener::v3::{Filter, FilterChain, Listener, filter};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, Rds, http_connection_manager::RouteSpecifier,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::{
    CommonTlsContext, DownstreamTlsContext, SdsSecretConfig,
};
use prost::Name;

use super::*;

pub fn listener(filter_chains: Vec<FilterChain>) -> Vec<u8> {
    Listener { name: "l".into(), filter_chains, ..Default::default() }.encode_to_vec()
}

pub fn plain_chain(table: &str) -> FilterChain {
    let rds = Rds { route_config_name: table.into(), ..Default::default() };
    let route_specifier = Some(RouteSpecifier::Rds(rds));
    chain(HttpConnectionManager { route_specifier, ..Default::default() }.encode_to_vec(), None)
}

fn chain(manager: Vec<u8>, tls: Option<Vec<u8>>) -> FilterChain {
    let manager = Any { type_url: HttpConnectionManager::type_url(), value: manager.into() };
    let config_type = Some(filter::ConfigType::TypedConfig(manager));
    let transport_socket = tls.map(|tls| {
        let tls = Any { type_url: DownstreamTlsContext::type_url(), value: tls.into() };
        let config_type = Some(transport_socket::ConfigType::TypedConfig(tls));
        TransportSocket { name: "tls".into(), config_type }
    });
    let filters = vec![Filter { name: "http".into(), config_type }];
    FilterChain { filters, transport_socket, ..Default::default() }
}

/// An Envoy that has just asked for listeners.
fn warm() -> Fleet {
    let fleet = Fleet::new(1, &[]);
    fleet.start();
    assert_eq!(fleet.send(Type::Cluster, "1", &[]), ["Cluster n1", "Listener"]);
    fleet
}

#[test]
fn a_secret_is_held_while_any_chain_names_it() {
    let with_secret = |name: &str| {
        let secrets = vec![SdsSecretConfig { name: name.into(), sds_config: None }];
        let common =
            CommonTlsContext { tls_certificate_sds_secret_configs: secrets, ..Default::default() };
        chain(vec![], Some(message(&[(1, &common.encode_to_vec())])))
    };
    let fleet = warm();
    let send = |version, secrets: &[&str]| {
        let chains = secrets.iter().copied().map(with_secret).collect();
        fleet.send(Type::Listener, version, &[listener(chains)])
    };
    assert_eq!(send("2", &["a", "a", "b"]), ["Listener n2", "Secret +a +b"]);
    assert_eq!(send("3", &["a"]), ["Listener n3", "Secret -b"]);
}

#[test]
fn a_sharded_listener_leads_to_scopes_their_tables_and_prefetched_secrets() {
    let scoped = message(&[(31, &message(&[(5, &message(&[(1, b"\x1a\0")]))]))]);
    let url = "type.googleapis.com/envoy.extensions.transport_sockets.tls.cert_selectors.\
               on_demand_secret.v3.Config";
    let selector = message(&[(1, url.as_bytes()), (2, &message(&[(3, b"a.test")]))]);
    let tls = message(&[(1, &message(&[(16, &message(&[(2, &selector)]))]))]);

    let fleet = warm();
    let asked = fleet.send(Type::Listener, "2", &[listener(vec![chain(scoped, Some(tls))])]);
    assert_eq!(asked, ["Listener n2", "Scopes", "Secret +a.test"]);
    fleet.send(Type::Secret, "3", &[named("a.test")]);
    assert!(!fleet.is_synced());
    let scope = message(&[(1, b"scope"), (2, b"shard")]);
    assert_eq!(fleet.send(Type::Scopes, "4", &[scope]), ["Scopes n4", "Routes +shard"]);
    fleet.send(Type::Routes, "5", &[named("shard")]);
    assert!(fleet.is_synced());
}

#[test]
fn a_resource_that_is_cut_short_is_an_error_that_names_it() {
    let mut body = cluster("c", "e", "");
    body.pop();
    let sent = catalog::Sent { name: Some(b"c"), version: b"1", body: &body };
    let error = catalog::Catalog::default().learn(Type::Cluster, &sent).unwrap_err();
    assert_eq!(format!("{error:#}"), "Cluster `c` is malformed: a field is cut short");
}
