//! One client connection, from the handshake to GOAWAY.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use isoline_base::{Place, Str};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::census::Introduction;
use super::driver::{Driver, Http2};
use super::fleet::{Link, Membership};
use super::identity::{self, Identity, Io, Unidentified};
use super::socket::{Socket, Valve};
use super::status::{Refusal, response_head, trailers};
use super::stream::Stream;
use super::{Limits, Server, keepalive};
use crate::gateways::{Gateway, MOST_CONNECTIONS};
use crate::protocol::{Build, PeerId, Shape};
use crate::wire::shape_of;

/// Bounds the request bytes that wait to be parsed.
const RECEIVE_WINDOW: u32 = 1 << 20;
/// Bounds the response bytes of one stream that wait for the socket.
const SEND_BUFFER: usize = 128 * 1024;
const MAX_HEADER_BYTES: u32 = 16 * 1024;
/// Envoy opens and cancels a stream for each cluster, faster than they are accepted.
const RESETS_BEFORE_ACCEPT: usize = 65_536;

#[derive(Debug, thiserror::Error)]
enum HandshakeError {
    #[error(transparent)]
    Identity(#[from] Unidentified),
    #[error("HTTP/2: {0}")]
    Http2(#[from] h2::Error),
    #[error("timed out")]
    TimedOut,
}

/// What the streams of a connection share.
pub struct Connection {
    pub server: Arc<Server>,
    /// The only one that they can see.
    pub gateway: Arc<Gateway>,
    pub peer: PeerId,
    pub streams: Arc<AtomicUsize>,
    pub sent: AtomicU64,
    address: SocketAddr,
    shed: CancellationToken,
    /// Set by the first request that names the Envoy.
    introduced: OnceLock<(Place, Membership)>,
}

pub async fn run(
    server: Arc<Server>,
    socket: TcpStream,
    address: SocketAddr,
    shed: CancellationToken,
) {
    let valve = Arc::new(Valve::default());
    // A readiness probe connects and leaves without a word, which is not worth a warning.
    let opened = timeout(server.options.handshake_timeout, async {
        let mut first = [0];
        match socket.peek(&mut first).await {
            Ok(1..) => handshake(&server, socket, first[0], valve.clone()).await.map(Some),
            _ => Ok(None),
        }
    });
    let Some(opened) = shed.run_until_cancelled(opened).await else { return };
    let (http2, identity) = match opened.unwrap_or(Err(HandshakeError::TimedOut)) {
        Ok(Some(opened)) => opened,
        Ok(None) => return,
        Err(error) => {
            if let Some(unlogged) = server.handshake_log.spend(Instant::now()) {
                let unlogged = (unlogged > 0).then_some(unlogged);
                tracing::warn!(client = %address, %error, unlogged, "xDS handshake failed");
            }
            return;
        }
    };
    let (gateway, _place) = match &identity {
        Identity::Default => (server.gateways.of_default(), None),
        Identity::Provisioned(uid) => match resolve(&server, uid) {
            Ok(found) => found,
            Err(reason) => {
                let connections = server.metrics.turned_away.inc() + 1;
                if server.turned_away_log.admits(Instant::now()) {
                    tracing::warn!(gateway = %uid, client = %address, %reason, connections, "refused an Envoy");
                }
                let refusing =
                    timeout(server.options.handshake_timeout, turn_away(http2, valve, reason));
                shed.run_until_cancelled(refusing).await;
                return;
            }
        },
    };
    Connection::new(server, gateway, address, shed).serve(http2, valve).await;
}

/// A provisioned gateway, and one of its places for a connection.
fn resolve(
    server: &Server,
    uid: &Str,
) -> Result<(Arc<Gateway>, Option<OwnedSemaphorePermit>), Refusal> {
    let gateway = server.gateways.find(uid).ok_or(Refusal::UnknownGateway)?;
    let place = gateway.places.clone().map(|places| places.try_acquire_owned()).transpose();
    Ok((gateway, place.map_err(|_| Refusal::TooManyConnections(MOST_CONNECTIONS))?))
}

/// Says why on each stream, and sends GOAWAY, so that the next try is resolved anew and may reach
/// another replica.
async fn turn_away(mut http2: Http2<Io>, valve: Arc<Valve>, refusal: Refusal) {
    loop {
        let accepted = poll_fn(|cx| {
            valve.begin_round(true);
            valve.uncork();
            http2.poll_accept(cx)
        });
        let Some(Ok((_, mut respond))) = accepted.await else { return };
        http2.graceful_shutdown();
        let mut head = response_head();
        head.headers_mut().extend(trailers(Some(&refusal)));
        respond.send_response(head, true).ok();
    }
}

async fn handshake(
    server: &Server,
    socket: TcpStream,
    first_byte: u8,
    valve: Arc<Valve>,
) -> Result<(Http2<Io>, Identity), HandshakeError> {
    // This fails only on a dead socket, which the handshake goes on to report.
    socket.set_nodelay(true).ok();
    let (io, identity) = identity::establish(&server.options, socket, first_byte).await?;
    let limits = match identity {
        Identity::Default => server.options.limits,
        Identity::Provisioned(_) => server.options.gateway_limits,
    };
    // HTTP/2's own limit is higher than ours, at which a client is told why.
    let streams = limits.streams.saturating_add(1024);
    let http2 = h2::server::Builder::new()
        .initial_window_size(RECEIVE_WINDOW)
        .initial_connection_window_size(RECEIVE_WINDOW)
        .max_send_buffer_size(SEND_BUFFER)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_concurrent_streams(streams.try_into().unwrap_or(u32::MAX))
        .max_pending_accept_reset_streams(RESETS_BEFORE_ACCEPT)
        .handshake(Socket::new(io, valve))
        .await?;
    Ok((http2, identity))
}

impl Connection {
    fn new(
        server: Arc<Server>,
        gateway: Arc<Gateway>,
        address: SocketAddr,
        shed: CancellationToken,
    ) -> Arc<Self> {
        server.metrics.connections.inc();
        Arc::new(Self {
            peer: gateway.cache.with(|hub| hub.connect()),
            server,
            gateway,
            streams: Arc::default(),
            sent: AtomicU64::new(0),
            address,
            shed,
            introduced: OnceLock::new(),
        })
    }

    pub fn limits(&self) -> Limits {
        let options = &self.server.options;
        if self.is_provisioned() { options.gateway_limits } else { options.limits }
    }

    fn is_provisioned(&self) -> bool {
        self.gateway.cache.uid().is_some()
    }

    /// Where this connection's Envoy runs. Its first claim holds for all its streams, since the
    /// versions that it has been sent depend on it.
    pub fn introduce(
        &self,
        node: &Str,
        claimed: &Place,
        build: Option<Build>,
        shape: Shape,
    ) -> Place {
        let (place, _) = self.introduced.get_or_init(|| {
            let lookup = || self.server.options.zone_of_node.as_ref()?(claimed.node.as_ref()?);
            let zone = claimed.zone.clone().or_else(lookup);
            let (listed_zone, address) = match self.is_provisioned() {
                // Only separate streams spill over into further connections.
                false => (zone.clone(), (!shape.is_aggregated()).then(|| self.address.ip())),
                // A tenant must not make up zones for the metrics and the Lease that all share, nor
                // pass for a part of another's Envoy.
                true => (lookup(), None),
            };
            let (cache, peer) = (self.gateway.cache.clone(), self.peer);
            let introduction =
                Introduction { cache, peer, address: self.address.ip(), build, shape };
            let link =
                Link { streams: self.streams.clone(), shed: self.shed.clone(), introduction };
            let membership = self.server.fleet.join(node, listed_zone, address, link);
            (Place { zone, node: claimed.node.clone() }, membership)
        });
        place.clone()
    }

    async fn serve<T>(self: Arc<Self>, mut http2: Http2<T>, valve: Arc<Valve>)
    where
        T: AsyncRead + AsyncWrite + Unpin,
    {
        let options = &self.server.options;
        let Some(pings) = http2.ping_pong() else { return };
        let mut driver = Driver::new(self.clone(), http2, valve);
        tokio::select! {
            outcome = driver.run() => {
                if let Err(error) = outcome {
                    tracing::debug!(client = %self.address, %error, "xDS connection lost");
                }
                return;
            }
            () = keepalive::until_dead(pings, &self.sent, options) => {
                tracing::warn!(client = %self.address, "closing an xDS connection that answers no ping");
                return;
            }
            () = self.shed.cancelled() => {}
            () = self.gateway.closed.cancelled() => self.shed.cancel(),
        }
        driver.end();
        timeout(options.drain_timeout, driver.run()).await.ok();
    }

    /// Opens the stream that `request` asks for, or refuses it.
    pub fn start(
        self: &Arc<Self>,
        request: http::Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Option<Box<Stream>> {
        let limit = self.limits().streams;
        let shape = match shape_of(request.uri().path()) {
            None => Err(Refusal::UnknownMethod),
            Some(_) if self.streams.load(Ordering::Relaxed) >= limit => {
                Err(Refusal::TooManyStreams(limit))
            }
            Some(shape) => Ok(shape),
        };
        let mut head = response_head();
        if let Err(refusal) = &shape {
            self.report(refusal);
            head.headers_mut().extend(trailers(Some(refusal)));
        }
        let send = respond.send_response(head, shape.is_err()).ok()?;
        Some(Stream::open(self.clone(), shape.ok()?, request.into_body(), send))
    }

    /// Refuses an Envoy that cannot use what is served.
    pub fn admit(&self, node: &Str, build: Build, shape: Shape) -> Result<(), Refusal> {
        let Server { options, metrics, unfit_log, .. } = &*self.server;
        let Some(reason) = options.requirements.objection(build, shape) else { return Ok(()) };
        let streams = metrics.unfit.inc() + 1;
        if unfit_log.admits(Instant::now()) {
            tracing::warn!(gateway = self.gateway.cache.name(), envoy = ?node, client = %self.address, %reason, streams, "refused an Envoy");
        }
        Err(Refusal::Unfit(reason.into()))
    }

    pub fn report(&self, refusal: &Refusal) {
        self.server.metrics.refused.inc();
        if !matches!(refusal, Refusal::Unfit(_)) && self.gateway.cache.may_log() {
            tracing::warn!(gateway = self.gateway.cache.name(), client = %self.address, reason = %refusal, "refused an xDS stream");
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.gateway.cache.with(|hub| hub.disconnect(self.peer));
        self.server.metrics.connections.dec();
    }
}
