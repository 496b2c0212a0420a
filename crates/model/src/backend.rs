//! Where requests go.

use std::net::SocketAddr;
use std::sync::Arc;

use isoline_base::{Key, Str};

use crate::{HeaderPolicies, Timeout};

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
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cluster {
    /// Whose addresses it uses.
    pub target: ServicePort,
    /// The service's own number for that port.
    pub port: u16,
    /// What the pods speak.
    pub protocol: UpstreamProtocol,
    /// The server name to send, with a protocol that uses TLS.
    pub sni: Option<Str>,
    /// For a connection with no requests.
    pub idle_timeout: Timeout,
    /// Set when the service has any.
    pub limits: Option<Box<Limits>>,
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
}

/// The addresses that a service port has now. They travel apart from the rest of the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoints {
    /// Whose they are.
    pub target: ServicePort,
    /// Sorted, without repeats.
    pub addresses: Vec<SocketAddr>,
}
