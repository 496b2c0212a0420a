//! What an operator chooses for all of a gateway's Envoys.

mod traffic;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

pub use self::traffic::*;

/// The settings that are not part of the model. The defaults are Contour's.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Where Envoy answers `/stats` and `/stats/prometheus`.
    pub stats_address: SocketAddr,
    /// Set if it does so over TLS, which needs a `health_address`.
    pub stats_tls: Option<StatsTls>,
    /// Where Envoy answers `/ready`, if not at `stats_address`.
    pub health_address: Option<SocketAddr>,
    /// Where Envoy answers `/ready` only while it is not overloaded.
    pub enforced_health_address: Option<SocketAddr>,
    /// The loopback port for the read-only part of Envoy's admin interface, or 0 for none.
    pub admin_port: u16,
    /// For every listener that serves routes.
    pub turnover: Turnover,
    /// How hosts are spread over route tables and filter chains.
    pub layout: Layout,
    /// For every listener that serves routes.
    pub sockets: Sockets,
    /// For every listener that serves routes.
    pub http: Http,
    /// Toward clients.
    pub tls: Tls,
    /// For every listener that serves routes.
    pub access_log: AccessLog,
    /// Toward backends.
    pub clusters: Clusters,
    /// Whether a Gateway is bound to the default fleet, whose listeners then need the filters that
    /// its routes can call for.
    pub serves_gateway_ref: bool,
}

/// Files in Envoy's container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatsTls {
    /// What Envoy presents.
    pub certificate: String,
    /// Its key.
    pub key: String,
    /// Set if clients need a certificate that this authority has signed.
    pub authority: Option<String>,
}

/// How hosts are spread over route tables and filter chains. Both ways route alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Layout {
    /// Contour's: one table for plain hosts, and a chain and a table for each TLS host.
    #[default]
    Standard,
    /// Tables by a hash of the host, and one chain for most TLS hosts.
    Sharded,
}

impl Layout {
    /// The major and minor version of the oldest Envoy that has what the layout uses, where an
    /// older one would take part of the configuration.
    pub fn oldest_envoy(self) -> Option<(u32, u32)> {
        (self == Self::Sharded).then_some((1, 38))
    }
}

impl std::str::FromStr for Layout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "standard" => Ok(Self::Standard),
            "sharded" => Ok(Self::Sharded),
            _ => Err("expected standard or sharded"),
        }
    }
}

/// When Envoy asks a client to connect again, which may take it to another Envoy. By default, never.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Turnover {
    /// The share of requests, from 0 to 1, after which the connection is closed gracefully.
    pub goaway_chance: f64,
    /// The age at which a connection is closed gracefully, or zero for no limit.
    pub max_duration: Duration,
    /// The most that is added at random to each connection's `max_duration`, from 0 to 100.
    pub jitter_percent: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stats_address: (Ipv4Addr::UNSPECIFIED, 8002).into(),
            enforced_health_address: None,
            admin_port: 9001,
            turnover: Turnover::default(),
            layout: Layout::default(),
            stats_tls: None,
            health_address: None,
            sockets: Sockets::default(),
            http: Http::default(),
            tls: Tls::default(),
            access_log: AccessLog::default(),
            clusters: Clusters::default(),
            serves_gateway_ref: false,
        }
    }
}
