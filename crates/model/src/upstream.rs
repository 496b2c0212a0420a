//! The rarer settings of a cluster.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use isoline_base::{Key, Str};

use crate::Certificate;

/// What few clusters set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClusterPolicy {
    /// How a pod is chosen.
    pub balancing: Balancing,
    /// Only with [`Balancing::RoundRobin`] and [`Balancing::LeastRequest`].
    pub slow_start: Option<SlowStart>,
    /// Set if pods are probed.
    pub health_check: Option<HealthCheck>,
    /// Set if the pods' certificates are checked. Only with a protocol that uses TLS.
    pub validation: Option<UpstreamValidation>,
    /// What the proxy presents. Only with a protocol that uses TLS.
    pub client_certificate: Option<Arc<Certificate>>,
    /// Whether that certificate is a gateway's choice, and so not that of the port's other clusters.
    pub certificate_is_chosen: bool,
    /// Set if the addresses come from DNS, and not from the service's pods.
    pub external: Option<External>,
    /// Whether the operator's circuit breakers, which other clusters of the port have, are left out.
    pub uncapped: bool,
}

/// How a pod is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Balancing {
    /// Each in turn.
    #[default]
    RoundRobin,
    /// The less busy of two.
    LeastRequest,
    /// Any.
    Random,
    /// By the route's hash, which is of a session cookie.
    Cookie,
    /// By the route's hash, which is of the request.
    RequestHash,
}

/// Gives a new pod its full share only gradually.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SlowStart {
    /// How long that takes.
    pub window: Duration,
    /// The bits of a finite `f64` above 0. At 1 the share grows evenly; above, faster at first.
    pub aggression_bits: u64,
    /// The share to start from, from 0 to 100.
    pub min_weight_percent: u8,
}

/// Probes each pod, and leaves out those that fail. What the user left out is `None`, since Contour
/// names a cluster by what was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HealthCheck {
    /// `None` if a connection is all that is tried.
    pub http: Option<HttpProbe>,
    /// Between probes. Not zero; 10 s by default.
    pub interval: Option<Duration>,
    /// For each probe. Not zero; 2 s by default.
    pub timeout: Option<Duration>,
    /// Failures in a row that take a pod out. Not zero; 3 by default.
    pub unhealthy_after: Option<u32>,
    /// Successes in a row that bring it back. Not zero; 2 by default.
    pub healthy_after: Option<u32>,
}

/// The request of a health check.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HttpProbe {
    /// Not empty.
    pub path: Str,
    /// Not empty; `contour-envoy-healthcheck` by default.
    pub host: Option<Str>,
    /// The statuses that pass, within `100..600`; or none for just 200.
    pub expected: Box<[Range<u16>]>,
}

/// What a server's certificate must be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UpstreamValidation {
    /// Who must have signed it.
    pub authority: Trust,
    /// It must have one of these DNS names or of the `uris`. There is at least one of either.
    pub names: Box<[Str]>,
    /// Names such as SPIFFE identities.
    pub uris: Box<[Str]>,
}

/// The authorities that may sign a server's certificate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    /// Those in one Secret.
    Secret(Arc<Bundle>),
    /// Those that the policy at this key lists. Never empty.
    Policy(Key, Box<[Arc<Bundle>]>),
    /// Those of the proxy's operating system.
    System,
}

/// Certificates of authorities, or their revocation lists. Nothing in it is secret.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Bundle {
    /// The Secret that holds it.
    pub secret: Key,
    /// Its content.
    pub pem: Bytes,
}

/// A server that a service stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct External {
    /// A DNS name or an IP address. It is reached on the cluster's port.
    pub host: Str,
    /// Where health checks go, if not to that port.
    pub health_port: Option<u16>,
}
