//! What an operator chooses for all of a gateway's Envoys.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

/// The settings that are not part of the model. The defaults are Contour's.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Where Envoy answers `/ready`, `/stats` and `/stats/prometheus`.
    pub stats_address: SocketAddr,
    /// Where Envoy answers `/ready` only while it is not overloaded.
    pub enforced_health_address: Option<SocketAddr>,
    /// The loopback port for the read-only part of Envoy's admin interface, or 0 for none.
    pub admin_port: u16,
    /// For every listener that serves routes.
    pub turnover: Turnover,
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
        }
    }
}
