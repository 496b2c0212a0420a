//! Stands between one replica and the API server, to time its watch events and slow its writes.
//!
//! It speaks TLS on both sides, so the replica does the same work as it would without it.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::StreamExt;
use http::{Method, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper_util::rt::TokioIo;
use isoline_lab::{Certificate, Cluster, User, Value};
use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, TlsConnector};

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
    /// While true, EndpointSlice events wait here.
    holding: watch::Sender<bool>,
    event_passed: Mutex<Option<Instant>>,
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
            holding: watch::Sender::new(false),
            event_passed: Mutex::new(None),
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

    /// Keeps EndpointSlice events from the replica, or lets them through again.
    pub fn hold_events(&self, hold: bool) {
        self.shared.holding.send_replace(hold);
    }

    /// When the first bytes of an EndpointSlice event went to the replica, since the last call.
    pub fn take_event_time(&self) -> Option<Instant> {
        self.shared.event_passed.lock().take()
    }

    /// The status writes that the API server has accepted.
    pub fn statuses_written(&self) -> u64 {
        self.shared.statuses_written.load(Relaxed)
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, replica: TcpStream) -> Result<()> {
        let server = TcpStream::connect(self.server).await?;
        replica.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let replica = TokioIo::new(self.acceptor.accept(replica).await?);
        let server = TokioIo::new(self.connector.connect(self.server.ip().into(), server).await?);
        let (sender, upstream) = hyper::client::conn::http1::handshake(server).await?;
        let sender = tokio::sync::Mutex::new(sender);
        let service = hyper::service::service_fn(|request| self.clone().forward(request, &sender));
        let downstream =
            hyper::server::conn::http1::Builder::new().serve_connection(replica, service);
        // The replica's side may still have a response to finish when the server's side ends.
        let mut driver = JoinSet::new();
        driver.spawn(upstream);
        Ok(downstream.await?)
    }

    async fn forward(
        self: Arc<Self>,
        request: Request<Incoming>,
        sender: &tokio::sync::Mutex<SendRequest<Incoming>>,
    ) -> Result<Response<UnsyncBoxBody<Bytes, hyper::Error>>> {
        let uri = request.uri();
        let writes_status = request.method() != Method::GET && uri.path().ends_with("/status");
        let watches_slices = uri.path().ends_with("/endpointslices")
            && uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        if writes_status && !self.status_interval.is_zero() {
            tokio::time::sleep_until(self.next_status_turn().into()).await;
        }
        let mut sender = sender.lock().await;
        sender.ready().await?;
        let response = sender.send_request(request).await.context("the API server hung up")?;
        if writes_status && response.status().is_success() {
            self.statuses_written.fetch_add(1, Relaxed);
        }
        Ok(response.map(|body| if watches_slices { self.timed(body) } else { body.boxed_unsync() }))
    }

    fn next_status_turn(&self) -> Instant {
        let mut turn = self.last_status_turn.lock();
        *turn = Instant::now().max(*turn + self.status_interval);
        *turn
    }

    fn timed(self: Arc<Self>, events: Incoming) -> UnsyncBoxBody<Bytes, hyper::Error> {
        let frames = BodyStream::new(events).then(move |frame| {
            let shared = self.clone();
            async move {
                // This cannot fail, since `shared` owns the sender.
                let _ = shared.holding.subscribe().wait_for(|holding| !holding).await;
                shared.event_passed.lock().get_or_insert_with(Instant::now);
                frame
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }
}

/// Makes a kubeconfig trust `identity`, and returns the authority that it trusted before.
fn swap_authority(kubeconfig: &Path, identity: &Certificate) -> Result<CertificateDer<'static>> {
    let mut config: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
    let setting = config.pointer_mut("/clusters/0/cluster/certificate-authority");
    let setting = setting.context("the kubeconfig names no certificate authority")?;
    let before = CertificateDer::from_pem_file(setting.as_str().unwrap_or_default())?;
    let path = kubeconfig.with_extension("crt");
    fs::write(&path, &identity.cert_pem)?;
    *setting = path.to_string_lossy().into();
    fs::write(kubeconfig, config.to_string())?;
    Ok(before)
}

fn acceptor(identity: Certificate) -> Result<TlsAcceptor> {
    let key = PrivateKeyDer::from_pem_slice(identity.key_pem.as_bytes())?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![identity.der.into()], key)?;
    Ok(Arc::new(config).into())
}

fn connector(authority: CertificateDer<'_>) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add(authority)?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
