//! The flags of `isoline serve` with which Envoys share out clients and report overload.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use isoline_base::duration;
use isoline_envoy::Turnover;

use super::args::ip;

/// As in kube-apiserver. Beyond it, clients spend their time connecting.
const MOST_GOAWAY_CHANCE: f64 = 0.02;
/// Envoy counts whole milliseconds, and would close every connection at once below that.
const SHORTEST_DURATION: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Protection {
    /// The share of requests, from 0 to 0.02, after which Envoy asks the client to reconnect.
    #[arg(long, value_name = "P", default_value_t, value_parser = chance)]
    #[arg(allow_negative_numbers = true)]
    envoy_goaway_chance: f64,
    /// The age at which Envoy asks a client to reconnect; 0s for never.
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = age)]
    envoy_max_connection_duration: Duration,
    /// Lengthen that at random by up to this percentage. Envoy 1.38 ignores it.
    #[arg(long, value_name = "PERCENT", default_value_t, value_parser = percentage)]
    #[arg(allow_negative_numbers = true, requires = "envoy_max_connection_duration")]
    envoy_max_connection_duration_jitter: f64,
    /// The address on which Envoy answers /ready only while it is not overloaded.
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = ip)]
    #[arg(requires = "om_enforced_health_port")]
    om_enforced_health_address: IpAddr,
    /// Its port; 0 for no such listener.
    #[arg(long, value_name = "PORT", default_value_t)]
    om_enforced_health_port: u16,
}

impl Protection {
    pub fn turnover(&self) -> Turnover {
        Turnover {
            goaway_chance: self.envoy_goaway_chance,
            max_duration: self.envoy_max_connection_duration,
            jitter_percent: self.envoy_max_connection_duration_jitter,
        }
    }

    pub fn enforced_health_address(&self) -> Option<SocketAddr> {
        let port = self.om_enforced_health_port;
        (port != 0).then(|| (self.om_enforced_health_address, port).into())
    }
}

fn chance(text: &str) -> Result<f64, String> {
    up_to(MOST_GOAWAY_CHANCE, text)
}

fn percentage(text: &str) -> Result<f64, String> {
    up_to(100.0, text.strip_suffix('%').unwrap_or(text))
}

fn up_to(most: f64, text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
    number.ok_or_else(|| format!("expected a number from 0 to {most}"))
}

fn age(text: &str) -> Result<Duration, String> {
    match duration::parse(text).map_err(|error| error.to_string())? {
        age if age.is_zero() || age >= SHORTEST_DURATION => Ok(age),
        _ => Err(format!("expected 0s, or at least {SHORTEST_DURATION:?}")),
    }
}
