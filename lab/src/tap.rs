//! An HTTP proxy in front of the API server, which lists requests and holds chosen ones back.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use crate::connection::{Connection, Peer, Target};
use crate::{Cluster, Lab, User};

/// Chooses requests by a line such as `GET /api/v1/secrets?limit=500`.
type Filter = fn(&str) -> bool;

/// Passes requests on to the API server as [`User::Contour`].
pub struct Tap {
    kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

struct Shared {
    api_server: SocketAddr,
    requests: Mutex<Vec<String>>,
    held: watch::Sender<Filter>,
    cuts: Notify,
}

impl Lab {
    /// Starts a tap that holds nothing back.
    pub async fn tap(&self, cluster: &Cluster) -> Result<Tap> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let server = format!("http://{}", listener.local_addr()?);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "tap",
            "contexts": [{"name": "tap", "context": {"cluster": "tap", "user": "tap"}}],
            "users": [{"name": "tap", "user": {}}],
            "clusters": [{"name": "tap", "cluster": {"server": server}}],
        });
        let kubeconfig = self.fresh_path("kubeconfig");
        std::fs::write(&kubeconfig, config.to_string())?;
        let shared = Arc::new(Shared {
            api_server: cluster.address(),
            requests: Mutex::default(),
            held: watch::Sender::new(|_| false),
            cuts: Notify::new(),
        });
        let mut task = JoinSet::new();
        task.spawn(accept(listener, shared.clone()));
        Ok(Tap { kubeconfig, shared, _listener: task })
    }
}

impl Tap {
    /// The path of a kubeconfig that leads through it.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Keeps waiting the requests that `filter` chooses, and lets all others go on.
    pub fn hold(&self, filter: Filter) {
        self.shared.held.send_replace(filter);
    }

    /// Ends every connection, so that the watches under way must be asked for again.
    pub fn cut(&self) {
        self.shared.cuts.notify_waiters();
    }

    /// Lets every request go on.
    pub fn release(&self) {
        self.hold(|_| false);
    }

    /// How many of the requests so far, held or not, `filter` chooses.
    pub fn count(&self, filter: impl Fn(&str) -> bool) -> usize {
        self.shared.requests.lock().iter().filter(|line| filter(line)).count()
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(serve(stream, shared.clone()));
    }
}

async fn serve(stream: TcpStream, shared: Arc<Shared>) -> Result<()> {
    stream.set_nodelay(true)?;
    let service = service_fn(|request| forward(request, shared.clone()));
    let server = auto::Builder::new(TokioExecutor::new());
    let serving = server.serve_connection(TokioIo::new(stream), service);
    tokio::select! {
        ended = serving => ended.map_err(anyhow::Error::from_boxed),
        () = shared.cuts.notified() => Ok(()),
    }
}

/// An error closes the client's connection, as a server that is down would.
async fn forward(request: Request<Incoming>, shared: Arc<Shared>) -> Result<Response<Incoming>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let line = format!("{} {}", head.method, head.uri);
    shared.requests.lock().push(line.clone());
    shared.held.subscribe().wait_for(|held| !held(&line)).await?;
    head.headers.insert("authorization", format!("Bearer {}", User::Contour.name()).parse()?);
    let server_name = Some("localhost".into());
    let (peer, tls) = (Peer::Tcp(shared.api_server), Default::default());
    let target = Target { peer, server_name, tls, http2: false, source: None };
    Connection::open(&target).await?.start(Request::from_parts(head, Full::new(body))).await
}
