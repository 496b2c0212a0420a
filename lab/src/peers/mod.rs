//! Everything that Envoy talks to in a fixture: pods, extension services, keys and a name server.

mod authorization;
mod cast;
mod dns;
pub(crate) mod grpc;
mod rate_limit;
mod tokens;
mod traces;
pub(crate) mod websocket;

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use bytes::Bytes;
pub use cast::Cast;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::tokens::Signer;
use crate::backend::{Reply, json_reply};
use crate::{Backend, Echo, Lab};

/// The pods that have names. `a.pods.test` and so on resolve to them.
pub(crate) const PODS: [(&str, Ipv4Addr); 3] = [
    ("a", Ipv4Addr::new(10, 244, 0, 1)),
    ("b", Ipv4Addr::new(10, 244, 0, 2)),
    ("c", Ipv4Addr::new(10, 244, 0, 3)),
];

/// Servers for everything that a fixture refers to.
///
/// Every pod listens on 9000 and 9002, and `b` alone on 9003. Each port speaks HTTP/1.1 and HTTP/2,
/// plain or under the certificate `backend`, and is a [`Backend`] but for these paths:
///
/// | Path | Server |
/// |---|---|
/// | `/healthy/TEXT` | 200 if `POD:PORT:HOST` contains the text, and else 503 |
/// | `/jwks`, `/jwks/other` | The key that signs tokens, and another |
/// | `/lab.Echo/Say` | gRPC: answers with what it saw |
/// | Envoy's `Authorization/Check` | Allows, stalls or fails for `x-auth: allow`, `slow` or `broken`, and else answers 401 |
/// | Envoy's `RateLimitService/ShouldRateLimit` | Refuses or fails for a descriptor value `over` or `broken` |
/// | OpenTelemetry's `TraceService/Export` | Keeps the spans |
/// | Any, with `sec-websocket-key` | WebSocket: answers a message with what it saw |
pub struct Peers {
    pub(crate) cast: Cast,
    pub(crate) services: Arc<Services>,
    serial: AtomicUsize,
    _pods: Vec<Backend>,
    _names: JoinSet<Result<()>>,
}

pub(crate) struct Services {
    signers: [Signer; 2],
    /// By `echo-id`, the pod of each arrival.
    arrivals: Mutex<HashMap<String, Vec<String>>>,
    spans: Mutex<Vec<BTreeMap<String, String>>>,
}

impl Lab {
    /// Starts the peers, with new certificates and keys. Start them before any Envoy, which reads
    /// the name server's address only once.
    pub async fn peers(&self) -> Result<Peers> {
        let cast = Cast::new()?;
        let services = Arc::new(Services {
            signers: [Signer::new()?, Signer::new()?],
            arrivals: Mutex::default(),
            spans: Mutex::default(),
        });
        let any = Ipv4Addr::UNSPECIFIED;
        let mut pods = Vec::new();
        for address in [(any, 9000), (any, 9002), (PODS[1].1, 9003)] {
            let (listener, tls) = (TcpListener::bind(address).await?, cast.backend_config()?);
            pods.push(Backend::start(listener, tls, Some(services.clone())));
        }
        let names = dns::start(self).await?;
        Ok(Peers { cast, services, serial: AtomicUsize::new(0), _pods: pods, _names: names })
    }
}

impl Peers {
    /// Their certificates.
    pub fn cast(&self) -> &Cast {
        &self.cast
    }

    pub(crate) fn fresh_id(&self) -> String {
        format!("case-{}", self.serial.fetch_add(1, Ordering::Relaxed))
    }
}

impl Services {
    pub(crate) fn note(&self, echo: &Echo) {
        if let Some(id) = echo.header("echo-id") {
            self.arrivals.lock().entry(id.into()).or_default().push(pod_name(&echo.address));
        }
    }

    /// `None` leaves the request to the echo server.
    pub(crate) async fn answer(&self, echo: &Echo, body: Bytes) -> Result<Option<Reply>> {
        if let Some(text) = echo.path.strip_prefix("/healthy/") {
            let place = format!("{}:{}:{}", pod_name(&echo.address), echo.port, echo.host);
            let status = if place.contains(text) { 200 } else { 503 };
            return json_reply(http::Response::builder().status(status), &place).map(Some);
        }
        let keys = |signer: &Signer| json_reply(http::Response::builder(), &signer.key_set());
        let reply = match echo.path.as_str() {
            "/jwks" => keys(&self.signers[0]),
            "/jwks/other" => keys(&self.signers[1]),
            grpc::SAY => grpc::say(echo, body),
            authorization::CHECK => authorization::check(echo, body).await,
            rate_limit::SHOULD_LIMIT => rate_limit::should_limit(body),
            traces::EXPORT => traces::export(body, &mut self.spans.lock()),
            _ => return Ok(None),
        };
        reply.map(Some)
    }

    pub(crate) fn token(&self, claims: &Value, other_key: bool) -> Result<String> {
        self.signers[usize::from(other_key)].sign(claims)
    }

    pub(crate) fn arrivals(&self, id: &str) -> Vec<String> {
        self.arrivals.lock().get(id).cloned().unwrap_or_default()
    }

    /// The attributes of the fullest span that has `id` among them: that of the whole request.
    pub(crate) fn span(&self, id: &str) -> BTreeMap<String, String> {
        let spans = self.spans.lock();
        let own = spans.iter().filter(|span| span.values().any(|value| value == id));
        own.max_by_key(|span| span.len()).cloned().unwrap_or_default()
    }
}

/// `a`, `b` or `c`, or else the address.
pub(crate) fn pod_name(address: &str) -> String {
    let known = PODS.iter().find(|(_, pod)| pod.to_string() == address);
    known.map_or(address, |(name, _)| name).into()
}
