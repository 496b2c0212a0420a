//! Requests to the API server, each with a deadline and a typed failure.

mod complaints;
mod fault;
mod resource;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use hashbrown::HashMap;
use http::{Method, Request, header};
use isoline_base::{Kind, Str};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use self::complaints::Complaints;
pub(crate) use self::fault::Fault;
pub(crate) use self::resource::{Resource, escape};
pub(crate) use self::transport::{
    Chunks, KubeTransport, Transport, build, describe, describe_kubeconfig,
};
use crate::metrics::Metrics;

/// The target under which each request is logged, at the level `TRACE`.
pub const REQUEST_LOG: &str = "isoline_kube::requests";
const JSON: &str = "application/json";
/// For a request about one object.
const SHORT_DEADLINE: Duration = Duration::from_secs(15);
/// Several times what etcd stores in one value, so that only a broken peer reaches it.
pub(crate) const LARGEST_OBJECT: usize = 32 << 20;
/// The API server also names our entries in `managedFields` after this.
const USER_AGENT: &str = concat!("isoline/", env!("CARGO_PKG_VERSION"));

/// The API server. Clones share connections and what has been logged.
#[derive(Clone)]
pub(crate) struct Api {
    transport: Arc<dyn Transport>,
    complaints: Arc<Complaints>,
    /// By plural name, the version in which each resource was last listed.
    served: Arc<Mutex<HashMap<&'static str, &'static str>>>,
    pub(crate) metrics: Metrics,
}

/// The body of a successful response, still arriving.
pub(crate) struct Body(Chunks);

impl Body {
    /// The next piece, or `None` after a clean end.
    pub(crate) async fn next(&mut self, deadline: Instant) -> Result<Option<Bytes>, Fault> {
        timeout_at(deadline, self.0.next()).await.map_err(|_| Fault::Silent)?.transpose()
    }

    async fn collect(mut self, deadline: Instant) -> Result<Vec<u8>, Fault> {
        let mut whole = Vec::new();
        while let Some(chunk) = self.next(deadline).await? {
            if whole.len() + chunk.len() > LARGEST_OBJECT {
                return Err(Fault::Garbled("an oversized response"));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole)
    }
}

impl Api {
    pub(crate) fn new(transport: Arc<dyn Transport>, metrics: Metrics) -> Self {
        let complaints = Arc::new(Complaints::new(transport.server()));
        Self { transport, complaints, served: Arc::default(), metrics }
    }

    /// Where the objects of `kind` in `namespace` are, in the version that the cluster serves.
    pub(crate) fn served(&self, kind: Kind, namespace: Str) -> Resource {
        let best = Resource::of(kind, Some(namespace));
        best.at(self.served.lock().get(best.plural).unwrap_or(&best.group_version))
    }

    pub(crate) fn note_served(&self, resource: &Resource) {
        self.served.lock().insert(resource.plural, resource.group_version);
    }

    /// Starts a GET whose body is read piece by piece.
    pub(crate) async fn open(
        &self,
        path: &str,
        accept: &str,
        deadline: Instant,
    ) -> Result<Body, Fault> {
        self.send(Method::GET, path, accept, Vec::new(), deadline).await
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Vec<u8>, Fault> {
        self.exchange(Method::GET, path, Vec::new()).await
    }

    /// Sends `body`, and reads the whole answer.
    pub(crate) async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<Vec<u8>, Fault> {
        let deadline = Instant::now() + SHORT_DEADLINE;
        self.send(method, path, JSON, body, deadline).await?.collect(deadline).await
    }

    /// Counts a failure to `verb` `resource`, and logs it unless its cause is already in the log.
    pub(crate) fn complain(&self, verb: &'static str, resource: &Resource, fault: &Fault) {
        self.metrics.count_fault(fault.label());
        self.complaints.raise(verb, resource, fault);
        // After silence the idle connections are probably dead too, and each would cost a deadline.
        if matches!(fault, Fault::Unauthorized | Fault::Silent) {
            self.transport.renew();
        }
    }

    /// Whether the log has yet to say that `resource` cannot be had, in any namespace.
    pub(crate) fn is_newly_lacking(&self, resource: &Resource) -> bool {
        self.complaints.is_newly_lacking(resource)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        accept: &str,
        body: Vec<u8>,
        deadline: Instant,
    ) -> Result<Body, Fault> {
        let request = Request::builder()
            .method(&method)
            .uri(path)
            .header(header::ACCEPT, accept)
            .header(header::CONTENT_TYPE, JSON)
            .header(header::USER_AGENT, USER_AGENT)
            .body(body)
            .map_err(|error| Fault::Unreachable(error.to_string()))?;
        let response = timeout_at(deadline, self.transport.send(request)).await;
        let (head, chunks) = response.map_err(|_| Fault::Silent)??.into_parts();
        tracing::trace!(target: REQUEST_LOG, %method, path, status = head.status.as_u16(), "API request");
        if head.status.is_success() {
            self.complaints.withdraw_old();
            return Ok(Body(chunks));
        }
        let explanation = Body(chunks).collect(deadline).await.unwrap_or_default();
        Err(Fault::from_response(&head, &explanation))
    }
}
