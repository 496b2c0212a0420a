//! Changes and status writes, counted under Contour's names.

use std::time::Duration;

use isoline_base::Kind;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;

use super::{Counters, Write};

type Timer = Box<dyn Fn(Kind, bool, Duration) + Send>;

#[derive(Default)]
pub(crate) struct ContourMetrics {
    operations: Counters<2>,
    updates: Counters<1>,
    successes: Counters<1>,
    noops: Counters<1>,
    failures: Counters<1>,
    conflicts: Counters<1>,
    /// Durations go to a summary, which a registry cannot hold.
    timer: Mutex<Option<Timer>>,
}

impl ContourMetrics {
    pub(super) fn register(&self, registry: &mut Registry) {
        let name = "contour_eventhandler_operation";
        registry.register(name, "Changes to objects", self.operations.clone());
        for (name, help, counters) in [
            ("contour_status_update", "Status updates", &self.updates),
            ("contour_status_update_success", "Updates that succeeded", &self.successes),
            ("contour_status_update_noop", "Successes that wrote nothing", &self.noops),
            ("contour_status_update_failed", "Updates that failed", &self.failures),
            ("contour_status_update_conflict", "Conflicts that updates met", &self.conflicts),
        ] {
            registry.register(name, help, counters.clone());
        }
    }

    pub(crate) fn set_timer(&self, timer: Timer) {
        *self.timer.lock() = Some(timer);
    }

    pub(crate) fn count_operation(&self, kind: Kind, operation: &'static str) {
        self.operations.get_or_create(&[("kind", kind.into()), ("op", operation)]).inc();
    }

    pub(super) fn count_write(&self, kind: Kind, outcome: Write, took: Duration) {
        let counters: &[_] = match outcome {
            Write::Written => &[&self.updates, &self.successes],
            Write::Skipped => &[&self.updates, &self.successes, &self.noops],
            Write::Failed => &[&self.updates, &self.failures],
            // The update is counted when its retry ends.
            Write::Conflict => &[&self.conflicts],
        };
        for counter in counters {
            counter.get_or_create(&[("kind", kind.into())]).inc();
        }
        if let Some(timer) = self.timer.lock().as_ref().filter(|_| outcome != Write::Conflict) {
            timer(kind, outcome == Write::Failed, took);
        }
    }
}
