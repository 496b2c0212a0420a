//! Bounds the log lines that anybody who can reach the port is able to cause.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const LINES: u32 = 30;
const PERIOD: Duration = Duration::from_secs(60);

/// So many lines in each period.
#[derive(Default)]
pub(super) struct Allowance(Mutex<Spent>);

#[derive(Default)]
struct Spent {
    period_end: Option<Instant>,
    lines: u32,
    refused: u64,
}

impl Allowance {
    /// If a line may be logged, how many were refused since the last.
    pub fn spend(&self, now: Instant) -> Option<u64> {
        let mut spent = self.0.lock();
        if spent.period_end.is_none_or(|end| now >= end) {
            (spent.period_end, spent.lines) = (Some(now + PERIOD), 0);
        }
        if spent.lines == LINES {
            spent.refused += 1;
            return None;
        }
        spent.lines += 1;
        Some(std::mem::take(&mut spent.refused))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_a_few_lines_and_the_next_period_says_how_many_it_did_not() {
        let (allowance, start) = (Allowance::default(), Instant::now());
        assert_eq!(Vec::from_iter((0..1000).filter_map(|_| allowance.spend(start))), [0; 30]);
        assert_eq!([(); 2].map(|()| allowance.spend(start + PERIOD)), [Some(970), Some(0)]);
    }
}
