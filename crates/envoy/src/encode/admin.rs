//! The listeners that show parts of Envoy's admin interface.
//!
//! The interface itself is on a Unix socket, since it can stop Envoy. These pass on only GETs of
//! exact paths.

use std::net::{Ipv4Addr, SocketAddr};

use isoline_model::{HeaderMatch, PathMatch, RouteMatch, Text, ValueMatch};
use isoline_proto::envoy::config::listener::v3::{FilterChain, Listener};
use isoline_proto::envoy::config::route::v3::route_action::ClusterSpecifier;
use isoline_proto::envoy::config::route::v3::{
    Route, RouteAction, RouteConfiguration, VirtualHost, route,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, http_connection_manager::RouteSpecifier,
};
use isoline_resource::{Resource, ResourceType};
use prost::Message;

use super::{listener, manager, matching, resource};
use crate::{Settings, names};

const PUBLIC_PATHS: &[&str] = &["/ready", "/stats", "/stats/prometheus"];
const LOOPBACK_PATHS: &[&str] = &[
    "/certs",
    "/clusters",
    "/config_dump",
    "/listeners",
    "/memory",
    "/ready",
    "/runtime",
    "/server_info",
    "/stats",
    "/stats/prometheus",
    "/stats/recentlookups",
];

pub fn listeners(settings: &Settings) -> impl Iterator<Item = Resource> {
    let stats = expose("stats-health", "stats", settings.stats_address, PUBLIC_PATHS);
    let loopback = (Ipv4Addr::LOCALHOST, settings.admin_port).into();
    let admin = (settings.admin_port != 0)
        .then(|| expose("envoy-admin", "envoy-admin", loopback, LOOPBACK_PATHS));
    // An overloaded Envoy must still answer its probes, and say that it is overloaded.
    let exempt = std::iter::once(stats).chain(admin).map(|listener| Listener {
        ignore_global_conn_limit: true,
        bypass_overload_manager: true,
        ..listener
    });
    let enforced = (settings.enforced_health_address)
        .map(|bind| expose("health-om-enforced", "stats", bind, &["/ready"]));
    (exempt.chain(enforced))
        .map(|listener| resource(ResourceType::Listener, listener.name.as_str().into(), &listener))
}

fn expose(name: &str, stat_prefix: &str, bind: SocketAddr, paths: &[&str]) -> Listener {
    let host = VirtualHost {
        name: "backend".into(),
        domains: vec!["*".into()],
        routes: paths.iter().map(|path| get(path)).collect(),
    };
    let table = RouteConfiguration { virtual_hosts: vec![host], ..Default::default() };
    let manager = HttpConnectionManager {
        stat_prefix: stat_prefix.into(),
        route_specifier: Some(RouteSpecifier::RouteConfig(table)),
        http_filters: vec![manager::router()],
        normalize_path: Some(true),
        ..Default::default()
    };
    let filters = vec![manager::network_filter(manager.encode_to_vec())];
    Listener {
        filter_chains: vec![FilterChain { filters, ..Default::default() }],
        ..listener::socket(name, bind)
    }
}

fn get(path: &str) -> Route {
    let method = HeaderMatch {
        name: ":method".into(),
        value: ValueMatch::Exact(Text { text: "GET".into(), ignore_case: true }),
        invert: false,
        missing_as_empty: false,
    };
    let matches = RouteMatch::new(PathMatch::Exact(path.into()), vec![method], Vec::new());
    let cluster_specifier = Some(ClusterSpecifier::Cluster(names::ADMIN_CLUSTER.into()));
    Route {
        r#match: Some(matching::route_match(&matches)),
        action: Some(route::Action::Route(RouteAction { cluster_specifier, ..Default::default() })),
        ..Default::default()
    }
}
