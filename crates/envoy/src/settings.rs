//! What an operator chooses for all of a gateway's Envoys.

use std::net::{Ipv4Addr, SocketAddr};

/// The settings that are not part of the model. The defaults are Contour's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Where Envoy answers `/ready`, `/stats` and `/stats/prometheus`.
    pub stats_address: SocketAddr,
    /// The loopback port for the read-only part of Envoy's admin interface, or 0 for none.
    pub admin_port: u16,
}

impl Default for Settings {
    fn default() -> Self {
        Self { stats_address: (Ipv4Addr::UNSPECIFIED, 8002).into(), admin_port: 9001 }
    }
}
