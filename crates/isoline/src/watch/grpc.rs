//! One streaming gRPC call.

use std::io;
use std::sync::Arc;

use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::{HeaderMap, Request};
use hyper::body::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] io::Error),
    #[error(transparent)]
    Address(#[from] http::Error),
    #[error("{0}; a server with TLS needs --cafile, --cert-file and --key-file")]
    Plain(#[source] h2::Error),
    #[error(transparent)]
    Transport(#[from] h2::Error),
    #[error("the server ended the stream: {0}")]
    Ended(String),
}

pub struct Call {
    /// Explains a failure before the head. A server's TLS alert can arrive at any step until then.
    unanswered: fn(h2::Error) -> Error,
    send: SendStream<Bytes>,
    head: ResponseFuture,
    /// Present once the head has arrived.
    body: Option<RecvStream>,
    unread: Vec<u8>,
}

impl Call {
    pub async fn start(
        address: &str,
        tls: Option<(ClientConfig, &'static str)>,
        method: &str,
    ) -> Result<Self, Error> {
        let socket = TcpStream::connect(address).await?;
        let unanswered = if tls.is_none() { Error::Plain } else { Error::Transport };
        let (scheme, mut client) = match tls {
            None => ("http", handshake(socket).await.map_err(unanswered)?),
            Some((tls, server_name)) => {
                let name = server_name.try_into().map_err(io::Error::other)?;
                let secured = TlsConnector::from(Arc::new(tls)).connect(name, socket).await?;
                ("https", handshake(secured).await?)
            }
        };
        let request = Request::post(format!("{scheme}://{address}{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers");
        let (head, send) = client.send_request(request.body(())?, false).map_err(unanswered)?;
        Ok(Self { unanswered, send, head, body: None, unread: Vec::new() })
    }

    /// Sends a message, and waits for the server's next.
    pub async fn exchange(&mut self, message: &[u8]) -> Result<Bytes, Error> {
        let length = u32::try_from(message.len()).map_err(io::Error::other)?;
        // A stream that is closed shows why when it is read.
        _ = self.send.send_data([&[0], &length.to_be_bytes()[..], message].concat().into(), false);
        let body = match &mut self.body {
            Some(body) => body,
            absent => {
                let (head, body) = (&mut self.head).await.map_err(self.unanswered)?.into_parts();
                if head.headers.contains_key("grpc-status") || !head.status.is_success() {
                    return Err(ended(&head.headers));
                }
                absent.insert(body)
            }
        };
        loop {
            if let Some(message) = take_message(&mut self.unread) {
                return Ok(message);
            }
            let Some(piece) = body.data().await.transpose()? else {
                return Err(ended(&body.trailers().await?.unwrap_or_default()));
            };
            body.flow_control().release_capacity(piece.len())?;
            self.unread.extend_from_slice(&piece);
        }
    }
}

async fn handshake(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<SendRequest<Bytes>, h2::Error> {
    let (client, connection) = h2::client::handshake(socket).await?;
    tokio::spawn(connection);
    client.ready().await
}

/// A message follows a byte of flags and its length.
fn take_message(unread: &mut Vec<u8>) -> Option<Bytes> {
    let ([_, length @ ..], rest) = unread.split_first_chunk::<5>()?;
    let message = Bytes::copy_from_slice(rest.get(..u32::from_be_bytes(*length) as usize)?);
    unread.drain(..5 + message.len());
    Some(message)
}

fn ended(trailers: &HeaderMap) -> Error {
    let said = |name| trailers.get(name)?.to_str().ok();
    Error::Ended(said("grpc-message").unwrap_or("it gave no reason").into())
}
