//! How long to wait before trying again.

use std::time::Duration;

use crate::api::Fault;

const FIRST: Duration = Duration::from_millis(100);
/// Also caps `Retry-After`: stale routing costs more than one early request.
pub(crate) const LONGEST: Duration = Duration::from_secs(5);

/// The wait after a failure that followed `earlier` others. Jitter keeps replicas out of step.
pub(crate) fn delay(earlier: u8) -> Duration {
    let ceiling = (FIRST * (1 << earlier.min(8))).min(LONGEST);
    ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Counts failures in a row.
#[derive(Default)]
pub(crate) struct Backoff {
    failures: u8,
}

impl Backoff {
    /// Counts `fault`, and gives the time to wait after it.
    pub(crate) fn after(&mut self, fault: &Fault) -> Duration {
        let asked = match fault {
            Fault::Throttled { retry_after } => *retry_after,
            _ => Duration::ZERO,
        };
        let wait = delay(self.failures).max(asked).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        wait
    }

    pub(crate) fn reset(&mut self) {
        self.failures = 0;
    }
}
