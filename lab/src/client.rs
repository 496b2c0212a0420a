//! An HTTP and HTTPS client that follows no redirect and reports the server's certificate.

use std::borrow::Cow;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::certificate::ClientTls;
use crate::connection::{Connection, Peer, Target};
use crate::{Certificate, DEADLINE, Echo, Lab};

/// A request that can be sent any number of times, each on a new connection.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Bytes,
    peer: Option<Peer>,
    sni: Option<String>,
    tls: ClientTls,
    http2: bool,
    source: Option<IpAddr>,
}

/// A version of TLS.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum TlsVersion {
    /// TLS 1.2.
    #[serde(rename = "1.2")]
    V1_2,
    /// TLS 1.3.
    #[serde(rename = "1.3")]
    V1_3,
}

/// A complete response.
#[derive(Clone, Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The trailers.
    pub trailers: HeaderMap,
    /// The body.
    pub body: Bytes,
    /// The server's own certificate as DER, if the connection used TLS.
    pub certificate: Option<Vec<u8>>,
}

impl Lab {
    /// A GET request.
    ///
    /// A host name stands for Envoy, on port 8080 for `http` and 8443 for `https`, whatever port
    /// the URL shows. An IP address is dialled as written.
    pub fn get(&self, url: &str) -> Request {
        Request::new(url)
    }
}

impl Request {
    pub(crate) fn new(url: &str) -> Self {
        Self {
            method: "GET".into(),
            url: url.into(),
            headers: Vec::new(),
            body: Bytes::new(),
            peer: None,
            sni: None,
            tls: ClientTls::default(),
            http2: false,
            source: None,
        }
    }

    /// Uses another method.
    pub fn method(self, method: &str) -> Self {
        Self { method: method.into(), ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends a body.
    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Dials this address, whatever the URL says.
    pub fn via(self, address: impl Into<SocketAddr>) -> Self {
        self.via_peer(Peer::Tcp(address.into()))
    }

    pub(crate) fn via_peer(self, peer: Peer) -> Self {
        Self { peer: Some(peer), ..self }
    }

    /// Sends this SNI in place of the URL's host. An IP address sends none.
    pub fn sni(self, name: &str) -> Self {
        Self { sni: Some(name.into()), ..self }
    }

    /// Presents this client certificate when the server asks for one.
    pub fn identity(mut self, certificate: &Certificate) -> Self {
        self.tls.identity = Some(certificate.clone());
        self
    }

    /// Offers only this version of TLS.
    pub fn tls_version(mut self, version: TlsVersion) -> Self {
        self.tls.version = Some(version);
        self
    }

    /// Connects from this address of the lab.
    pub fn source(self, address: Ipv4Addr) -> Self {
        Self { source: Some(address.into()), ..self }
    }

    /// Speaks HTTP/2: by ALPN over TLS, and by prior knowledge otherwise.
    pub fn http2(self) -> Self {
        Self { http2: true, ..self }
    }

    /// Sends the request. Any status is a success.
    pub async fn send(&self) -> Result<Response> {
        self.send_on(&mut None).await
    }

    /// Sends the request and fails unless the response has this status.
    pub async fn expect(&self, status: u16) -> Result<Response> {
        let response = self.send().await?;
        ensure!(
            response.status == status,
            "{} {}: got {} instead of {status}: {}",
            self.method,
            self.url,
            response.status,
            response.text()
        );
        Ok(response)
    }

    /// Sends the request, expects a 200 from an echo backend, and returns what that saw.
    pub async fn echo(&self) -> Result<Echo> {
        self.expect(200).await?.echo()
    }

    /// Asks to upgrade to a WebSocket and returns the raw stream. Any status but 101 is an error.
    pub async fn upgrade(&self) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let response = self.ask_to_upgrade().await?;
        ensure!(response.status() == 101, "the upgrade was answered with {}", response.status());
        Ok(TokioIo::new(hyper::upgrade::on(response).await?))
    }

    pub(crate) async fn ask_to_upgrade(&self) -> Result<http::Response<Incoming>> {
        let request = self.clone().header("connection", "upgrade").header("upgrade", "websocket");
        request.start().await
    }

    /// Sends the request, and returns once the response's head has arrived.
    pub(crate) async fn start(&self) -> Result<http::Response<Incoming>> {
        let (target, request) = self.prepare()?;
        Connection::open(&target).await?.start(request).await
    }

    /// Sends the request on a kept-alive connection.
    pub(crate) async fn send_on(&self, slot: &mut Option<Connection>) -> Result<Response> {
        let exchange = async {
            let (target, request) = self.prepare()?;
            Connection::reuse(slot, &target).await?.send(request).await
        };
        let outcome = timeout(DEADLINE, exchange).await.context("no answer").flatten();
        if outcome.is_err() {
            *slot = None;
        }
        outcome.with_context(|| format!("{} {}", self.method, self.url))
    }

    fn prepare(&self) -> Result<(Target, http::Request<Full<Bytes>>)> {
        let uri: Uri = self.url.parse()?;
        let authority = uri.authority().context("the URL has no host")?;
        let host = authority.host().trim_matches(['[', ']']);
        let tls = uri.scheme_str() == Some("https");
        let envoy_port = if tls { 8443 } else { 8080 };
        let address = match host.parse::<IpAddr>() {
            Ok(ip) => (ip, uri.port_u16().unwrap_or(envoy_port)).into(),
            Err(_) => (Ipv4Addr::LOCALHOST, envoy_port).into(),
        };
        let target = Target {
            peer: self.peer.clone().unwrap_or(Peer::Tcp(address)),
            server_name: tls.then(|| self.sni.as_deref().unwrap_or(host).to_owned()),
            tls: self.tls.clone(),
            http2: self.http2,
            source: self.source,
        };
        let mut request = http::Request::builder().method(self.method.as_str());
        request = if self.http2 {
            request.uri(&uri)
        } else {
            let path = uri.path_and_query().map_or("/", |path| path.as_str());
            request.uri(path).header("host", authority.as_str())
        };
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        Ok((target, request.body(Full::new(self.body.clone()))?))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.url)?;
        if let Some(sni) = &self.sni {
            write!(f, " (SNI {sni})")?;
        }
        self.headers.iter().try_for_each(|(name, value)| write!(f, " ({name}: {value})"))
    }
}

impl Response {
    /// The first header of that name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body as JSON.
    pub fn json(&self) -> Result<Value> {
        serde_json::from_slice(&self.body).with_context(|| format!("not JSON: {}", self.text()))
    }

    /// The body as an echo backend's answer.
    pub fn echo(&self) -> Result<Echo> {
        serde_json::from_slice(&self.body)
            .with_context(|| format!("not from a backend: {} {}", self.status, self.text()))
    }

    /// Fails unless the status is 2xx.
    pub fn ok(self) -> Result<Self> {
        ensure!((200..300).contains(&self.status), "status {}: {}", self.status, self.text());
        Ok(self)
    }
}
