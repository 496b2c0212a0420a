//! Which clusters of one Envoy can take traffic, and who waits for the others.
//!
//! On ADS, Envoy withholds every CDS answer while any cluster warms. So an ACK proves a cluster
//! warm, but silence does not tell which one is not. Clocks bound that silence, and they run only
//! once Envoy has shown that it read the cluster: a busy Envoy is waited for.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::hub::StreamId;
use super::slots::{Slot, SlotSet};
use super::store::Entry;

/// The longest that a cluster holds back what needs it.
pub const WARMING_LIMIT: Duration = Duration::from_secs(10);
/// The same once it has its endpoints: enough for a first round of health checks.
pub const GRACE: Duration = Duration::from_secs(3);
/// How long an accepted cluster has to open its assignment's stream on this connection. After that
/// the stream is taken to be on another, which has had as long to answer it.
const ELSEWHERE_AFTER: Duration = Duration::from_secs(1);
/// Silence after which Envoy is asked whether it is reading.
const PROBE_AFTER: Duration = Duration::from_secs(2);

/// A cluster that was sent and is not known to be warm.
struct Record {
    nonce: u64,
    /// When it was sent, and then when Envoy was seen to have read it.
    since: Duration,
    read: bool,
    accepted: bool,
    has_assignments: bool,
    /// The assignments that Envoy has yet to take.
    hungry: SmallVec<[Slot; 2]>,
}

#[derive(Default)]
struct Awaited {
    clusters: SmallVec<[Slot; 2]>,
    /// The assignment, if it left the cache while a cluster was on its way.
    parting: Option<Arc<Entry>>,
}

/// What a tick found.
#[derive(Default)]
pub struct Overdue {
    pub stuck: Vec<Slot>,
    /// Accepted clusters that have had time to ask for their assignments, and still lack them.
    pub unfed: Vec<Slot>,
    /// The latest response that Envoy has been slow to read.
    pub unread: Option<u64>,
}

#[derive(Default)]
pub struct Warming {
    /// Clusters that Envoy holds, warm.
    usable: SlotSet,
    /// Clusters that hold back whatever needs them.
    pub pending: SlotSet,
    pub stuck: SlotSet,
    records: BTreeMap<Slot, Record>,
    by_assignment: BTreeMap<Slot, Awaited>,
    by_blocker: BTreeMap<Slot, SmallVec<[StreamId; 2]>>,
    /// Streams whose blocker has moved.
    pub unblocked: Vec<StreamId>,
}

impl Warming {
    pub fn inherit(&mut self, cluster: Slot) {
        self.usable.insert(cluster);
    }

    /// The cluster is to be sent.
    pub fn expect(&mut self, cluster: Slot) {
        if !self.usable.contains(cluster) {
            self.pending.insert(cluster);
        }
    }

    pub fn is_underway(&self, cluster: Slot) -> bool {
        self.records.contains_key(&cluster)
    }

    pub fn awaits(&self, assignment: Slot) -> bool {
        self.by_assignment.contains_key(&assignment)
    }

    pub fn block(&mut self, stream: StreamId, cluster: Slot) {
        let streams = self.by_blocker.entry(cluster).or_default();
        if streams.last() != Some(&stream) && !streams.iter().take(8).any(|&s| s == stream) {
            streams.push(stream);
        }
    }

    pub fn sent(&mut self, cluster: Slot, hungry: SmallVec<[Slot; 2]>, nonce: u64, now: Duration) {
        self.drop_record(cluster);
        for &assignment in &hungry {
            self.by_assignment.entry(assignment).or_default().clusters.push(cluster);
        }
        let has_assignments = !hungry.is_empty();
        let record =
            Record { nonce, since: now, read: false, accepted: false, has_assignments, hungry };
        self.records.insert(cluster, record);
        // Whoever waits can now settle on the version that needs it.
        self.wake(cluster);
    }

    pub fn accepted(&mut self, cluster: Slot) {
        self.stuck.remove(cluster);
        if let Some(record) = self.records.get_mut(&cluster) {
            record.accepted = true;
            if record.hungry.is_empty() {
                self.warm(cluster);
            }
        }
    }

    /// Envoy has answered the response `nonce`, which carried `assignment`.
    pub fn fed(&mut self, assignment: Slot, nonce: u64) {
        let Some(mut awaited) = self.by_assignment.remove(&assignment) else { return };
        for cluster in take(&mut awaited.clusters) {
            let Some(record) = self.records.get_mut(&cluster) else { continue };
            if record.nonce > nonce {
                awaited.clusters.push(cluster);
                continue;
            }
            record.hungry.retain(|other| *other != assignment);
            if record.accepted && record.hungry.is_empty() {
                self.warm(cluster);
            }
        }
        if !awaited.clusters.is_empty() {
            self.by_assignment.insert(assignment, awaited);
        }
    }

    /// Stops waiting for an accepted cluster, unless an assignment that it lacks is watched here.
    pub fn presume_fed(&mut self, cluster: Slot, is_watched: impl Fn(Slot) -> bool) {
        let is_out_of_sight =
            |record: &Record| record.accepted && !record.hungry.iter().copied().any(is_watched);
        if self.records.get(&cluster).is_some_and(is_out_of_sight) {
            self.warm(cluster);
        }
    }

    /// The cluster was in a rejected response, and may not have been applied.
    pub fn doubt(&mut self, cluster: Slot) {
        self.drop_record(cluster);
        self.stuck.remove(cluster);
        self.expect(cluster);
        self.wake(cluster);
    }

    /// The verdict on the cluster is put off: its clock waits for an answer later than `nonce`.
    pub fn restart(&mut self, cluster: Slot, nonce: u64, now: Duration) {
        if let Some(record) = self.records.get_mut(&cluster) {
            (record.nonce, record.since, record.read) = (nonce + 1, now, false);
            self.expect(cluster);
        }
    }

    /// The cluster is refused. Waiting would freeze every other host of its route table.
    pub fn give_up(&mut self, cluster: Slot) {
        self.drop_record(cluster);
        self.stuck.remove(cluster);
        self.release(cluster);
    }

    pub fn forget(&mut self, cluster: Slot) {
        self.usable.remove(cluster);
        self.give_up(cluster);
    }

    /// Forgets everything, and wakes whoever waited.
    pub fn reset(&mut self) {
        let old = take(self);
        self.unblocked = old.unblocked;
        self.unblocked.extend(old.by_blocker.into_values().flatten());
    }

    pub fn keep_parting(&mut self, assignment: Slot, entry: &Arc<Entry>) {
        if let Some(awaited) = self.by_assignment.get_mut(&assignment) {
            awaited.parting = Some(entry.clone());
        }
    }

    pub fn parting(&self, assignment: Slot) -> Option<&Arc<Entry>> {
        self.by_assignment.get(&assignment)?.parting.as_ref()
    }

    /// Runs the clocks. `answered` is the latest response, of any type, that Envoy has answered.
    pub fn tick(&mut self, now: Duration, answered: u64) -> Overdue {
        let mut overdue = Overdue::default();
        let (mut released, mut late) = (Vec::new(), Vec::new());
        for (&cluster, record) in &mut self.records {
            if !record.read && answered >= record.nonce {
                (record.read, record.since) = (true, now);
            }
            let age = now.saturating_sub(record.since);
            let fed = record.has_assignments && record.hungry.is_empty();
            if !record.read {
                overdue.unread = overdue.unread.max((age >= PROBE_AFTER).then_some(record.nonce));
            } else if age >= WARMING_LIMIT {
                late.push((fed, record.nonce, cluster, record.accepted));
            } else if fed && age >= GRACE {
                released.push(cluster);
            } else if record.accepted && age >= ELSEWHERE_AFTER {
                overdue.unfed.push(cluster);
            }
        }
        released.into_iter().for_each(|cluster| self.release(cluster));
        late.sort_unstable();
        for (fed, _, cluster, accepted) in late {
            self.release(cluster);
            if accepted {
                self.warm(cluster);
            } else if (!fed || self.stuck.is_empty()) && self.stuck.insert(cluster) {
                // One that has its endpoints is blamed only when no other explains the silence.
                overdue.stuck.push(cluster);
            }
        }
        overdue
    }

    pub fn exclude_mentioned(&self, slots: &mut SlotSet) {
        slots.remove_all(&self.usable);
        slots.remove_all(&self.pending);
        for &slot in self.records.keys().chain(self.by_assignment.keys()) {
            slots.remove(slot);
        }
    }

    fn warm(&mut self, cluster: Slot) {
        self.drop_record(cluster);
        self.usable.insert(cluster);
        self.release(cluster);
    }

    fn release(&mut self, cluster: Slot) {
        self.pending.remove(cluster);
        self.wake(cluster);
    }

    fn wake(&mut self, cluster: Slot) {
        self.unblocked.extend(self.by_blocker.remove(&cluster).into_iter().flatten());
    }

    fn drop_record(&mut self, cluster: Slot) {
        for assignment in self.records.remove(&cluster).into_iter().flat_map(|old| old.hungry) {
            if let Some(awaited) = self.by_assignment.get_mut(&assignment) {
                awaited.clusters.retain(|other| *other != cluster);
                if awaited.clusters.is_empty() {
                    self.by_assignment.remove(&assignment);
                }
            }
        }
    }
}
