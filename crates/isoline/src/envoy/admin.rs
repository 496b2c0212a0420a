//! The two requests that a drain makes to Envoy's admin socket.

use std::io;
use std::path::Path;
use std::time::Duration;

use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;

/// The filter is `^http\..*\.downstream_cx_active$`. All statistics can take hundreds of megabytes.
const CONNECTION_GAUGES: &str =
    "/stats?type=Gauges&filter=%5Ehttp%5C..*%5C.downstream_cx_active%24";
/// The prefixes of the listeners that probes and scrapers use, who never leave.
const NOT_CLIENTS: [&str; 5] = ["admin", "envoy-admin", "health", "stats", "stats-health"];
/// Envoy answers on its main thread, which a large update keeps busy for seconds.
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_ANSWER: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("nothing listens on the admin socket: {0}")]
    Absent(#[source] io::Error),
    #[error("cannot connect to the admin socket: {0}")]
    Connect(#[source] io::Error),
    #[error("the request to the admin socket failed: {0}")]
    Exchange(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("Envoy did not answer within {PATIENCE:?}")]
    Silent,
    #[error("Envoy answered {0}")]
    Status(StatusCode),
    #[error("Envoy's answer holds no count of connections")]
    NoGauges,
}

/// Makes `/ready` fail, and makes Envoy close each connection after its next response.
pub async fn fail_health_checks(socket: &Path) -> Result<(), Error> {
    request(socket, Method::POST, "/healthcheck/fail").await.map(drop)
}

pub async fn client_connections(socket: &Path) -> Result<u64, Error> {
    count_clients(&request(socket, Method::GET, CONNECTION_GAUGES).await?).ok_or(Error::NoGauges)
}

/// `None` without any gauge: even an Envoy with no listener has the one for this request.
fn count_clients(stats: &str) -> Option<u64> {
    let clients = |line: &str| {
        let (prefix, value) = line.strip_prefix("http.")?.rsplit_once(".downstream_cx_active: ")?;
        value.parse().ok().map(|open| if NOT_CLIENTS.contains(&prefix) { 0 } else { open })
    };
    stats.lines().filter_map(clients).reduce(u64::saturating_add)
}

async fn request(socket: &Path, method: Method, path: &str) -> Result<String, Error> {
    let attempt = async {
        let stream = UnixStream::connect(socket).await.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Error::Absent(error),
            _ => Error::Connect(error),
        })?;
        match exchange(stream, method, path).await.map_err(Error::Exchange)? {
            (StatusCode::OK, body) => Ok(body),
            (status, _) => Err(Error::Status(status)),
        }
    };
    tokio::time::timeout(PATIENCE, attempt).await.unwrap_or(Err(Error::Silent))
}

async fn exchange(
    stream: UnixStream,
    method: Method,
    path: &str,
) -> Result<(StatusCode, String), Box<dyn std::error::Error + Send + Sync>> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // It ends when `sender` and the response are dropped.
    tokio::spawn(connection);
    let request = Request::builder().method(method).uri(path).header("host", "envoy");
    let (head, body) = sender.send_request(request.body(String::new())?).await?.into_parts();
    let body = Limited::new(body, LONGEST_ANSWER).collect().await?.to_bytes();
    Ok((head.status, String::from_utf8_lossy(&body).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_connections_of_clients_count() {
        let gauge = |(prefix, open)| format!("http.{prefix}.downstream_cx_active: {open}\n");
        let probes = NOT_CLIENTS.map(|prefix| gauge((prefix, 100))).concat();
        let clients = [("ingress_http", 3), ("ingress_https", 4), ("stats.example", 5)].map(gauge);
        assert_eq!(count_clients(&probes), Some(0));
        assert_eq!(count_clients(&(probes + &clients.concat())), Some(12));
    }

    #[test]
    fn an_answer_without_gauges_is_not_a_count_of_zero() {
        assert_eq!(count_clients(""), None);
        assert_eq!(count_clients("listener.admin.downstream_cx_active: 1\n"), None);
    }
}
