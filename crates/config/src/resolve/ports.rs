//! The addresses that Isoline and Envoy listen on.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::Error;
use crate::given::Setting;

pub struct Ports {
    pub xds: SocketAddr,
    pub metrics: SocketAddr,
    pub health: SocketAddr,
    pub debug: SocketAddr,
    pub envoy_http: SocketAddr,
    pub envoy_https: SocketAddr,
    pub envoy_metrics: SocketAddr,
    pub envoy_health: SocketAddr,
    pub envoy_enforced_health: Option<SocketAddr>,
    /// 0 for none.
    pub envoy_admin: u16,
}

/// An address, and the setting of its port.
#[derive(Clone, Copy)]
struct Port<'a>(SocketAddr, Setting<'a>);

impl Ports {
    pub fn read(root: Setting<'_>) -> Result<Self, Error> {
        let port = |path| Port::read(root.at(path));
        let (metrics, health) = (port("metrics")?, port("health")?);
        if root.at("metrics.tls").is_given() {
            metrics.apart_from(health, "metrics over TLS need a port without the health checks")?;
        }
        let (http, https) = (port("envoy.http")?, port("envoy.https")?);
        let (stats, ready) = (port("envoy.metrics")?, port("envoy.health")?);
        if root.at("envoy.metrics.tls").is_given() {
            stats.apart_from(ready, "metrics over TLS need a port without the health checks")?;
        }
        let enforced = Some(port("envoy.omEnforcedHealth")?).filter(|port| port.0.port() != 0);
        let lone_address = root.at("envoy.omEnforcedHealth.address");
        if enforced.is_none() && lone_address.is_given() {
            return Err(lone_address.fault("needs a port too"));
        }
        let own_ready = Some(ready).filter(|ready| ready.0 != stats.0);
        let envoy: Vec<_> =
            [http, https, stats].into_iter().chain(own_ready).chain(enforced).collect();
        let admin = root.at("envoy.network.adminPort").integer(0..=u16::MAX)?;
        let envoy_admin = admin.unwrap_or(isoline_envoy::Settings::default().admin_port);
        for (index, one) in envoy.iter().enumerate() {
            for other in &envoy[..index] {
                one.apart_from(*other, "give Envoy a port for each")?;
            }
            if one.overlaps((Ipv4Addr::LOCALHOST, envoy_admin).into()) {
                let problem = format!("Envoy's admin listener has {envoy_admin}; move one of them");
                return Err(one.1.fault(problem));
            }
        }
        Ok(Self {
            xds: port("xdsServer")?.0,
            metrics: metrics.0,
            health: health.0,
            debug: port("debug")?.0,
            envoy_http: http.0,
            envoy_https: https.0,
            envoy_metrics: stats.0,
            envoy_health: ready.0,
            envoy_enforced_health: enforced.map(|port| port.0),
            envoy_admin,
        })
    }
}

impl<'a> Port<'a> {
    /// Port 0 stands for the default, as in Contour.
    fn read(server: Setting<'a>) -> Result<Self, Error> {
        let address = server.at("address").parse(ip)?.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        let port = server.at("port");
        let port = if port.integer(0..=u16::MAX)? == Some(0) { port.unset() } else { port };
        Ok(Self((address, port.integer(0..=u16::MAX)?.unwrap_or_default()).into(), port))
    }

    fn overlaps(self, other: SocketAddr) -> bool {
        let (one, two) = (self.0.ip(), other.ip());
        self.0.port() == other.port()
            && (one == two || one.is_unspecified() || two.is_unspecified())
    }

    fn apart_from(self, other: Self, advice: &str) -> Result<(), Error> {
        if !self.overlaps(other.0) {
            return Ok(());
        }
        Err(self.1.fault(format!("{} is also {}; {advice}", other.1.place(), self.0.port())))
    }
}

fn ip(text: &str) -> Result<IpAddr, &'static str> {
    match text.trim_start_matches('[').trim_end_matches(']') {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        bare => bare.parse().map_err(|_| "expected an IP address, such as 0.0.0.0 or ::"),
    }
}
