//! The two sources of objects, behind one face.

use std::sync::Arc;

use isoline_api::Sink;
use isoline_base::Key;
use isoline_config::Config;
use isoline_files::FileSource;
use isoline_kube::{Cluster, Handle};
use isoline_model::Report;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Error;
use crate::pipeline::FleetNews;

pub enum Source {
    Files(FileSource),
    Cluster(Handle),
}

impl Source {
    /// Starts feeding `sink`. Whatever must finish before the process exits goes into `tasks`.
    pub async fn start(
        config: &Config,
        sink: Arc<dyn Sink>,
        registry: &mut Registry,
        tasks: &mut JoinSet<Result<(), Error>>,
        shutdown: &CancellationToken,
    ) -> Result<Self, Error> {
        if !config.from.is_empty() {
            let (sender, started) = oneshot::channel();
            let on_start = |outcome| drop(sender.send(outcome));
            let files = FileSource::start(&config.from, sink, registry, on_start)?;
            let shutdown = shutdown.clone();
            tasks.spawn(async move {
                if let Some(Ok(Err(error))) = shutdown.run_until_cancelled(started).await {
                    return Err(error.into());
                }
                shutdown.cancelled().await;
                Ok(())
            });
            return Ok(Self::Files(files));
        }
        let mut cluster = Cluster::connect(config.cluster.clone(), registry).await?;
        if config.compile.globals.disable_extension_services {
            cluster = cluster.without_extension_services();
        }
        let handle = cluster.handle();
        let running = cluster.run(sink, shutdown.clone());
        tasks.spawn(async { Ok(running.await?) });
        Ok(Self::Cluster(handle))
    }

    pub fn cluster(&self) -> Option<Handle> {
        match self {
            Self::Files(_) => None,
            Self::Cluster(cluster) => Some(cluster.clone()),
        }
    }

    /// Always 0 for a cluster.
    pub fn broken_files(&self) -> Gauge {
        match self {
            Self::Files(files) => files.broken(),
            Self::Cluster(_) => Gauge::default(),
        }
    }

    pub fn fetch(&self, secrets: Vec<Key>) {
        match self {
            _ if secrets.is_empty() => {}
            Self::Files(files) => files.fetch(secrets),
            Self::Cluster(cluster) => cluster.fetch(secrets),
        }
    }

    pub fn provision(&self, news: Vec<FleetNews>) {
        match self {
            Self::Cluster(cluster) => cluster.provision(news),
            Self::Files(_) => {
                for fleet in news.into_iter().filter_map(|(_, fleet)| fleet) {
                    tracing::warn!(
                        gateway = %fleet.gateway,
                        "with --from, no Envoys are provisioned; name the Gateway in \
                         gateway.gatewayRef to serve it"
                    );
                }
            }
        }
    }

    /// Files have no status; their faults are in the log.
    pub fn report(&self, reports: Vec<Report>) {
        if let Self::Cluster(cluster) = self {
            cluster.report(reports);
        }
    }
}
