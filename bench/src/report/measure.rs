//! What a row of the report measures, and what it should come to.

use std::collections::BTreeMap;

/// One row of a table.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub label: &'static str,
    pub unit: Unit,
    pub target: Option<Target>,
}

impl Measure {
    pub const fn new(label: &'static str, unit: Unit) -> Self {
        Self { label, unit, target: None }
    }

    pub const fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }
}

/// How to print a figure. Figures are always in seconds, bytes or plain numbers.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Count,
    Ratio,
    /// Bytes sent, in powers of ten.
    Bytes,
    /// Bytes held, in MiB.
    Memory,
    Time,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count => grouped(value as usize),
            Self::Ratio => format!("{value:.2}×"),
            Self::Memory => format!("{:.1} MiB", value / MIB),
            Self::Bytes if value < 1e5 => format!("{} B", grouped(value as usize)),
            Self::Bytes if value < 1e6 => format!("{:.0} kB", value / 1e3),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Time if value < 1e-3 => format!("{:.0} µs", value * 1e6),
            Self::Time if value < 1.0 => format!("{:.2} ms", value * 1e3),
            Self::Time => format!("{value:.2} s"),
        }
    }
}

pub const MIB: f64 = 1024.0 * 1024.0;

/// What a figure should come to.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// This, at every size.
    Exactly(f64),
    /// Less than this, at every size.
    Under(f64),
    /// No more than `limit`, at one size.
    AtMost { limit: f64, hosts: usize },
    /// At size `to`, no more than `factor` times the figure at size `from`.
    Growth { factor: f64, from: usize, to: usize },
}

/// Whether a target was met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Met,
    Missed,
    /// The run left out a size that the target names.
    NotJudged,
}

impl Target {
    pub fn describe(self, unit: Unit) -> String {
        match self {
            Self::Exactly(value) => unit.show(value),
            Self::Under(limit) => format!("under {}", unit.show(limit)),
            Self::AtMost { limit, hosts } => {
                format!("at most {} at {}", unit.show(limit), grouped(hosts))
            }
            Self::Growth { factor, from, to } => {
                format!("at most {factor}× from {} to {}", grouped(from), grouped(to))
            }
        }
    }

    pub fn judge(self, by_hosts: &BTreeMap<usize, f64>) -> Verdict {
        let met = match self {
            Self::Exactly(wanted) => Some(by_hosts.values().all(|&value| value == wanted)),
            Self::Under(limit) => Some(by_hosts.values().all(|&value| value < limit)),
            Self::AtMost { limit, hosts } => by_hosts.get(&hosts).map(|&value| value <= limit),
            Self::Growth { factor, .. } => self.growth(by_hosts).map(|growth| growth <= factor),
        };
        match met {
            Some(true) => Verdict::Met,
            Some(false) => Verdict::Missed,
            None => Verdict::NotJudged,
        }
    }

    /// The ratio that a growth target bounds.
    pub fn growth(self, by_hosts: &BTreeMap<usize, f64>) -> Option<f64> {
        let Self::Growth { from, to, .. } = self else { return None };
        Some(by_hosts.get(&to)? / by_hosts.get(&from)?)
    }
}

/// `number` with commas between its thousands.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
