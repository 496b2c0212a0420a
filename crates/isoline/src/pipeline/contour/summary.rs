//! Prometheus summaries, which the registry has no type for.

use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

/// That of Go's client, and so of Contour.
const WINDOW: Duration = Duration::from_secs(600);
const MOST_SAMPLES: usize = 512;

#[derive(Default)]
pub(super) struct Summary {
    /// Oldest first.
    recent: VecDeque<(Instant, f64)>,
    sum: f64,
    count: u64,
}

impl Summary {
    pub fn observe(&mut self, took: Duration, now: Instant) {
        if self.recent.len() == MOST_SAMPLES {
            self.recent.pop_front();
        }
        self.recent.push_back((now, took.as_secs_f64()));
        self.sum += took.as_secs_f64();
        self.count += 1;
    }

    /// `labels` is empty, or as in `a="b",c="d"`. A quantile of no samples is NaN.
    pub fn write(
        &self,
        page: &mut String,
        name: &str,
        labels: &str,
        quantiles: &[f64],
        now: Instant,
    ) -> fmt::Result {
        let current = self.recent.iter().filter(|(when, _)| now.duration_since(*when) < WINDOW);
        let mut samples: Vec<_> = current.map(|(_, seconds)| *seconds).collect();
        samples.sort_by(f64::total_cmp);
        let (open, comma, close) = if labels.is_empty() { ("", "", "") } else { ("{", ",", "}") };
        for quantile in quantiles {
            let rank = (quantile * samples.len() as f64).ceil() as usize;
            let value = samples.get(rank.saturating_sub(1)).unwrap_or(&f64::NAN);
            writeln!(page, "{name}{{{labels}{comma}quantile=\"{quantile}\"}} {value}")?;
        }
        writeln!(page, "{name}_sum{open}{labels}{close} {}", self.sum)?;
        writeln!(page, "{name}_count{open}{labels}{close} {}", self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(summary: &Summary, now: Instant) -> Vec<String> {
        let mut page = String::new();
        summary.write(&mut page, "took", "", &[0.0, 0.5, 1.0], now).unwrap();
        page.lines().map(|line| line.split_once(' ').unwrap().1.into()).collect()
    }

    #[test]
    fn quantiles_forget_and_totals_do_not() {
        let (mut summary, start) = (Summary::default(), Instant::now());
        for seconds in [3, 1, 2] {
            summary.observe(Duration::from_secs(seconds), start);
        }
        assert_eq!(values(&summary, start), ["1", "2", "3", "6", "3"]);
        assert_eq!(values(&summary, start + WINDOW), ["NaN", "NaN", "NaN", "6", "3"]);
        (0..MOST_SAMPLES).for_each(|_| summary.observe(Duration::ZERO, start));
        assert_eq!(values(&summary, start), ["0", "0", "0", "6", "515"]);
    }
}
