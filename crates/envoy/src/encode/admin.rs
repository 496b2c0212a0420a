//! The listeners that show parts of Envoy's admin interface.
//!
//! The interface itself is on a Unix socket, since it can stop Envoy. These pass on only GETs of
//! exact paths.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use isoline_model::{HeaderMatch, PathMatch, RouteMatch, Text, ValueMatch};
use isoline_proto::envoy::config::listener::v3::{FilterChain, Listener};
use isoline_proto::envoy::config::route::v3::route_action::ClusterSpecifier;
use isoline_proto::envoy::config::route::v3::{
    Route, RouteAction, RouteConfiguration, VirtualHost, route,
};
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, http_connection_manager::RouteSpecifier,
};
use isoline_resource::{Resource, ResourceType, Transport};
use prost::Message;

use super::{manager, matching, resource, socket, stats_tls};
use crate::settings::StatsTls;
use crate::transport::ByTransport;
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

pub fn resources(settings: &Settings) -> impl Iterator<Item = Resource> {
    // An overloaded Envoy must still answer its probes, and say that it is overloaded.
    let exempt = |name, stat_prefix, bind, paths| Listener {
        ignore_global_conn_limit: true,
        bypass_overload_manager: true,
        ..expose(name, stat_prefix, bind, paths)
    };
    let stats = match settings.health_address {
        None => exempt("stats-health", "stats", settings.stats_address, PUBLIC_PATHS),
        Some(_) => exempt("stats", "stats", settings.stats_address, &PUBLIC_PATHS[1..]),
    };
    let health = settings.health_address.map(|bind| exempt("health", "stats", bind, &["/ready"]));
    let loopback = (Ipv4Addr::LOCALHOST, settings.admin_port).into();
    let admin = (settings.admin_port != 0)
        .then(|| exempt("envoy-admin", "envoy-admin", loopback, LOOPBACK_PATHS));
    let enforced = (settings.enforced_health_address)
        .map(|bind| expose("health-om-enforced", "stats", bind, &["/ready"]));
    let stats = match &settings.stats_tls {
        Some(files) => secured(stats, files),
        None => vec![plain(stats)],
    };
    stats.into_iter().chain([health, admin, enforced].into_iter().flatten().map(plain))
}

fn plain(listener: Listener) -> Resource {
    resource(ResourceType::Listener, listener.name.as_str().into(), &listener)
}

/// The listener with TLS, after its secrets.
fn secured(listener: Listener, files: &StatsTls) -> Vec<Resource> {
    let mut resources: Vec<_> = stats_tls::secrets(files).collect();
    let checks_clients = files.authority.is_some();
    let encode = move |transport| {
        let mut listener = listener.clone();
        for chain in &mut listener.filter_chains {
            chain.transport_socket = Some(stats_tls::socket(checks_clients, transport));
        }
        plain(listener)
    };
    let on_ads = encode(Transport::Aggregated);
    resources.push(Resource {
        needs: resources.iter().map(|secret| secret.id.clone()).collect(),
        vary: Some(Arc::new(ByTransport(move |transport| encode(transport).body))),
        ..on_ads
    });
    resources
}

fn expose(name: &str, stat_prefix: &str, bind: SocketAddr, paths: &[&str]) -> Listener {
    let host = VirtualHost {
        name: "backend".into(),
        domains: vec!["*".into()],
        routes: paths.iter().map(|path| get(path)).collect(),
        ..Default::default()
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
        ..socket::bare(name, bind)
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
