//! Connected Envoys, and the reasons to shed one that need no knowledge of other replicas.

use std::str::FromStr;
use std::time::Duration;

use isoline_base::Str;

/// One xDS connection.
#[derive(Clone, Debug)]
pub struct Envoy {
    /// What a decision calls it.
    pub id: u64,
    /// Its zone, if known.
    pub zone: Option<Str>,
    /// Its open streams.
    pub streams: usize,
    /// How long it has been connected.
    pub age: Duration,
}

impl Envoy {
    /// 1 for a single stream, and 1 more for each doubling, so that it holds still while clusters
    /// come and go.
    pub fn weight(&self) -> u32 {
        1 + self.streams.max(1).ilog2()
    }
}

/// Why a connection is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// It drew a [`Chance`].
    Chance,
    /// This replica has more than its share.
    Load,
    /// The Envoy's own zone has a replica.
    Zone,
    /// Another replica's configuration is newer.
    Stale,
    /// This replica is stopping.
    Shutdown,
}

/// The probability that a connection is shed in any one second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chance(f64);

impl Chance {
    /// Whether no draw can hit.
    pub fn is_zero(self) -> bool {
        self.0 == 0.0
    }

    /// Draws for one connection and one second.
    pub fn hits(self, random: &mut fastrand::Rng) -> bool {
        random.f64() < self.0
    }
}

impl FromStr for Chance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let chance = text.parse().ok().filter(|chance| (0.0..=0.02).contains(chance));
        chance.map(Self).ok_or("expected a number from 0 to 0.02")
    }
}

/// The pace at which a replica that is stopping lets its Envoys go.
#[derive(Clone, Copy, Debug)]
pub struct Handover {
    /// How many go at each step.
    pub batch: usize,
}

impl Handover {
    /// The time between steps.
    pub const STEP: Duration = Duration::from_millis(250);
    /// Half of a pod's default grace period.
    pub const LONGEST: Duration = Duration::from_secs(15);

    /// The slowest pace that ends within [`LONGEST`](Self::LONGEST).
    pub fn of(envoys: usize) -> Self {
        let steps = Self::LONGEST.div_duration_f64(Self::STEP) as usize;
        Self { batch: envoys.div_ceil(steps).max(1) }
    }
}
