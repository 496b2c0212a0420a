//! One client connection: TCP or a Unix socket, plain or TLS, HTTP/1.1 or HTTP/2.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use crate::Response;
use crate::certificate::{ClientTls, client_config};

#[derive(Clone, Debug)]
pub(crate) enum Peer {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// Where and how to connect.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub peer: Peer,
    /// Turns TLS on. An IP address here sends no SNI.
    pub server_name: Option<String>,
    pub tls: ClientTls,
    pub http2: bool,
    /// The IPv4 address to connect from.
    pub source: Option<IpAddr>,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

pub(crate) struct Connection {
    sender: Sender,
    certificate: Option<Vec<u8>>,
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Connection {
    pub(crate) async fn open(target: &Target) -> Result<Self> {
        let dialled = dial(target).await;
        let mut stream = dialled.with_context(|| format!("cannot connect to {:?}", target.peer))?;
        let mut certificate = None;
        if let Some(name) = &target.server_name {
            let config =
                client_config(if target.http2 { b"h2" } else { b"http/1.1" }, &target.tls)?;
            let server_name = ServerName::try_from(name.clone())?;
            let tls = TlsConnector::from(Arc::new(config)).connect(server_name, stream).await;
            let tls = tls.with_context(|| format!("the TLS handshake for {name} failed"))?;
            let chain = tls.get_ref().1.peer_certificates();
            certificate = chain.and_then(<[_]>::first).map(|leaf| leaf.to_vec());
            stream = Box::new(tls);
        }
        let io = TokioIo::new(stream);
        let sender = if target.http2 {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), io).await?;
            tokio::spawn(driver);
            Sender::Http2(sender)
        } else {
            let (sender, driver) = http1::handshake(io).await?;
            tokio::spawn(driver.with_upgrades());
            Sender::Http1(sender)
        };
        Ok(Self { sender, certificate })
    }

    /// Returns the connection in `slot`, after replacing it if it is absent or has been closed.
    pub(crate) async fn reuse<'a>(
        slot: &'a mut Option<Self>,
        target: &Target,
    ) -> Result<&'a mut Self> {
        if let Some(mut connection) = slot.take()
            && connection.is_ready().await
        {
            return Ok(slot.insert(connection));
        }
        Ok(slot.insert(Self::open(target).await?))
    }

    async fn is_ready(&mut self) -> bool {
        match &mut self.sender {
            Sender::Http1(sender) => sender.ready().await.is_ok(),
            Sender::Http2(sender) => sender.ready().await.is_ok(),
        }
    }

    /// Sends a request and returns once the response's head has arrived.
    pub(crate) async fn start(
        &mut self,
        request: http::Request<Full<Bytes>>,
    ) -> Result<http::Response<Incoming>> {
        Ok(match &mut self.sender {
            Sender::Http1(sender) => sender.send_request(request).await?,
            Sender::Http2(sender) => sender.send_request(request).await?,
        })
    }

    pub(crate) async fn send(&mut self, request: http::Request<Full<Bytes>>) -> Result<Response> {
        let (head, body) = self.start(request).await?.into_parts();
        let body = body.collect().await?;
        Ok(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            trailers: body.trailers().cloned().unwrap_or_default(),
            body: body.to_bytes(),
            certificate: self.certificate.clone(),
        })
    }
}

async fn dial(target: &Target) -> Result<Box<dyn Stream>> {
    Ok(match &target.peer {
        Peer::Tcp(address) => {
            let stream = match target.source {
                Some(source) => {
                    let socket = TcpSocket::new_v4()?;
                    socket.bind((source, 0).into())?;
                    socket.connect(*address).await?
                }
                None => TcpStream::connect(address).await?,
            };
            stream.set_nodelay(true)?;
            Box::new(stream)
        }
        Peer::Unix(path) => Box::new(UnixStream::connect(path).await?),
    })
}
