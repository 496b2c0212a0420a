//! The kubelet's port, through which the API server answers `pods/log` and `pods/portforward`.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::forward::Forwarder;
use super::logs::Logs;
use super::network::NODE_ADDRESS;
use crate::Certificate;

pub(super) const PORT: u16 = 10250;

/// Binds the port, and returns the task that serves it.
pub(super) async fn serve(logs: Logs, forwarder: Forwarder) -> Result<impl Future<Output = ()>> {
    let listener = TcpListener::bind((NODE_ADDRESS, PORT)).await?;
    let tls = Certificate::self_signed(&[super::NAME])?.server_config(None)?;
    let tls = TlsAcceptor::from(Arc::new(tls));
    Ok(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            connections.spawn(answer(stream, tls.clone(), logs.clone(), forwarder.clone()));
        }
    })
}

async fn answer(stream: TcpStream, tls: TlsAcceptor, logs: Logs, forwarder: Forwarder) {
    let Ok(stream) = tls.accept(stream).await else { return };
    let service = service_fn(|request: Request<Incoming>| {
        let outcome = match request.uri().path().starts_with(Forwarder::PATH) {
            true => forwarder.open(request),
            false => logs.read(request.uri()).map(Response::new),
        };
        let response = outcome.unwrap_or_else(|error| {
            let mut refusal = Response::new(format!("{error:#}").into());
            *refusal.status_mut() = StatusCode::BAD_REQUEST;
            refusal
        });
        std::future::ready(Ok::<_, Infallible>(response.map(Full::new)))
    });
    let server = auto::Builder::new(TokioExecutor::new());
    let _ = server.serve_connection_with_upgrades(TokioIo::new(stream), service).await;
}
