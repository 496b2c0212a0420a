//! Requests to one replica's debug port.

use std::io;
use std::time::Duration;

use http::uri::Authority;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use isoline_base::Key;
use isoline_kube::{PodError, Pods, Tunnel};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::pod::State;
use crate::terminal::clean;

const LONGEST_ANSWER: usize = 256 << 20;
/// Of an error's text, which may be a whole page of some other server.
const LONGEST_COMPLAINT: usize = 400;
/// How long the kubelet gets to say why it closed a tunnel.
const LAST_WORD: Duration = Duration::from_secs(1);

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A replica that can be asked. Each request has a connection of its own.
#[derive(Clone)]
pub struct Replica {
    /// `namespace/pod`, or `address:port`.
    pub name: String,
    way: Way,
    patience: Duration,
}

#[derive(Clone)]
enum Way {
    Direct(Authority),
    Forwarded { pods: Pods, pod: Key, port: u16, state: State },
}

/// Why a replica gave no answer. The text leaves out the replica's name.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("its pod is not running: {0}")]
    NotRunning(String),
    #[error(transparent)]
    Pod(#[from] PodError),
    #[error("cannot connect: {0}")]
    Connect(#[source] io::Error),
    #[error("cannot reach port {0} in its pod (--debug-port names another): {1}")]
    Forward(u16, String),
    #[error("the request failed: {0}")]
    Exchange(#[source] Cause),
    #[error("no answer within {} s", .0.as_secs())]
    Silent(Duration),
    #[error("it has no such page: this is not Isoline's debug port, or it is an older version")]
    NoPage,
    /// With the first line of the answer.
    #[error("{1} ({0})")]
    Status(StatusCode, String),
    #[error("its answer cannot be read: {0}")]
    Json(#[from] serde_json::Error),
}

impl Replica {
    pub(super) fn at(address: Authority, patience: Duration) -> Self {
        Self { name: address.to_string(), way: Way::Direct(address), patience }
    }

    pub(super) fn in_pod(pods: Pods, pod: Key, port: u16, state: State, wait: Duration) -> Self {
        let name = pod.to_string();
        Self { name, way: Way::Forwarded { pods, pod, port, state }, patience: wait }
    }

    /// Its pod, unless it was named by a URL.
    pub fn pod(&self) -> Option<&Key> {
        match &self.way {
            Way::Direct(_) => None,
            Way::Forwarded { pod, .. } => Some(pod),
        }
    }

    /// Whether its pod was being deleted when it was found.
    pub fn is_terminating(&self) -> bool {
        matches!(&self.way, Way::Forwarded { state, .. } if state.is_terminating)
    }

    /// The JSON at `path`, which includes the query. Any status but 200 is an error.
    pub async fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T, RequestError> {
        let whole = self.in_time(async { collect(self.request(path).await?).await }).await?;
        Ok(serde_json::from_slice(&whole)?)
    }

    /// The body at `path` as it arrives. Only the wait for its start is limited.
    pub async fn stream(&self, path: &str) -> Result<Incoming, RequestError> {
        self.in_time(self.request(path)).await
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        timeout(self.patience, work).await.unwrap_or(Err(RequestError::Silent(self.patience)))
    }

    async fn request(&self, path: &str) -> Result<Incoming, RequestError> {
        let (head, body) = self.send(path).await?.into_parts();
        if head.status == StatusCode::OK {
            return Ok(body);
        }
        let text = String::from_utf8_lossy(&collect(body).await?).into_owned();
        let line = &*clean(text.lines().next().unwrap_or_default());
        // Isoline's own words for an unknown path, and those of Contour.
        if matches!(line, "no such page" | "404 page not found") {
            return Err(RequestError::NoPage);
        }
        Err(RequestError::Status(head.status, line.chars().take(LONGEST_COMPLAINT).collect()))
    }

    async fn send(&self, path: &str) -> Result<Response<Incoming>, RequestError> {
        match &self.way {
            Way::Direct(address) => {
                let target = format!("{}:{}", address.host(), address.port_u16().unwrap_or(80));
                let socket = TcpStream::connect(target).await.map_err(RequestError::Connect)?;
                exchange(socket, address.as_str(), path).await.map_err(RequestError::Exchange)
            }
            Way::Forwarded { pods, pod, port, state } => {
                let outcome = forward(pods, pod, *port, path).await;
                // The pod may have started since it was listed, so its state only explains.
                outcome.map_err(|error| match (&state.obstacle, error) {
                    (_, error @ RequestError::Pod(PodError::Forbidden(_))) | (None, error) => error,
                    (Some(obstacle), _) => RequestError::NotRunning(obstacle.clone()),
                })
            }
        }
    }
}

async fn forward(
    pods: &Pods,
    pod: &Key,
    port: u16,
    path: &str,
) -> Result<Response<Incoming>, RequestError> {
    let Tunnel { stream, failure } = pods.forward(pod, port).await?;
    match exchange(stream, &format!("127.0.0.1:{port}"), path).await {
        Ok(response) => Ok(response),
        Err(cause) => {
            let said = timeout(LAST_WORD, failure).await.ok().flatten();
            Err(RequestError::Forward(
                port,
                clean(&said.unwrap_or_else(|| cause.to_string())).into(),
            ))
        }
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    host: &str,
    path: &str,
) -> Result<Response<Incoming>, Cause> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // It ends once the response is dropped.
    tokio::spawn(connection);
    Ok(sender.send_request(Request::get(path).header("host", host).body(String::new())?).await?)
}

async fn collect(body: Incoming) -> Result<Bytes, RequestError> {
    let whole = Limited::new(body, LONGEST_ANSWER).collect().await;
    Ok(whole.map_err(RequestError::Exchange)?.to_bytes())
}
