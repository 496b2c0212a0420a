//! Stands between one replica and the API server, to time and hold its watch events, make it
//! list again, and slow its writes.
//!
//! It speaks TLS on both sides, so the replica does the same work as it would without it.

mod events;
mod lists;
mod tls;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper_util::rt::TokioIo;
use isoline_lab::{Certificate, Cluster, User};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub use events::{Events, Gate};
pub use lists::Lists;
use tls::{acceptor, connector, swap_authority};

type Body = UnsyncBoxBody<Bytes, hyper::Error>;

pub struct ApiRelay {
    /// Leads through the relay, with Contour's permissions.
    pub kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

struct Shared {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    server: SocketAddr,
    events: Arc<Events>,
    lists: Arc<Lists>,
    /// The least time between two status writes.
    status_interval: Duration,
    last_status_turn: Mutex<Instant>,
    statuses_written: AtomicU64,
}

impl ApiRelay {
    /// Starts a relay that lets one status write through in each `status_interval`.
    pub async fn start(cluster: &Cluster, status_interval: Duration) -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let kubeconfig = cluster.kubeconfig_via(User::Contour, socket.local_addr()?)?;
        let identity = Certificate::self_signed(&["127.0.0.1"])?;
        let authority = swap_authority(&kubeconfig, &identity)?;
        let shared = Arc::new(Shared {
            acceptor: acceptor(identity)?,
            connector: connector(authority)?,
            server: cluster.address(),
            events: Arc::default(),
            lists: Arc::default(),
            status_interval,
            last_status_turn: Mutex::new(Instant::now()),
            statuses_written: AtomicU64::new(0),
        });
        let (mut listener, served) = (JoinSet::new(), shared.clone());
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((replica, _)) = socket.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(served.clone().serve(replica));
            }
        });
        Ok(Self { kubeconfig, shared, _listener: listener })
    }

    pub fn events(&self) -> &Events {
        &self.shared.events
    }

    pub fn lists(&self) -> &Lists {
        &self.shared.lists
    }

    /// The status writes that the API server has accepted.
    pub fn statuses_written(&self) -> u64 {
        self.shared.statuses_written.load(Relaxed)
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, replica: TcpStream) -> Result<()> {
        replica.set_nodelay(true)?;
        let replica = TokioIo::new(self.acceptor.accept(replica).await?);
        let sender = tokio::sync::Mutex::new(self.dial().await?);
        let service = hyper::service::service_fn(|request| self.clone().forward(request, &sender));
        let downstream =
            hyper::server::conn::http1::Builder::new().serve_connection(replica, service);
        Ok(downstream.await?)
    }

    async fn dial(&self) -> Result<SendRequest<Incoming>> {
        let server = TcpStream::connect(self.server).await?;
        server.set_nodelay(true)?;
        let server = TokioIo::new(self.connector.connect(self.server.ip().into(), server).await?);
        let (sender, connection) = hyper::client::conn::http1::handshake(server).await?;
        // It ends when the sender and the last response are dropped.
        tokio::spawn(connection);
        Ok(sender)
    }

    async fn forward(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        sender: &tokio::sync::Mutex<SendRequest<Incoming>>,
    ) -> Result<Response<Body>> {
        let uri = request.uri().clone();
        let writes_status = request.method() != Method::GET && uri.path().ends_with("/status");
        let watches = lists::is_watch(&uri);
        let watches_slices = watches && uri.path().ends_with("/endpointslices");
        let reads_collection = self.lists.inspect(request.uri_mut())?;
        if writes_status && !self.status_interval.is_zero() {
            tokio::time::sleep_until(self.next_status_turn().into()).await;
        }
        let mut sender = sender.lock().await;
        // A watch that the relay ended took its connection with it.
        if sender.ready().await.is_err() {
            *sender = self.dial().await?;
        }
        let response = sender.send_request(request).await.context("the API server hung up")?;
        if matches!(response.status(), StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) {
            self.lists.forget(uri.path());
        }
        if writes_status && response.status().is_success() {
            self.statuses_written.fetch_add(1, Relaxed);
        }
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|t| t.as_bytes().starts_with(b"application/json"));
        let gated = watches_slices && response.status().is_success();
        Ok(response.map(|body| {
            if !reads_collection {
                return body.boxed_unsync();
            }
            let body = self.lists.clone().follow(body, watches);
            if gated { self.events.clone().pass(body, is_json) } else { body }
        }))
    }

    fn next_status_turn(&self) -> Instant {
        let mut turn = self.last_status_turn.lock();
        *turn = Instant::now().max(*turn + self.status_interval);
        *turn
    }
}
