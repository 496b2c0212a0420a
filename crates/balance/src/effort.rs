//! How hard to pursue one aim: faster while shedding helps, and with ever longer rests if not.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Envoy;

/// The weight that one round may shed: at first, after a rest, and at most.
const FIRST_BATCH: u32 = 4;
const PROBE_BATCH: u32 = 2;
const LARGEST_BATCH: u32 = 32;
/// Shedding is futile once bad luck explains its failure less often than this.
const FUTILE: f64 = 0.001;
/// After a rest, it takes little to show that nothing has changed.
const LUCK_AFTER_REST: f64 = 3.0 * FUTILE;
/// About how long a new pod takes to pass its readiness probe and join the Service.
const FIRST_REST: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(3600);
/// Envoys that are between replicas can make an aim look met for a moment.
const MET: Duration = Duration::from_secs(4);
/// Only then do rests start short again.
const MET_FOR_GOOD: Duration = Duration::from_secs(30);

/// How far one aim is from being met.
#[derive(Default)]
pub struct Want<'a> {
    /// No replica has anything to do for it.
    pub met: bool,
    /// The Envoys to shed for it, in order.
    pub victims: Vec<&'a Envoy>,
    /// Figures that shedding should raise, each under a name, and the level at which to stop.
    pub figures: Vec<(&'a str, i64)>,
    pub goal: i64,
    /// How likely a Service that picks at random is to raise one with each Envoy.
    pub odds: f64,
}

pub struct Effort {
    /// Each figure's record. Only a new record is progress, so Envoys that circle make none.
    records: BTreeMap<String, i64>,
    /// The probability that chance alone kept every shed since the last progress from helping.
    luck: f64,
    batch: u32,
    rest: Duration,
    resting_until: Option<Duration>,
    met_since: Option<Duration>,
}

impl Default for Effort {
    fn default() -> Self {
        Self {
            records: BTreeMap::new(),
            luck: 1.0,
            batch: FIRST_BATCH,
            rest: FIRST_REST,
            resting_until: None,
            met_since: None,
        }
    }
}

impl Effort {
    /// The Envoys to shed in this round, from a replica that carries `load`.
    pub fn pursue(&mut self, now: Duration, want: &Want, load: u32) -> Vec<u64> {
        if want.met {
            let met_since = *self.met_since.get_or_insert(now);
            match now.saturating_sub(met_since) {
                span if span >= MET_FOR_GOOD => *self = Self::default(),
                span if span >= MET => *self = Self { rest: self.rest, ..Self::default() },
                _ => {}
            }
            self.met_since = Some(met_since);
            return Vec::new();
        }
        self.met_since = None;
        if self.resting_until.take_if(|until| *until <= now).is_some() {
            self.records.clear();
        }
        if self.sets_record(want) {
            if self.luck < 1.0 {
                self.batch = (2 * self.batch).min(LARGEST_BATCH);
            }
            (self.luck, self.resting_until) = (1.0, None);
        }
        if self.luck < FUTILE {
            self.resting_until = Some(now + self.rest);
            self.rest = (2 * self.rest).min(LONGEST_REST);
            (self.luck, self.batch) = (LUCK_AFTER_REST, PROBE_BATCH);
        }
        if self.is_resting() { Vec::new() } else { self.take_batch(want, load) }
    }

    pub fn is_resting(&self) -> bool {
        self.resting_until.is_some() && self.met_since.is_none()
    }

    fn sets_record(&mut self, want: &Want) -> bool {
        let mut progress = false;
        for &(name, figure) in &want.figures {
            match self.records.get_mut(name) {
                Some(record) if figure > *record => {
                    progress |= *record < want.goal;
                    *record = figure;
                }
                Some(_) => {}
                None => _ = self.records.insert(name.into(), figure),
            }
        }
        progress
    }

    /// Always takes one, however heavy.
    fn take_batch(&mut self, want: &Want, load: u32) -> Vec<u64> {
        let allowed = self.batch.min(FIRST_BATCH.max(load / 8));
        let (mut batch, mut weight) = (Vec::new(), 0);
        for envoy in &want.victims {
            weight += envoy.weight();
            if weight > allowed && !batch.is_empty() {
                break;
            }
            batch.push(envoy.id);
            self.luck *= 1.0 - want.odds;
        }
        batch
    }
}
