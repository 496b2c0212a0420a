//! One connection to Envoy, which says when Envoy has asked it to leave.

use http::header::CONNECTION;
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use isoline_lab::{Context, DEADLINE, Result, ensure};
use tokio::net::TcpStream;
use tokio::time::timeout;

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Http1,
    Http2,
}

pub enum Client {
    Http1(http1::SendRequest<String>),
    Http2(h2::client::SendRequest<Bytes>),
    /// An HTTP/1.1 response said `Connection: close`.
    Dismissed,
}

impl Client {
    pub async fn connect(protocol: Protocol) -> Result<Self> {
        let stream = TcpStream::connect("127.0.0.1:8080").await?;
        stream.set_nodelay(true)?;
        Ok(match protocol {
            Protocol::Http1 => {
                let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
                tokio::spawn(connection);
                Self::Http1(sender)
            }
            Protocol::Http2 => {
                let (sender, connection) = h2::client::handshake(stream).await?;
                tokio::spawn(connection);
                Self::Http2(sender)
            }
        })
    }

    /// Gets `web.test`, or sends nothing and returns false if Envoy has asked this client to leave.
    /// Any other end of the connection is an error, as is any status but 200.
    pub async fn get(&mut self) -> Result<bool> {
        let status = timeout(DEADLINE, self.exchange()).await.context("no answer")??;
        ensure!(status.is_none_or(|status| status == StatusCode::OK), "got {status:?}");
        Ok(status.is_some())
    }

    async fn exchange(&mut self) -> Result<Option<StatusCode>> {
        match self {
            Self::Dismissed => Ok(None),
            Self::Http1(sender) => {
                sender.ready().await?;
                let request = Request::get("/").header("host", "web.test").body(String::new())?;
                let (head, body) = sender.send_request(request).await?.into_parts();
                body.collect().await?;
                if head.headers.get(CONNECTION).is_some_and(|value| value == "close") {
                    *self = Self::Dismissed;
                }
                Ok(Some(head.status))
            }
            Self::Http2(sender) => {
                let request = Request::get("http://web.test/").body(())?;
                let ready = sender.clone().ready().await;
                let response = match ready.and_then(|mut sender| sender.send_request(request, true))
                {
                    Err(error) if is_graceful(&error) => return Ok(None),
                    sent => sent?.0.await?,
                };
                let (head, mut body) = response.into_parts();
                while let Some(data) = body.data().await {
                    body.flow_control().release_capacity(data?.len())?;
                }
                Ok(Some(head.status))
            }
        }
    }
}

fn is_graceful(error: &h2::Error) -> bool {
    error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR)
}
