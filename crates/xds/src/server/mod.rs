//! The transport: TCP, TLS and HTTP/2 around the protocol.

mod allowance;
mod census;
mod connection;
mod driver;
mod fleet;
mod gate;
mod history;
mod identity;
mod keepalive;
mod metrics;
mod port;
mod requirements;
mod socket;
mod status;
mod stream;
mod turns;

use std::sync::Arc;
use std::time::Duration;

use isoline_base::Str;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use crate::Gateways;
use allowance::Allowance;
pub use census::EnvoyState;
pub use fleet::{Client, Fleet};
pub(crate) use gate::Gate;
pub use history::{Period, Propagation};
pub use identity::GatewayTls;
use metrics::Metrics;
use port::Port;
pub use requirements::Requirements;
use requirements::Throttle;

/// The resolution of the protocol's timeouts. No response waits for it.
const TICK: Duration = Duration::from_millis(500);

/// Gives the TLS configuration for one accepted connection.
pub type TlsSource = Arc<dyn Fn() -> Arc<rustls::ServerConfig> + Send + Sync>;

/// Gives the zone of the Node with this name, without blocking.
pub type ZoneSource = Arc<dyn Fn(&str) -> Option<Str> + Send + Sync>;

/// How a [`Server`] treats its clients.
#[derive(Clone)]
pub struct Options {
    /// Asked once for each connection to the default gateway. It should offer `h2` by ALPN, and
    /// resume no session. `None` serves that gateway in plain text.
    pub tls: Option<TlsSource>,
    /// `None` serves no other gateway.
    pub gateway_tls: Option<GatewayTls>,
    /// Asked once for each connection whose Envoy names its Node but no zone.
    pub zone_of_node: Option<ZoneSource>,
    /// What a client of the default gateway may ask for.
    pub limits: Limits,
    /// The same for a provisioned gateway, whose certificate is in the hands of its tenant.
    pub gateway_limits: Limits,
    /// What an Envoy must be able to do, or be refused.
    pub requirements: Requirements,
    /// The time allowed for the TLS and HTTP/2 handshakes together.
    pub handshake_timeout: Duration,
    /// The time between HTTP/2 pings.
    pub ping_interval: Duration,
    /// The time allowed for a pong. An Envoy that was just sent a lot gets longer.
    pub ping_timeout: Duration,
    /// The time that a connection gets to close after GOAWAY.
    pub drain_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tls: None,
            gateway_tls: None,
            zone_of_node: None,
            limits: Limits::default(),
            gateway_limits: Limits {
                request_bytes: 16 << 20,
                streams: 16,
                names: 200_000,
                shared_bytes: 64 << 20,
            },
            requirements: Requirements::default(),
            handshake_timeout: Duration::from_secs(10),
            ping_interval: Duration::from_secs(5),
            ping_timeout: Duration::from_secs(24),
            drain_timeout: Duration::from_secs(2),
        }
    }
}

/// Past any of these, the stream ends with `RESOURCE_EXHAUSTED`.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of one request.
    pub request_bytes: usize,
    /// The streams open on one connection.
    pub streams: usize,
    /// The names of one type that one stream watches.
    pub names: usize,
    /// What all streams of a gateway hold in unfinished requests, and again in names that no
    /// resource has. The other limits multiply, and a name may be as long as a request.
    pub shared_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 64 << 20,
            streams: 500_000,
            names: 1_000_000,
            shared_bytes: usize::MAX,
        }
    }
}

/// Serves every xDS variant from the caches of [`Gateways`].
pub struct Server {
    gateways: Gateways,
    options: Options,
    metrics: Metrics,
    fleet: Fleet,
    unfit_log: Throttle,
    turned_away_log: Throttle,
    handshake_log: Allowance,
}

impl Server {
    /// A server for `gateways`, with its metrics in `registry`.
    pub fn new(gateways: Gateways, options: Options, registry: &mut Registry) -> Self {
        Self {
            gateways,
            options,
            metrics: Metrics::register(registry),
            fleet: Fleet::register(registry),
            unfit_log: Throttle::default(),
            turned_away_log: Throttle::default(),
            handshake_log: Allowance::default(),
        }
    }

    /// The Envoys that are connected, now and later.
    pub fn fleet(&self) -> Fleet {
        self.fleet.clone()
    }

    /// How long changes have lately taken to reach them.
    pub fn propagation(&self) -> Propagation {
        self.metrics.history.clone()
    }

    /// Serves until `shutdown`, then sends GOAWAY, ends every stream with OK and returns.
    ///
    /// The default cache must be complete: a name that it lacks is answered as missing.
    pub async fn serve(self, listener: TcpListener, shutdown: CancellationToken) {
        let server = Arc::new(self);
        let mut port = Port::new(listener, server.fleet());
        let mut connections = JoinSet::new();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // The protocol's clock has stood still since the cache was made.
        server.tick();
        loop {
            tokio::select! {
                () = shutdown.cancelled() => break,
                _ = ticks.tick() => server.tick(),
                Some(_) = connections.join_next() => {}
                (socket, address) = port.accept() => {
                    // A token of its own, so that one connection can be shed.
                    let shed = shutdown.child_token();
                    connections.spawn(connection::run(server.clone(), socket, address, shed));
                }
            }
        }
        drop(port);
        connections.join_all().await;
    }

    fn tick(&self) {
        let (gateways, stuck) = self.gateways.tick();
        self.metrics.gateways.set(gateways as i64);
        self.metrics.set_stuck(stuck);
    }
}

#[cfg(test)]
mod tests;
