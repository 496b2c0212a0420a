//! A server that stands for every pod, and says what it was sent.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use rustls::ServerConfig;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::peers::Services;
use crate::{Certificate, Lab};

pub(crate) type Reply = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// The first byte of a TLS connection.
const TLS_HANDSHAKE: u8 = 0x16;

/// What a backend saw of one request.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Echo {
    /// The pod address that was dialled.
    pub address: String,
    /// The port that was dialled.
    pub port: u16,
    /// Whether the connection used TLS.
    pub tls: bool,
    /// The SNI, if any.
    pub sni: Option<String>,
    /// The client's certificate as DER, if the backend asked for one and got it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_certificate: Option<Vec<u8>>,
    /// `HTTP/1.1` or `HTTP/2.0`.
    pub protocol: String,
    /// The method.
    pub method: String,
    /// The Host header or the authority.
    pub host: String,
    /// The path, with the query.
    pub path: String,
    /// The headers, with repeated ones joined by commas.
    pub headers: BTreeMap<String, String>,
    /// How many requests with this `echo-id` have arrived, counting this one; 1 without an id.
    pub attempt: u32,
}

impl Echo {
    /// The header of that lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

/// An echo server on one port of every address. It speaks HTTP/1.1 and HTTP/2, plain or over TLS,
/// as each client chooses, and sends back the bytes of an upgraded connection.
///
/// | Request header | Effect |
/// |---|---|
/// | `echo-status: 503` | answers with that status |
/// | `echo-delay-ms: 500` | waits before it answers |
/// | `echo-header: name=value` | adds that response header |
/// | `echo-id: a` | counts the attempts that share the id |
/// | `echo-attempts: 2` | applies the status and the delay only to the first two attempts |
pub struct Backend {
    state: Arc<State>,
    _listener: JoinSet<()>,
}

struct State {
    tls: TlsAcceptor,
    attempts: Mutex<HashMap<String, u32>>,
    retired: Mutex<HashSet<String>>,
    services: Option<Arc<Services>>,
}

impl Lab {
    /// Starts an echo backend on `port`.
    pub async fn backend(&self, port: u16) -> Result<Backend> {
        let listener = match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
            Ok(dual_stack) => Ok(dual_stack),
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        };
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        let tls = Certificate::self_signed(&["backend.test"])?.server_config(None)?;
        Ok(Backend::start(listener, tls, None))
    }
}

impl Backend {
    pub(crate) fn start(
        listener: TcpListener,
        tls: ServerConfig,
        services: Option<Arc<Services>>,
    ) -> Self {
        let (attempts, retired) = Default::default();
        let state = Arc::new(State { tls: Arc::new(tls).into(), attempts, retired, services });
        let mut task = JoinSet::new();
        task.spawn(accept(listener, state.clone()));
        Self { state, _listener: task }
    }

    /// Makes the pod at `address` answer 410 from now on, so that a stale endpoint shows.
    pub fn retire(&self, address: &str) {
        self.state.retired.lock().insert(address.into());
    }
}

async fn accept(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(greet(stream, state.clone()));
    }
}

async fn greet(stream: TcpStream, state: Arc<State>) -> Result<()> {
    stream.set_nodelay(true)?;
    let local = stream.local_addr()?;
    let address = IpAddr::to_canonical(&local.ip()).to_string();
    let seen = Echo { address, port: local.port(), ..Echo::default() };
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first != [TLS_HANDSHAKE] {
        return serve(stream, seen, state).await;
    }
    let stream = state.tls.accept(stream).await?;
    let session = stream.get_ref().1;
    let sni = session.server_name().map(Into::into);
    let client_certificate = session.peer_certificates().and_then(<[_]>::first).map(|c| c.to_vec());
    serve(stream, Echo { tls: true, sni, client_certificate, ..seen }, state).await
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    seen: Echo,
    state: Arc<State>,
) -> Result<()> {
    let service = service_fn(|request| answer(request, seen.clone(), state.clone()));
    let server = auto::Builder::new(TokioExecutor::new());
    let served = server.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
    served.map_err(anyhow::Error::from_boxed)
}

async fn answer(
    mut request: http::Request<Incoming>,
    connection: Echo,
    state: Arc<State>,
) -> Result<Reply> {
    let mut echo = describe(&request, connection);
    let mut response = http::Response::builder();
    if let Some(services) = &state.services {
        services.note(&echo);
        if echo.header("sec-websocket-key").is_some() {
            return crate::peers::websocket::accept(hyper::upgrade::on(&mut request), &echo);
        }
    }
    if let Some(protocol) = echo.header("upgrade") {
        tokio::spawn(reflect(hyper::upgrade::on(&mut request)));
        response = response.status(101).header("connection", "upgrade").header("upgrade", protocol);
        return Ok(response.body(Default::default())?);
    }
    let body = request.into_body().collect().await?.to_bytes();
    if let Some(id) = echo.headers.get("echo-id") {
        echo.attempt =
            *state.attempts.lock().entry(id.clone()).and_modify(|n| *n += 1).or_insert(1);
    }
    if let Some(services) = &state.services
        && let Some(reply) = services.answer(&echo, body).await?
    {
        return Ok(reply);
    }
    if echo.attempt <= echo.header("echo-attempts").map_or(Ok(u32::MAX), str::parse)? {
        if let Some(delay) = echo.header("echo-delay-ms") {
            tokio::time::sleep(Duration::from_millis(delay.parse()?)).await;
        }
        response = response.status(echo.header("echo-status").unwrap_or("200"));
    }
    if state.retired.lock().contains(&echo.address) {
        response = response.status(410);
    }
    let wanted = echo.header("echo-header").unwrap_or_default().split(',');
    for (name, value) in wanted.filter_map(|header| header.split_once('=')) {
        response = response.header(name, value);
    }
    json_reply(response, &echo)
}

pub(crate) fn json_reply(head: http::response::Builder, body: &impl Serialize) -> Result<Reply> {
    let body = Full::from(serde_json::to_vec(body)?).boxed_unsync();
    Ok(head.header("content-type", "application/json").body(body)?)
}

fn describe(request: &http::Request<Incoming>, connection: Echo) -> Echo {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in request.headers() {
        let value = String::from_utf8_lossy(value.as_bytes());
        let joined = headers.entry(name.to_string());
        joined.and_modify(|all| *all = format!("{all},{value}")).or_insert_with(|| value.into());
    }
    let uri = request.uri();
    let authority = uri.authority().map(ToString::to_string);
    Echo {
        protocol: format!("{:?}", request.version()),
        method: request.method().to_string(),
        host: authority.or_else(|| headers.get("host").cloned()).unwrap_or_default(),
        path: uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers,
        attempt: 1,
        ..connection
    }
}

async fn reflect(upgrade: OnUpgrade) -> Result<u64> {
    let (mut reader, mut writer) = tokio::io::split(TokioIo::new(upgrade.await?));
    Ok(tokio::io::copy(&mut reader, &mut writer).await?)
}
