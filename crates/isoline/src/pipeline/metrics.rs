//! What the pipeline counts.

use isoline_base::Kind;
use isoline_model::Standing;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::VariantArray;

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone)]
pub(super) struct Metrics {
    events: Family<Labels<1>, Counter>,
    held: Family<Labels<1>, Gauge>,
    dropped: Family<Labels<1>, Counter>,
    faulty: Family<Labels<2>, Gauge>,
    pub compiled: Counter,
    pub step_seconds: Histogram,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            events: Family::default(),
            held: Family::default(),
            dropped: Family::default(),
            faulty: Family::default(),
            compiled: Counter::default(),
            step_seconds: Histogram::new(exponential_buckets(0.0001, 4.0, 9)),
        };
        let Self { events, held, dropped, faulty, compiled, step_seconds } = metrics.clone();
        registry.register("isoline_events", "Changes to objects received from the source", events);
        registry.register("isoline_objects_held", "Objects kept in memory", held);
        registry.register("isoline_objects_dropped", "Objects let go as of no use", dropped);
        registry.register("isoline_objects_faulty", "Route objects that are not valid", faulty);
        registry.register("isoline_objects_compiled", "Compilations of one route object", compiled);
        registry.register(
            "isoline_compile_duration_seconds",
            "Time to compile, render and publish one batch of changes",
            step_seconds,
        );
        // An alert needs these series before the first fault.
        metrics.count_faulty(Kind::HttpProxy, Standing::Invalid, 0);
        metrics.count_faulty(Kind::HttpProxy, Standing::Orphaned, 0);
        for kind in
            [Kind::Ingress, Kind::ExtensionService, Kind::Gateway].into_iter().chain(Kind::ROUTES)
        {
            metrics.count_faulty(kind, Standing::Invalid, 0);
        }
        for &kind in Kind::VARIANTS {
            metrics.set_held(kind, 0);
            metrics.count_dropped(kind, 0);
        }
        metrics
    }

    pub fn set_held(&self, kind: Kind, count: usize) {
        self.held.get_or_create(&[("kind", kind.into())]).set(count as i64);
    }

    pub fn count_dropped(&self, kind: Kind, count: usize) {
        self.dropped.get_or_create(&[("kind", kind.into())]).inc_by(count as u64);
    }

    pub fn count_event(&self, kind: Kind) {
        self.events.get_or_create(&[("kind", kind.into())]).inc();
    }

    pub fn count_faulty(&self, kind: Kind, standing: Standing, change: i64) {
        if standing != Standing::Valid {
            let labels = [("kind", kind.into()), ("status", standing.into())];
            self.faulty.get_or_create(&labels).inc_by(change);
        }
    }
}
