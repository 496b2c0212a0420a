//! The kubelet's one endpoint, through which the API server answers `pods/log`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http::{StatusCode, Uri};
use http_body_util::Full;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::network::NODE_ADDRESS;
use crate::Certificate;

pub(super) const PORT: u16 = 10250;

/// By `namespace/pod/container`.
#[derive(Clone, Default)]
pub(super) struct Logs(Arc<Mutex<HashMap<String, Arc<Log>>>>);

/// The output of all of a container's runs.
pub(super) struct Log {
    path: PathBuf,
    /// Lengths that the file had, each with the first time at which it was seen so.
    marks: Mutex<Vec<(Timestamp, u64)>>,
}

impl Log {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Dates what has been written so far. `sinceTime` is as exact as this is frequent.
    pub fn mark(&self) {
        let length = fs::metadata(&self.path).map_or(0, |file| file.len());
        let mut marks = self.marks.lock();
        if marks.last().is_none_or(|(_, known)| *known < length) {
            marks.push((Timestamp::now(), length));
        }
    }

    fn since(&self, time: Timestamp) -> Result<Bytes> {
        let older = self.marks.lock().iter().rfind(|(seen, _)| *seen < time).map_or(0, |it| it.1);
        Ok(Bytes::from(fs::read(&self.path)?).slice(usize::try_from(older)?..))
    }
}

impl Logs {
    pub fn add(&self, container: String, path: PathBuf) -> Arc<Log> {
        let log = Arc::new(Log { path, marks: Mutex::default() });
        self.0.lock().insert(container, log.clone());
        log
    }

    fn read(&self, uri: &Uri) -> Result<Bytes> {
        let container =
            uri.path().strip_prefix("/containerLogs/").context("only logs are served")?;
        let log = self.0.lock().get(container).cloned().context("no such container")?;
        let mut since = Timestamp::MIN;
        for option in uri.query().unwrap_or_default().split_terminator('&') {
            match option.strip_prefix("sinceTime=") {
                Some(time) => since = time.replace("%3A", ":").replace("%2B", "+").parse()?,
                None => bail!("the lab does not have the log option {option}"),
            }
        }
        log.since(since)
    }
}

/// Binds the port, and returns the task that serves it.
pub(super) async fn serve(logs: Logs) -> Result<impl Future<Output = ()>> {
    let listener = TcpListener::bind((NODE_ADDRESS, PORT)).await?;
    let tls = Certificate::self_signed(&[super::NAME])?.server_config(None)?;
    let tls = TlsAcceptor::from(Arc::new(tls));
    Ok(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            connections.spawn(answer(stream, tls.clone(), logs.clone()));
        }
    })
}

async fn answer(stream: TcpStream, tls: TlsAcceptor, logs: Logs) {
    let Ok(stream) = tls.accept(stream).await else { return };
    let service = service_fn(|request: http::Request<_>| {
        let (status, body) = match logs.read(request.uri()) {
            Ok(log) => (StatusCode::OK, log),
            Err(error) => (StatusCode::BAD_REQUEST, format!("{error:#}").into()),
        };
        let mut response = http::Response::new(Full::new(body));
        *response.status_mut() = status;
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let server = auto::Builder::new(TokioExecutor::new());
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}
