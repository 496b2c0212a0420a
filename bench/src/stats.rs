//! Order statistics.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Measurements of one quantity.
#[derive(Clone, Debug, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, value: f64) {
        self.0.push(value);
    }

    /// Adds a time, in seconds.
    pub fn push_time(&mut self, time: Duration) {
        self.push(time.as_secs_f64());
    }

    /// The nearest-rank percentile, which is always a value that was measured.
    pub fn percentile(&self, percent: usize) -> Result<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let rank = (sorted.len() * percent).div_ceil(100).max(1);
        sorted.get(rank - 1).copied().context("nothing was measured")
    }

    pub fn mean(&self) -> Result<f64> {
        ensure!(!self.0.is_empty(), "nothing was measured");
        Ok(self.0.iter().sum::<f64>() / self.0.len() as f64)
    }

    pub fn median(&self) -> Result<f64> {
        self.percentile(50)
    }

    pub fn min(&self) -> Result<f64> {
        self.percentile(0)
    }

    pub fn max(&self) -> Result<f64> {
        self.percentile(100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_take_the_nearest_rank_in_any_order() {
        let samples = Samples((1..=250).rev().map(f64::from).collect());
        assert_eq!(samples.min().unwrap(), 1.0);
        assert_eq!(samples.median().unwrap(), 125.0);
        assert_eq!(samples.mean().unwrap(), 125.5);
        assert_eq!(samples.percentile(99).unwrap(), 248.0);
        assert_eq!(samples.max().unwrap(), 250.0);
    }

    #[test]
    fn no_samples_is_an_error_and_not_zero() {
        assert!(Samples::default().median().is_err());
        assert!(Samples::default().mean().is_err());
    }
}
