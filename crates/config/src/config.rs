//! What `isoline serve` runs with.

use std::net::SocketAddr;
use std::path::PathBuf;

use isoline_balance::Chance;
use isoline_base::Str;

/// Every setting, checked, wherever it came from.
#[derive(Clone, Debug)]
pub struct Config {
    /// Whether the log has more detail.
    pub debug: bool,
    /// Whether it has each request to the API server.
    pub log_requests: bool,
    /// Files and folders of manifests to read in place of a cluster.
    pub from: Vec<PathBuf>,
    /// How the cluster is used. An election's identity is left empty.
    pub cluster: isoline_kube::Options,
    /// Where Envoys connect.
    pub xds: Xds,
    /// How Envoys are spread over replicas.
    pub balance: Balance,
    /// Where `/metrics` is served.
    pub metrics: Metrics,
    /// Where `/healthz` and `/readyz` are served.
    pub health_address: SocketAddr,
    /// Where `/debug` is served.
    pub debug_address: SocketAddr,
    /// What objects mean.
    pub compile: isoline_compile::Settings,
    /// What every Envoy does.
    pub envoy: isoline_envoy::Settings,
    /// A line for each setting that was given and has no effect.
    pub warnings: Vec<String>,
}

/// The xDS server.
#[derive(Clone, Debug)]
pub struct Xds {
    /// Where it listens.
    pub address: SocketAddr,
    /// Absent if it is insecure. Always has an authority.
    pub tls: Option<TlsFiles>,
}

/// Isoline's own metrics.
#[derive(Clone, Debug)]
pub struct Metrics {
    /// Where they are served.
    pub address: SocketAddr,
    /// Set if they are served over TLS.
    pub tls: Option<TlsFiles>,
    /// Whether the `contour_*` series that name a host are among them.
    pub per_host: bool,
}

/// A server's PEM files.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// What it presents.
    pub certificate: PathBuf,
    /// Its key.
    pub key: PathBuf,
    /// Set if clients need a certificate that this authority has signed.
    pub authority: Option<PathBuf>,
}

/// How Envoys are spread over replicas.
#[derive(Clone, Debug)]
pub struct Balance {
    /// Whether a replica with more than its share sends some away.
    pub rebalance: bool,
    /// The chance that a connection is sent away in any one second.
    pub chance: Chance,
    /// The zone that this replica runs in.
    pub zone: Option<Str>,
    /// The Node that it runs on.
    pub node_name: Option<String>,
}
