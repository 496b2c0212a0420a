//! Limits on requests for single objects.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Writes the status of 25,000 objects in 100 s.
const DEFAULT_QPS: f64 = 250.0;

/// A token bucket, kept as the time at which it will be full again.
#[derive(Clone)]
pub(crate) struct Rate {
    interval: Duration,
    /// How far off that time may be while a token is left.
    slack: Duration,
    full_at: Instant,
}

impl Rate {
    /// Takes the values of [`Options`](crate::Options), once validated.
    pub(crate) fn new(qps: Option<f64>, burst: Option<u32>) -> Self {
        let qps = qps.filter(|qps| *qps != 0.0).unwrap_or(DEFAULT_QPS);
        let burst = burst.filter(|burst| *burst != 0).unwrap_or((2.0 * qps) as u32).max(1);
        let interval = Duration::try_from_secs_f64(qps.recip()).unwrap_or_default();
        Self { interval, slack: interval * (burst - 1), full_at: Instant::now() }
    }

    /// The time until there is a token.
    pub(crate) fn wait(&self) -> Duration {
        self.full_at.duration_since(Instant::now()).saturating_sub(self.slack)
    }

    /// Waits until there is a token, and leaves it there.
    pub(crate) async fn ready(&self) {
        let wait = self.wait();
        if !wait.is_zero() {
            sleep(wait).await;
        }
    }

    pub(crate) fn spend(&mut self) {
        self.full_at = self.full_at.max(Instant::now()) + self.interval;
    }
}
