//! Where requests go.

use std::net::SocketAddr;
use std::sync::Arc;

use isoline_base::{Hints, Key, Place, Str};

use crate::{ClusterPolicy, HeaderPolicies, Timeout};

/// One destination of a route.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backend {
    /// The pods, and how to reach them.
    pub cluster: Arc<Cluster>,
    /// Its share of the route's requests.
    pub weight: u32,
    /// Changes to the headers of the requests that it takes.
    pub headers: Option<Box<HeaderPolicies>>,
}

/// A pool of connections to one port of a service. Equal values share a pool.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cluster {
    /// Whose addresses it uses.
    pub target: ServicePort,
    /// The service's own number for that port.
    pub port: u16,
    /// What the pods speak.
    pub protocol: UpstreamProtocol,
    /// The server name to send. Without TLS it only sets the cluster apart, as in Contour.
    pub sni: Option<Str>,
    /// For a connection with no requests.
    pub idle_timeout: Timeout,
    /// Set when the service has any.
    pub limits: Option<Box<Limits>>,
    /// Whether the service asks that near pods be preferred, so that a request which cannot
    /// connect to one must try a farther one.
    pub prefers_near: bool,
    /// `None` stands for the default policy, which most clusters have.
    pub policy: Option<Box<ClusterPolicy>>,
}

/// What a backend speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum UpstreamProtocol {
    /// HTTP/1.1.
    #[default]
    Http1,
    /// HTTP/1.1 over TLS.
    Tls,
    /// HTTP/2 over TLS.
    H2,
    /// HTTP/2 without TLS.
    H2c,
    /// Datagrams. A service may have a TCP port of the same number.
    Udp,
}

/// Circuit breakers: the most that one proxy may have under way to a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Limits {
    /// Open connections.
    pub connections: Option<u32>,
    /// Requests waiting for a connection.
    pub pending_requests: Option<u32>,
    /// Requests in flight.
    pub requests: Option<u32>,
    /// Retries in flight.
    pub retries: Option<u32>,
    /// Open connections to any one pod.
    pub connections_per_endpoint: Option<u32>,
}

/// One port of a service.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ServicePort {
    /// The service.
    pub service: Key,
    /// Empty for the only port of a service, if it has no name.
    pub port_name: Str,
    /// The name of the port that health checks go to, if that is another.
    pub health_port_name: Option<Str>,
}

impl ServicePort {
    /// A port that takes its own health checks.
    pub fn new(service: Key, port_name: Str) -> Self {
        Self { service, port_name, health_port_name: None }
    }
}

/// The addresses that a service port has now. They travel apart from the rest of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoints {
    /// Whose they are.
    pub target: ServicePort,
    /// Sorted, without repeats.
    pub addresses: Vec<SocketAddr>,
    /// The hints of each address, in the same order; empty if they do not apply. A kind of hint
    /// is on every address or on none.
    pub hints: Vec<Hints>,
    /// The health port of each address, in the same order, or 0 where it has none; empty unless the
    /// target names one.
    pub health_ports: Vec<u16>,
}

impl Endpoints {
    /// The parts of `place` that some hint names. Equal results have equal [`Self::tiers`].
    pub fn relevant(&self, place: &Place) -> Place {
        let zone = |zone: &Str| self.hints.iter().any(|hints| hints.zones.contains(zone));
        let node = |node: &Str| self.hints.iter().any(|hints| hints.nodes.contains(node));
        Place { zone: place.zone.clone().filter(zone), node: place.node.clone().filter(node) }
    }

    /// The addresses in the order in which a proxy at `place` turns to them: those for its node,
    /// those for its zone, and the rest. No tier is empty, and the first is kube-proxy's choice.
    pub fn tiers(&self, place: &Place) -> Vec<Vec<SocketAddr>> {
        let names = |listed: &[Str], own: &Option<Str>| own.iter().any(|own| listed.contains(own));
        let mut tiers = vec![Vec::new(); 3];
        for (index, address) in self.addresses.iter().enumerate() {
            let distance = match self.hints.get(index) {
                Some(hints) if names(&hints.nodes, &place.node) => 0,
                Some(hints) if names(&hints.zones, &place.zone) => 1,
                _ => 2,
            };
            tiers[distance].push(*address);
        }
        tiers.retain(|tier| !tier.is_empty());
        tiers
    }
}
