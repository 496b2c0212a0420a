//! What a row of the report measures, and what it should come to.

/// One row of a table.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub label: &'static str,
    pub unit: Unit,
    pub targets: [Option<Target>; 2],
}

impl Measure {
    pub const fn new(label: &'static str, unit: Unit) -> Self {
        Self { label, unit, targets: [None; 2] }
    }

    pub const fn target(self, target: Target) -> Self {
        Self { targets: [Some(target), None], ..self }
    }

    /// Adds a second target.
    pub const fn and(self, target: Target) -> Self {
        Self { targets: [self.targets[0], Some(target)], ..self }
    }

    pub const fn without_target(self) -> Self {
        Self::new(self.label, self.unit)
    }
}

/// How to print a figure. Figures are always in seconds, bytes or plain numbers.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Count,
    Ratio,
    /// A small ratio, as one in so many.
    Fraction,
    Percent,
    /// Bytes sent, in powers of ten.
    Bytes,
    /// Bytes held, in powers of two.
    Memory,
    Time,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Count => grouped(value as usize),
            Self::Ratio => format!("{value:.2}×"),
            Self::Fraction if value >= 1.0 => Self::Ratio.show(value),
            Self::Fraction if value > 0.1 => format!("1/{:.2}", 1.0 / value),
            Self::Fraction => format!("1/{:.1}", 1.0 / value),
            Self::Percent => format!("{:.1}%", value * 100.0),
            Self::Memory if value.abs() < MIB => format!("{:.2} KiB", value / KIB),
            Self::Memory => format!("{:.1} MiB", value / MIB),
            Self::Bytes if value < 1e5 => format!("{} B", grouped(value as usize)),
            Self::Bytes if value < 1e6 => format!("{:.0} kB", value / 1e3),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Time if value < 1e-3 => format!("{:.0} µs", value * 1e6),
            Self::Time if value < 1.0 => format!("{:.2} ms", value * 1e3),
            Self::Time => format!("{value:.2} s"),
        }
    }

    /// Whether it makes sense to divide one such figure by another.
    pub fn is_amount(self) -> bool {
        !matches!(self, Self::Ratio | Self::Fraction | Self::Percent)
    }
}

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;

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

    /// Judges figures, each given with its number of hosts.
    pub fn judge(self, figures: &[(usize, f64)]) -> Verdict {
        let all = |size: Option<usize>, good: &dyn Fn(f64) -> bool| {
            let named = figures.iter().filter(|(hosts, _)| size.is_none_or(|size| size == *hosts));
            named.map(|&(_, value)| good(value)).reduce(|a, b| a && b)
        };
        let met = match self {
            Self::Exactly(wanted) => all(None, &|value| value == wanted),
            Self::Under(limit) => all(None, &|value| value < limit),
            Self::AtMost { limit, hosts } => all(Some(hosts), &|value| value <= limit),
            Self::Growth { factor, .. } => self.growth(figures).map(|growth| growth <= factor),
        };
        match met {
            Some(true) => Verdict::Met,
            Some(false) => Verdict::Missed,
            None => Verdict::NotJudged,
        }
    }

    /// The ratio that a growth target bounds.
    pub fn growth(self, figures: &[(usize, f64)]) -> Option<f64> {
        let Self::Growth { from, to, .. } = self else { return None };
        let at = |size| figures.iter().find(|(hosts, _)| *hosts == size).map(|figure| figure.1);
        Some(at(to)? / at(from)?)
    }
}

/// `number` with commas between its thousands.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
