//! Finds pods and reaches their ports, with a person's own credentials.

use std::path::PathBuf;

use futures_util::future::{BoxFuture, FutureExt};
use isoline_base::{Key, Str};
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::io::DuplexStream;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;

use crate::api::{Resource, build, describe, describe_kubeconfig, escape};

/// A cluster's pods. Clones share their connections. No call has a deadline of its own.
#[derive(Clone)]
pub struct Pods(Client);

/// A connection to one port of a pod, which may listen on loopback alone.
pub struct Tunnel {
    /// The bytes, both ways.
    pub stream: DuplexStream,
    /// Why the kubelet ended it, if it says. Ready only once the tunnel has ended.
    pub failure: BoxFuture<'static, Option<String>>,
}

/// Why pods were not read or reached. Never quotes a credential.
#[derive(Debug, thiserror::Error)]
pub enum PodError {
    /// There are no usable credentials.
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    /// A permission is missing.
    #[error("you lack the permission to {0}")]
    Forbidden(String),
    /// The API server knows no such pod.
    #[error("there is no pod {0}")]
    Absent(Key),
    /// The API server answered with another error.
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    /// The API server gave no usable answer.
    #[error("cannot talk to the API server: {0}")]
    Unreachable(String),
}

impl Pods {
    /// Reads `kubeconfig`, or else all of `$KUBECONFIG` or `~/.kube/config`. Makes no request.
    pub async fn connect(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
    ) -> Result<Self, PodError> {
        let runtime = tokio::runtime::Handle::current();
        // A credential plugin may block for long.
        let loading = tokio::task::spawn_blocking(move || {
            let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
            let config = kubeconfig
                .map_or_else(Kubeconfig::read, Kubeconfig::read_from)
                .and_then(|file| runtime.block_on(Config::from_custom_kubeconfig(file, &options)));
            config.map_err(|error| describe_kubeconfig(&error)).and_then(build)
        });
        let loaded = loading.await.unwrap_or_else(|error| Err(error.to_string()));
        loaded.map(|(_, client)| Self(client)).map_err(PodError::Kubeconfig)
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> Str {
        self.0.default_namespace().into()
    }

    /// Those that a label selector chooses, in one namespace or in all.
    pub async fn list(
        &self,
        namespace: Option<Str>,
        selector: &str,
    ) -> Result<Vec<Value>, PodError> {
        let pods = Resource::new("v1", "pods", namespace);
        let path = format!("{}?labelSelector={}", pods.collection(), escape(selector));
        let mut list = self.read(&path, format!("list {pods}"), None).await?;
        match list.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => Ok(items),
            _ => Err(PodError::Unreachable("it sent no list of pods".into())),
        }
    }

    /// One pod.
    pub async fn get(&self, pod: &Key) -> Result<Value, PodError> {
        let pods = Resource::new("v1", "pods", Some(pod.namespace.clone()));
        self.read(&pods.object(&pod.name), format!("get {pods}"), Some(pod)).await
    }

    /// Connects to a port inside `pod`, as `kubectl port-forward` does.
    pub async fn forward(&self, pod: &Key, port: u16) -> Result<Tunnel, PodError> {
        let api = kube::Api::<Pod>::namespaced(self.0.clone(), &pod.namespace);
        let opened = api.portforward(&pod.name, &[port]).with_subscriber(Dispatch::none()).await;
        // A WebSocket opens with GET, and newer API servers ask for both verbs.
        let permission = format!("get and create pods/portforward in namespace {}", pod.namespace);
        let mut forwarder = opened.map_err(|error| classify(error, permission, Some(pod)))?;
        let parts = forwarder.take_stream(port).zip(forwarder.take_error(port));
        let (stream, failure) =
            parts.ok_or_else(|| PodError::Unreachable("it forwarded no port".into()))?;
        Ok(Tunnel { stream, failure: failure.boxed() })
    }

    async fn read(
        &self,
        path: &str,
        permission: String,
        pod: Option<&Key>,
    ) -> Result<Value, PodError> {
        let request = http::Request::get(path).body(Vec::new());
        let request = request.map_err(|error| PodError::Unreachable(error.to_string()))?;
        let text = self.0.request_text(request).with_subscriber(Dispatch::none()).await;
        let text = text.map_err(|error| classify(error, permission, pod))?;
        text.parse().map_err(|_| PodError::Unreachable("its answer is not JSON".into()))
    }
}

fn classify(error: kube::Error, permission: String, pod: Option<&Key>) -> PodError {
    let kube::Error::Api(status) = error else { return PodError::Unreachable(describe(&error)) };
    match (status.code, pod) {
        (403, _) => PodError::Forbidden(permission),
        (404, Some(pod)) if status.reason == "NotFound" => PodError::Absent(pod.clone()),
        (code, _) => PodError::Refused(code, status.message.trim().into()),
    }
}
