//! What this crate counts.

mod contour;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use isoline_base::Kind;
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::{MetricType, counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use self::contour::ContourMetrics;

type Counters<const LABELS: usize> = Family<[(&'static str, &'static str); LABELS], Counter>;

/// How an attempt to write a status ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Write {
    Written,
    Skipped,
    Conflict,
    Failed,
}

/// Clones share their values.
#[derive(Clone, Default)]
pub(crate) struct Metrics {
    faults: Counters<1>,
    lists: Counters<1>,
    unreadable: Counters<1>,
    writes: Counters<2>,
    pub(crate) pending: Gauge,
    pub(crate) leader: Gauge,
    pub(crate) contour: Arc<ContourMetrics>,
    ages: WatchAges,
}

impl Metrics {
    pub(crate) fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { faults, lists, unreadable, writes, pending, leader, contour, ages } =
            metrics.clone();
        registry.register("isoline_kube_faults", "Failed requests to the API server", faults);
        registry.register("isoline_kube_lists", "Lists read to their end", lists);
        registry.register("isoline_kube_unreadable_objects", "Objects skipped", unreadable);
        registry.register("isoline_status_writes", "Attempts to write a status", writes);
        registry.register("isoline_status_pending", "Statuses that wait to be written", pending);
        registry.register("isoline_leader", "Whether this replica writes status", leader);
        contour.register(registry);
        registry.register_collector(Box::new(ages));
        metrics
    }

    pub(crate) fn count_fault(&self, cause: &'static str) {
        self.faults.get_or_create(&[("cause", cause)]).inc();
    }

    pub(crate) fn count_list(&self, kind: Kind) {
        self.lists.get_or_create(&[("kind", kind.into())]).inc();
    }

    pub(crate) fn count_unreadable(&self, kind: Kind) {
        self.unreadable.get_or_create(&[("kind", kind.into())]).inc();
    }

    pub(crate) fn count_write(&self, kind: Kind, outcome: Write, took: Duration) {
        let label = match outcome {
            Write::Written => "written",
            Write::Skipped => "skipped",
            Write::Conflict => "conflict",
            Write::Failed => "failed",
        };
        self.writes.get_or_create(&[("kind", kind.into()), ("outcome", label)]).inc();
        self.contour.count_write(kind, outcome, took);
    }

    /// The age of the watch that is furthest behind.
    pub(crate) fn watch_age(&self) -> Duration {
        let ages = self.ages.0.lock();
        ages.iter().map(|(_, freshness)| freshness.age()).max().unwrap_or_default()
    }

    /// How far each watch has read, by its name.
    pub(crate) fn positions(&self) -> BTreeMap<String, Position> {
        let ages = self.ages.0.lock();
        let all = ages.iter().map(|(_, it)| (it.name.to_string(), it.state.lock().1));
        all.filter(|(_, position)| position.reached > 0).collect()
    }

    /// Adds a watch of `kind` to the age metric.
    pub(crate) fn freshness(&self, kind: Kind, namespace: Option<&str>) -> Freshness {
        let name = namespace.map_or_else(|| kind.to_string(), |it| format!("{kind} in {it}"));
        let freshness = Freshness { name: name.into(), ..Freshness::default() };
        self.ages.0.lock().push((kind, freshness.clone()));
        freshness
    }
}

/// How far a watch has read, in resourceVersions, which all replicas share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Position {
    /// That of its last event, or 0 if it has had none since its list.
    pub changed: u64,
    /// It has had every event up to this one.
    pub reached: u64,
}

/// When one watch was last known to be current (at first, when it was made), and where it is.
#[derive(Clone, Debug)]
pub(crate) struct Freshness {
    name: Arc<str>,
    state: Arc<Mutex<(Instant, Position)>>,
}

impl Default for Freshness {
    fn default() -> Self {
        Self { name: Arc::default(), state: Arc::new((Instant::now(), Position::default()).into()) }
    }
}

impl Freshness {
    pub(crate) fn touch(&self) {
        self.state.lock().0 = Instant::now();
    }

    pub(crate) fn listed(&self, version: &str) {
        self.state.lock().1 = Position { changed: 0, reached: version.parse().unwrap_or(0) };
    }

    /// After an event or a bookmark.
    pub(crate) fn advance(&self, version: &str, is_change: bool) {
        let (reached, position) = (version.parse().unwrap_or(0), &mut self.state.lock().1);
        *position =
            Position { changed: if is_change { reached } else { position.changed }, reached };
    }

    fn age(&self) -> Duration {
        self.state.lock().0.elapsed()
    }
}

/// Computed at each scrape, so that it grows even if a watch's task is stuck.
#[derive(Clone, Debug, Default)]
struct WatchAges(Arc<Mutex<Vec<(Kind, Freshness)>>>);

impl Collector for WatchAges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut oldest = BTreeMap::<Kind, f64>::new();
        for (kind, freshness) in self.0.lock().iter() {
            let age = oldest.entry(*kind).or_default();
            *age = age.max(freshness.age().as_secs_f64());
        }
        let mut metric = encoder.encode_descriptor(
            "isoline_kube_watch_age_seconds",
            "Time since the watches of a kind were all last known to be current.",
            None,
            MetricType::Gauge,
        )?;
        for (kind, age) in oldest {
            metric.encode_family(&[("kind", <&str>::from(kind))])?.encode_gauge(&age)?;
        }
        Ok(())
    }
}
