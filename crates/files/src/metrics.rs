//! The file source's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Default)]
pub struct Metrics {
    pub broken: Gauge,
    pub errors: Counter,
    pub reads: Counter,
    pub documents: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { broken, errors, reads, documents } = metrics.clone();
        registry.register("isoline_files_broken", "Files and folders that are broken now", broken);
        registry.register("isoline_files_errors", "Times a file or folder broke", errors);
        registry.register("isoline_files_reads", "Times a file was read", reads);
        registry.register("isoline_files_documents", "Documents that were parsed", documents);
        metrics
    }
}
