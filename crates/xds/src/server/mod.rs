//! The transport: TCP, TLS and HTTP/2 around the protocol.

mod connection;
mod driver;
mod fleet;
mod gate;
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

use crate::Cache;
pub use fleet::{Client, Fleet};
use gate::Gate;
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
    /// Asked once for each connection. It should offer `h2` by ALPN. `None` serves plain text.
    pub tls: Option<TlsSource>,
    /// Asked once for each connection whose Envoy names its Node but no zone.
    pub zone_of_node: Option<ZoneSource>,
    /// What a client may ask for.
    pub limits: Limits,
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
            zone_of_node: None,
            limits: Limits::default(),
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
}

impl Default for Limits {
    fn default() -> Self {
        Self { request_bytes: 64 << 20, streams: 500_000, names: 1_000_000 }
    }
}

/// Serves every xDS variant from a [`Cache`].
pub struct Server {
    cache: Cache,
    options: Options,
    metrics: Metrics,
    fleet: Fleet,
    gate: Gate,
    unfit_log: Throttle,
}

impl Server {
    /// A server for `cache`, with its metrics in `registry`.
    pub fn new(cache: Cache, options: Options, registry: &mut Registry) -> Self {
        Self {
            cache,
            options,
            metrics: Metrics::register(registry),
            fleet: Fleet::register(registry),
            gate: Gate::default(),
            unfit_log: Throttle::default(),
        }
    }

    /// The Envoys that are connected, now and later.
    pub fn fleet(&self) -> Fleet {
        self.fleet.clone()
    }

    /// Serves until `shutdown`, then sends GOAWAY, ends every stream with OK and returns.
    ///
    /// The cache must be complete: a name that it lacks is answered as missing.
    pub async fn serve(self, listener: TcpListener, shutdown: CancellationToken) {
        let server = Arc::new(self);
        let mut port = Port::new(listener, server.fleet());
        let mut connections = JoinSet::new();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // The protocol's clock has stood still since the cache was made.
        server.cache.tick();
        loop {
            tokio::select! {
                () = shutdown.cancelled() => break,
                _ = ticks.tick() => server.metrics.set_stuck(server.cache.tick()),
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

    /// The cache of the gateway that a client belongs to. Its connection sees no other.
    fn resolve(&self, _client: Option<&rustls::ServerConnection>) -> Cache {
        self.cache.clone()
    }
}

#[cfg(test)]
mod tests;
