//! The metrics that dashboards know from Contour, under its names, types and labels.

mod census;
mod summary;

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::{Duration, Instant, SystemTime};

use isoline_api::Event;
use isoline_base::Kind;
use isoline_model::Report;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use self::census::Census;
use self::summary::Summary;

const QUANTILES: &[f64] = &[0.0, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1.0];
const FEW_QUANTILES: &[f64] = &[0.5, 0.9, 0.99];

/// Contour's metrics. What a registry cannot hold, or not cheaply, is written as text.
#[derive(Default)]
pub struct ContourMetrics {
    held: Family<[(&'static str, &'static str); 1], Gauge>,
    builds: Counter,
    last_build: Gauge,
    census: Census,
    durations: Mutex<Durations>,
}

#[derive(Default)]
struct Durations {
    compile: Summary,
    publish: Summary,
    /// By kind, and by whether the write failed.
    status: BTreeMap<(Kind, bool), Summary>,
}

impl ContourMetrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { held, builds, last_build, .. } = &metrics;
        let build = [("branch", ""), ("revision", ""), ("version", env!("CARGO_PKG_VERSION"))];
        registry.register("contour_build", "The version of Isoline", Info::new(build));
        registry.register("contour_dag_cache_object", "Objects kept in memory", held.clone());
        registry.register("contour_dagrebuild", "Batches of changes compiled", builds.clone());
        registry.register("contour_dagrebuild_timestamp", "Time of the last", last_build.clone());
        metrics
    }

    pub(super) fn note_event(&self, event: &Event) {
        self.census.apply(event);
    }

    pub(super) fn note_report(&self, report: &Report) {
        self.census.judge(report);
    }

    pub(super) fn set_held(&self, kind: Kind, count: usize) {
        self.held.get_or_create(&[("kind", kind.into())]).set(count as i64);
    }

    pub(super) fn count_build(&self, compiling: Duration, publishing: Duration) {
        self.builds.inc();
        self.last_build.set(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64);
        let (mut durations, now) = (self.durations.lock(), Instant::now());
        durations.compile.observe(compiling, now);
        durations.publish.observe(publishing, now);
    }

    /// Notes how long the write of a status took.
    pub fn time_status_write(&self, kind: Kind, failed: bool, took: Duration) {
        let mut durations = self.durations.lock();
        durations.status.entry((kind, failed)).or_default().observe(took, Instant::now());
    }

    /// Appends the summaries to a page in Prometheus's classic text format.
    pub fn write_durations(&self, page: &mut String) -> fmt::Result {
        let (durations, now) = (self.durations.lock(), Instant::now());
        let name = "contour_dagrebuild_seconds";
        describe(page, name, "summary", "Time to compile one batch of changes")?;
        durations.compile.write(page, name, "", QUANTILES, now)?;
        let name = "contour_cachehandler_onupdate_duration_seconds";
        describe(page, name, "summary", "Time to render and publish one batch of changes")?;
        durations.publish.write(page, name, "", FEW_QUANTILES, now)?;
        let name = "contour_status_update_duration_seconds";
        describe(page, name, "summary", "Time to write one status")?;
        durations.status.iter().try_for_each(|((kind, failed), summary)| {
            let labels = format!("error=\"{failed}\",kind=\"{kind}\"");
            summary.write(page, name, &labels, QUANTILES, now)
        })
    }

    /// Appends the counts of HTTPProxies: by namespace, and with `per_host` some by host too.
    pub fn write_proxies(&self, page: &mut String, per_host: bool) -> fmt::Result {
        self.census.write(page, per_host)
    }
}

fn describe(page: &mut String, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(page, "# HELP {name} {help}.\n# TYPE {name} {kind}")
}
