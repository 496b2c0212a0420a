//! `/metrics`, in the classic text format, which is the one that Contour serves.

use std::fmt;
use std::sync::Arc;

use isoline_config::Config;
use isoline_kube::Handle;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::registry::Registry;

use crate::pipeline::ContourMetrics;

pub struct MetricsPage {
    registry: Registry,
    contour: Arc<ContourMetrics>,
    cluster: Option<Handle>,
    per_host: bool,
}

impl MetricsPage {
    /// Also has `cluster` time its status writes for the page.
    pub fn new(
        registry: Registry,
        contour: Arc<ContourMetrics>,
        cluster: Option<Handle>,
        config: &Config,
    ) -> Self {
        if let Some(cluster) = &cluster {
            let contour = contour.clone();
            cluster.on_status_write(move |kind, failed, took| {
                contour.time_status_write(kind, failed, took);
            });
        }
        Self { registry, contour, cluster, per_host: config.metrics.per_host }
    }

    pub(super) fn render(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        prometheus_text::encode(&mut page, &self.registry)?;
        self.contour.write_durations(&mut page)?;
        // Dashboards sum these over all replicas, since in Contour only the leader has them.
        if self.cluster.as_ref().is_none_or(Handle::is_leading) {
            self.contour.write_proxies(&mut page, self.per_host)?;
        }
        Ok(page)
    }
}
