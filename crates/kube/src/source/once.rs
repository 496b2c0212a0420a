//! Reads a cluster once, for commands that look and leave. Every request is a GET, and none is
//! retried for long: somebody is waiting for the answer.

use std::sync::Arc;

use isoline_base::{Key, Kind};
use prometheus_client::registry::Registry;

use super::absence::is_discovered;
use super::gateway::need_of;
use super::list::{Filter, Selection};
use super::{Reader, Scope};
use crate::api::{Api, Fault, KubeTransport, Resource, Transport};
use crate::metrics::Metrics;
use crate::{Error, Options};

/// How often a request is made, if its failure is one that passes.
const ATTEMPTS: usize = 3;

/// A cluster that is only read.
pub struct Visit {
    api: Api,
    server: String,
    scope: Scope,
}

/// How a list ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listed {
    /// Every object has been passed on.
    All,
    /// The cluster has no CRD for the kind.
    NotInstalled,
    /// The kind may not be listed, and `isoline serve` would do without it.
    Denied,
}

/// Why a cluster could not be read.
#[derive(Debug, thiserror::Error)]
pub enum VisitError {
    /// There are no usable credentials.
    #[error(transparent)]
    Access(#[from] Error),
    /// The API server does not answer.
    #[error("cannot reach the API server at {server}: {cause}")]
    Unreachable {
        /// Its URL.
        server: String,
        /// What happened.
        cause: String,
    },
    /// It refused or failed a request.
    #[error("cannot read {resource}: {cause}")]
    Request {
        /// What was asked for.
        resource: String,
        /// What it answered.
        cause: String,
    },
}

struct Each<F>(F);

impl<F: FnMut(&[u8]) + Send> Reader for Each<F> {
    fn begin_list(&mut self) {}

    fn listed(&mut self, json: &[u8]) {
        (self.0)(json);
    }
}

impl Visit {
    /// Reads the credentials. Of `options`, only the access and the namespaces count.
    pub async fn begin(options: &Options) -> Result<Self, VisitError> {
        let transport = Arc::new(KubeTransport::new(options.access.clone()).await?);
        let server = transport.server();
        let api = Api::new(transport, Metrics::register(&mut Registry::default()));
        Ok(Self { api, server, scope: Scope::new(&options.watch_namespaces) })
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// Passes on the JSON of each object of `kind`. A list that starts over repeats some.
    pub async fn list(
        &self,
        kind: Kind,
        each: impl FnMut(&[u8]) + Send,
    ) -> Result<Listed, VisitError> {
        let mut reader = Each(each);
        let whole = kind.is_cluster_scoped().then(|| Scope::new(&[]));
        let parts: Vec<_> = whole.as_ref().unwrap_or(&self.scope).parts().collect();
        let mut listed = Listed::All;
        for namespace in parts {
            let resource = Resource::of(kind, namespace);
            let is_optional = kind == Kind::GatewayClass || need_of(kind).is_optional();
            match self.list_best_version(&resource, &mut reader).await {
                Ok(()) => {}
                Err(Fault::NotServed) if resource.is_custom() => return Ok(Listed::NotInstalled),
                // A refusal hides whether there is anything to refuse.
                Err(Fault::Forbidden(_))
                    if is_discovered(&self.api, &resource.versions()).await == Ok(false) =>
                {
                    return Ok(Listed::NotInstalled);
                }
                Err(Fault::Forbidden(_)) if is_optional => listed = Listed::Denied,
                Err(fault) => return Err(self.failure(&resource, &fault)),
            }
        }
        Ok(listed)
    }

    /// The JSON of one Secret, if it exists.
    pub async fn secret(&self, key: &Key) -> Result<Option<Vec<u8>>, VisitError> {
        let resource = Resource::of(Kind::Secret, Some(key.namespace.clone()));
        match self.api.get(&resource.object(&key.name)).await {
            Ok(json) => Ok(Some(json)),
            Err(Fault::NoObject) => Ok(None),
            Err(fault) => Err(self.failure(&resource, &fault)),
        }
    }

    async fn list_best_version(
        &self,
        resource: &Resource,
        reader: &mut impl Reader,
    ) -> Result<(), Fault> {
        for resource in resource.versions() {
            let selection = Selection { resource, filter: Filter::None };
            for attempt in 1.. {
                match selection.list(&self.api, reader).await {
                    Ok(_) => return Ok(()),
                    Err(Fault::NotServed) => break,
                    Err(Fault::Expired | Fault::Interrupted) if attempt < ATTEMPTS => {}
                    Err(fault @ Fault::Throttled { .. }) if attempt < ATTEMPTS => {
                        tokio::time::sleep(crate::backoff::Backoff::default().after(&fault)).await;
                    }
                    Err(fault) => return Err(fault),
                }
            }
        }
        Err(Fault::NotServed)
    }

    fn failure(&self, resource: &Resource, fault: &Fault) -> VisitError {
        let cause = fault.to_string();
        match fault {
            Fault::Unreachable(_) | Fault::Silent => {
                VisitError::Unreachable { server: self.server.clone(), cause }
            }
            _ => VisitError::Request { resource: resource.to_string(), cause },
        }
    }
}
