//! How long changes have lately taken to reach Envoys, in a ring of fixed size.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The times from event to ACK of the last [`Self::PERIODS`] periods. Clones share them.
#[derive(Clone)]
pub struct Propagation {
    started: Instant,
    ring: Arc<Mutex<Ring>>,
}

/// The ACKs of one period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// How many there were.
    pub acks: u32,
    /// The sum of their times.
    pub total: Duration,
    /// The longest of them.
    pub slowest: Duration,
}

#[derive(Default)]
struct Ring {
    /// Oldest first.
    periods: VecDeque<Period>,
    /// How many periods have begun.
    begun: u64,
}

impl Propagation {
    /// The length of a period.
    pub const PERIOD: Duration = Duration::from_secs(5);
    /// How many are kept.
    pub const PERIODS: usize = 120;

    pub(super) fn new() -> Self {
        Self { started: Instant::now(), ring: Arc::default() }
    }

    /// Oldest first, and ending with the one under way. There are fewer soon after the start.
    pub fn periods(&self) -> Vec<Period> {
        let mut ring = self.ring.lock();
        ring.advance(self.started.elapsed());
        ring.periods.iter().copied().collect()
    }

    pub(super) fn note(&self, took: Duration) {
        self.ring.lock().note(self.started.elapsed(), took);
    }
}

impl Ring {
    fn note(&mut self, now: Duration, took: Duration) {
        self.advance(now);
        if let Some(period) = self.periods.back_mut() {
            period.acks = period.acks.saturating_add(1);
            period.total = period.total.saturating_add(took);
            period.slowest = period.slowest.max(took);
        }
    }

    fn advance(&mut self, now: Duration) {
        let begun = self.begun.max(now.as_secs() / Propagation::PERIOD.as_secs() + 1);
        for _ in (self.begun..begun).take(Propagation::PERIODS) {
            if self.periods.len() == Propagation::PERIODS {
                self.periods.pop_front();
            }
            self.periods.push_back(Period::default());
        }
        self.begun = begun;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acks_are_summed_by_period_until_they_are_too_old() {
        let (mut ring, ms) = (Ring::default(), Duration::from_millis);
        let acks = |ring: &Ring| Vec::from_iter(ring.periods.iter().map(|period| period.acks));
        ring.note(ms(0), ms(7));
        ring.note(ms(4999), ms(2));
        ring.note(ms(10_000), ms(1));
        assert_eq!(acks(&ring), [2, 0, 1]);
        assert_eq!(ring.periods[0], Period { acks: 2, total: ms(9), slowest: ms(7) });

        ring.advance(ms(605_000));
        assert_eq!((acks(&ring)[0], ring.periods.len()), (1, Propagation::PERIODS));
        ring.advance(Duration::from_secs(1 << 40));
        assert_eq!(acks(&ring), [0; Propagation::PERIODS]);
    }
}
