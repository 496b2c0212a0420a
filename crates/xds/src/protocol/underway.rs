//! The clusters that one Envoy was sent and is not known to have warmed.
//!
//! A starting Envoy has all its clusters here at once, so each takes three words of 32 bits, and
//! those of one response share a clock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::slab::Slab;
use super::slot_map::SlotMap;
use super::slots::{Slot, SlotSet};
use super::store::Entry;

pub struct Clock {
    /// The response that Envoy must answer, or a later one, to show that it has read the clusters.
    pub nonce: u64,
    /// When they were sent, and then when Envoy was seen to have read them.
    pub since: Duration,
    pub read: bool,
    pub clusters: SlotSet,
}

#[derive(Clone, Copy)]
struct Record {
    clock: u32,
    /// The assignment that Envoy has yet to take, or one of the two marks.
    assignment: Slot,
}

const NEEDS_NONE: Slot = Slot::MAX;
const FED: Slot = Slot::MAX - 1;

#[derive(Default)]
pub struct Underway {
    records: SlotMap<Record>,
    pub clocks: Slab<Clock>,
    last_clock: u32,
    pub accepted: SlotSet,
    /// By assignment, one of the clusters that lack it.
    hungry: SlotMap<Slot>,
    /// The others, as assignment and cluster.
    also_hungry: BTreeSet<(Slot, Slot)>,
    /// Assignments that left the cache while a cluster was on its way.
    parting: BTreeMap<Slot, Arc<Entry>>,
}

impl Underway {
    pub fn contains(&self, cluster: Slot) -> bool {
        self.records.contains(cluster)
    }

    /// The assignment that `cluster` still waits for.
    pub fn lacks(&self, cluster: Slot) -> Option<Slot> {
        self.records.get(cluster).map(|record| record.assignment).filter(|&slot| slot < FED)
    }

    /// Whether `cluster` waited for an assignment, and has it.
    pub fn is_fed(&self, cluster: Slot) -> bool {
        self.records.get(cluster).is_some_and(|record| record.assignment == FED)
    }

    pub fn awaits(&self, assignment: Slot) -> bool {
        self.hungry.contains(assignment)
    }

    pub fn insert(&mut self, cluster: Slot, assignment: Option<Slot>, nonce: u64, now: Duration) {
        self.remove(cluster);
        let clock = self.join_clock(cluster, nonce, now);
        self.records
            .insert(cluster, Record { clock, assignment: assignment.unwrap_or(NEEDS_NONE) });
        if let Some(assignment) = assignment
            && let Some(other) = self.hungry.insert(assignment, cluster)
        {
            self.also_hungry.insert((assignment, other));
        }
    }

    pub fn remove(&mut self, cluster: Slot) {
        let Some(Record { clock, assignment }) = self.records.remove(cluster) else { return };
        self.accepted.remove(cluster);
        self.leave_clock(cluster, clock);
        if assignment < FED {
            self.stop_waiting(cluster, assignment);
        }
    }

    /// Gives `cluster` a new clock, and says whether it is here.
    pub fn restart(&mut self, cluster: Slot, nonce: u64, now: Duration) -> bool {
        let Some(&record) = self.records.get(cluster) else { return false };
        self.leave_clock(cluster, record.clock);
        let clock = self.join_clock(cluster, nonce, now);
        self.records.insert(cluster, Record { clock, ..record });
        true
    }

    /// Envoy took `assignment` from the response `nonce`. Returns the clusters that this fed.
    pub fn feed(&mut self, assignment: Slot, nonce: u64) -> SmallVec<[Slot; 2]> {
        let first = self.hungry.get(assignment).copied();
        let came_before = |&cluster: &Slot| {
            let clock = self.records.get(cluster).and_then(|record| self.clocks.get(record.clock));
            clock.is_some_and(|clock| clock.nonce <= nonce)
        };
        let fed: SmallVec<_> = self.others(assignment).chain(first).filter(came_before).collect();
        for &cluster in &fed {
            self.stop_waiting(cluster, assignment);
            if let Some(record) = self.records.get_mut(cluster) {
                record.assignment = FED;
            }
        }
        fed
    }

    pub fn keep_parting(&mut self, assignment: Slot, entry: &Arc<Entry>) {
        if self.awaits(assignment) {
            self.parting.insert(assignment, entry.clone());
        }
    }

    pub fn parting(&self, assignment: Slot) -> Option<&Arc<Entry>> {
        self.parting.get(&assignment)
    }

    pub fn exclude_mentioned(&self, slots: &mut SlotSet) {
        if !self.records.is_empty() {
            let is_mentioned = |&slot: &Slot| self.contains(slot) || self.awaits(slot);
            slots.remove_all(&slots.iter().filter(is_mentioned).collect());
        }
    }

    fn others(&self, assignment: Slot) -> impl Iterator<Item = Slot> {
        self.also_hungry.range((assignment, 0)..=(assignment, Slot::MAX)).map(|pair| pair.1)
    }

    fn stop_waiting(&mut self, cluster: Slot, assignment: Slot) {
        if self.also_hungry.remove(&(assignment, cluster)) {
            return;
        }
        let next = self.others(assignment).next();
        if let Some(next) = next {
            self.also_hungry.remove(&(assignment, next));
            self.hungry.insert(assignment, next);
        } else {
            self.hungry.remove(assignment);
            self.parting.remove(&assignment);
        }
    }

    fn join_clock(&mut self, cluster: Slot, nonce: u64, now: Duration) -> u32 {
        match self.clocks.get_mut(self.last_clock) {
            Some(last) if (last.nonce, last.since, last.read) == (nonce, now, false) => {
                last.clusters.insert(cluster);
            }
            _ => {
                let clusters = SlotSet::from_iter([cluster]);
                self.last_clock =
                    self.clocks.insert(Clock { nonce, since: now, read: false, clusters });
            }
        }
        self.last_clock
    }

    fn leave_clock(&mut self, cluster: Slot, key: u32) {
        let Some(clock) = self.clocks.get_mut(key) else { return };
        clock.clusters.remove(cluster);
        if clock.clusters.is_empty() {
            self.clocks.remove(key);
        }
    }
}
