//! Connections and credentials, from the `kube` crate.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::{Request, Response, Uri};
use http_body_util::BodyExt;
use kube::client::AuthError;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use parking_lot::Mutex;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use super::Fault;
use crate::{Access, Error};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
/// Many requests fail together, and one renewal serves them all.
const BETWEEN_RENEWALS: Duration = Duration::from_secs(2);

/// The pieces of a response's body.
pub(crate) type Chunks = BoxStream<'static, Result<Bytes, Fault>>;

/// Carries requests to an API server.
pub(crate) trait Transport: Send + Sync {
    /// The server's address, for messages.
    fn server(&self) -> String;

    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Chunks>, Fault>>;

    /// Soon reads the credentials again, and abandons the idle connections.
    fn renew(&self);
}

pub(crate) struct KubeTransport {
    access: Access,
    server: Uri,
    client: Arc<Mutex<Client>>,
    renewing: Arc<tokio::sync::Mutex<()>>,
}

impl KubeTransport {
    /// Reads the configuration. Makes no request.
    pub(crate) async fn new(access: Access) -> Result<Self, Error> {
        let (server, client) = load(access.clone()).await?;
        Ok(Self { access, server, client: Arc::new(Mutex::new(client)), renewing: Arc::default() })
    }
}

impl Transport for KubeTransport {
    fn server(&self) -> String {
        // The authority may begin with a password.
        let authority = self.server.authority().map_or("", |authority| authority.as_str());
        authority.rsplit('@').next().unwrap_or_default().to_owned()
    }

    // The client logs an error of its own for every failed attempt, so it runs with no subscriber.
    fn send(&self, request: Request<Vec<u8>>) -> BoxFuture<'_, Result<Response<Chunks>, Fault>> {
        let client = self.client.lock().clone();
        let unreachable = |error| Fault::Unreachable(describe(&error));
        Box::pin(async move {
            let sending = client.send(request.map(Into::into)).with_subscriber(Dispatch::none());
            Ok(sending.await.map_err(unreachable)?.map(|body| {
                let mut chunks = body.into_data_stream();
                let quiet = stream::poll_fn(move |cx| {
                    tracing::dispatcher::with_default(&Dispatch::none(), || {
                        chunks.poll_next_unpin(cx)
                    })
                });
                quiet.map(move |chunk| chunk.map_err(unreachable)).boxed()
            }))
        })
    }

    fn renew(&self) {
        let Ok(turn) = self.renewing.clone().try_lock_owned() else { return };
        let (access, server) = (self.access.clone(), self.server.clone());
        let client = self.client.clone();
        tokio::spawn(async move {
            match load(access).await {
                Ok((named, renewed)) if named == server => *client.lock() = renewed,
                // Following a switch of context would mix the objects of two clusters.
                Ok(_) => tracing::debug!("the kubeconfig now names another server; ignoring it"),
                Err(error) => tracing::debug!("keeping the old credentials: {error}"),
            }
            tokio::time::sleep(BETWEEN_RENEWALS).await;
            drop(turn);
        });
    }
}

/// Runs on a thread of its own, since a credential plugin may block for long.
async fn load(access: Access) -> Result<(Uri, Client), Error> {
    let runtime = tokio::runtime::Handle::current();
    let from_file = move |path: PathBuf, context| {
        let config = runtime.block_on(read_kubeconfig(&path, context));
        let built = config.map_err(|error| describe_kubeconfig(&error)).and_then(build);
        built.map_err(|cause| Error::Kubeconfig { path, cause })
    };
    let loading = tokio::task::spawn_blocking(move || match access {
        Access::Kubeconfig(path) => from_file(path, None),
        Access::Context(path, name) => from_file(path, Some(name)),
        Access::InCluster => Config::incluster()
            .map_err(|error| error.to_string())
            .and_then(build)
            .map_err(|cause| Error::InCluster { cause }),
    });
    loading.await?
}

async fn read_kubeconfig(path: &Path, context: Option<String>) -> Result<Config, KubeconfigError> {
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await
}

pub(crate) fn build(mut config: Config) -> Result<(Uri, Client), String> {
    let server = config.cluster_url.clone();
    if !matches!(server.scheme_str(), Some("http" | "https")) {
        return Err("the server's address must begin with https:// or http://".into());
    }
    config.connect_timeout = Some(CONNECT_DEADLINE);
    // Its own retries wait far longer than ours may.
    config.default_retry = false;
    Ok((server, Client::try_from(config).map_err(|error| describe(&error))?))
}

pub(crate) fn describe_kubeconfig(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The parser's message quotes the file, tokens and all.
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(place) => format!("it cannot be parsed at line {}", place.line()),
            None => "it cannot be parsed".into(),
        },
        other => other.to_string(),
    }
}

/// The innermost cause: the outer ones only name layers of the client.
pub(crate) fn describe(error: &kube::Error) -> String {
    let mut cause: &(dyn std::error::Error + 'static) = error;
    loop {
        // These two quote a plugin's output, which may hold a token.
        match cause.downcast_ref() {
            Some(AuthError::AuthExecRun { out, .. }) => {
                return format!("the credential plugin failed with {}", out.status);
            }
            Some(AuthError::AuthExecParse(_)) => {
                return "the credential plugin's output cannot be parsed".into();
            }
            Some(other) => return other.to_string(),
            None => {}
        }
        match cause.source() {
            Some(inner) => cause = inner,
            None => return cause.to_string(),
        }
    }
}
