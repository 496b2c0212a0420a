//! `isoline envoy shutdown-manager`.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Error, READY_FILE, remove_stale};

/// Between looks for the ready file, and after an accept that failed.
const PAUSE: Duration = Duration::from_millis(100);
/// The most that the last answers may hold up the exit.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The port for /shutdown and /healthz, on every address.
    #[arg(long, value_name = "PORT", default_value_t = 8090)]
    serve_port: u16,
    /// The file that `envoy shutdown` writes.
    #[arg(long, value_name = "PATH", default_value = READY_FILE)]
    ready_file: PathBuf,
}

pub async fn run(args: Args, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let Args { serve_port: port, ready_file } = args;
    let listener = listen(port).await.map_err(|error| Error::Listen(port, error))?;
    remove_stale(&ready_file);
    tracing::info!(port, "serving /shutdown");

    let stopping = CancellationToken::new();
    let mut connections = JoinSet::new();
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(serve(stream, ready_file.clone(), stopping.clone()));
                }
                Err(_) => sleep(PAUSE).await,
            },
        }
    }
    // SIGTERM comes as soon as `shutdown` has exited, often before /shutdown has seen its file.
    // Leaving without an answer would be reported as a failure of Envoy's hook.
    stopping.cancel();
    _ = timeout(LAST_ANSWERS, connections.join_all()).await;
    Ok(())
}

/// The kubelet dials the pod's address, which may be of either family.
async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await
        }
        both_families => both_families,
    }
}

async fn serve(stream: TcpStream, ready_file: PathBuf, stopping: CancellationToken) {
    let (ready_file, stopping) = (&ready_file, &stopping);
    let answer = service_fn(|request: Request<Incoming>| async move {
        let status = match request.uri().path() {
            "/healthz" => StatusCode::OK,
            "/shutdown" => drained(ready_file, stopping).await,
            _ => StatusCode::NOT_FOUND,
        };
        let mut response = Response::new(status.canonical_reason().unwrap_or_default().to_owned());
        *response.status_mut() = status;
        Ok::<_, Infallible>(response)
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).keep_alive(false);
    _ = server.serve_connection(TokioIo::new(stream), answer).await;
}

async fn drained(ready_file: &Path, stopping: &CancellationToken) -> StatusCode {
    tracing::info!(file = %ready_file.display(), "waiting for the ready file");
    loop {
        let last_look = stopping.is_cancelled();
        if ready_file.exists() {
            tracing::info!("Envoy may stop");
            return StatusCode::OK;
        } else if last_look {
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        _ = timeout(PAUSE, stopping.cancelled()).await;
    }
}
