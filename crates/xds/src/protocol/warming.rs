//! Which clusters of one Envoy can take traffic, and who waits for the others.
//!
//! On ADS, Envoy withholds every CDS answer while any cluster warms. So an ACK proves a cluster
//! warm, but silence does not tell which one is not. Clocks bound that silence, and they run only
//! once Envoy has shown that it read the cluster: a busy Envoy is waited for.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use smallvec::SmallVec;

use super::hub::StreamId;
use super::slots::{Slot, SlotSet};
use super::underway::Underway;

/// The longest that a cluster holds back what needs it.
pub const WARMING_LIMIT: Duration = Duration::from_secs(10);
/// The same once it has its endpoints: enough for a first round of health checks.
pub const GRACE: Duration = Duration::from_secs(3);
/// How long an accepted cluster has to open its assignment's stream on this connection. After that
/// the stream is taken to be on another, which has had as long to answer it.
const ELSEWHERE_AFTER: Duration = Duration::from_secs(1);
/// Silence after which Envoy is asked whether it is reading.
const PROBE_AFTER: Duration = Duration::from_secs(2);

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
    pub underway: Underway,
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

    pub fn block(&mut self, stream: StreamId, cluster: Slot) {
        let streams = self.by_blocker.entry(cluster).or_default();
        if streams.last() != Some(&stream) && !streams.iter().take(8).any(|&s| s == stream) {
            streams.push(stream);
        }
    }

    /// The cluster is in the response `nonce`, and warms until it has `assignment`.
    pub fn sent(&mut self, cluster: Slot, assignment: Option<Slot>, nonce: u64, now: Duration) {
        self.underway.insert(cluster, assignment, nonce, now);
        // Whoever waits can now settle on the version that needs it.
        self.wake(cluster);
    }

    pub fn accepted(&mut self, cluster: Slot) {
        self.stuck.remove(cluster);
        if self.underway.lacks(cluster).is_some() {
            self.underway.accepted.insert(cluster);
        } else if self.underway.contains(cluster) {
            self.warm(cluster);
        }
    }

    /// Envoy has answered the response `nonce`, which carried `assignment`.
    pub fn fed(&mut self, assignment: Slot, nonce: u64) {
        for cluster in self.underway.feed(assignment, nonce) {
            if self.underway.accepted.contains(cluster) {
                self.warm(cluster);
            }
        }
    }

    /// Stops waiting for an accepted cluster, unless the assignment that it lacks is watched here.
    pub fn presume_fed(&mut self, cluster: Slot, is_watched: impl Fn(Slot) -> bool) {
        let underway = &self.underway;
        if underway.accepted.contains(cluster) && !underway.lacks(cluster).is_some_and(is_watched) {
            self.warm(cluster);
        }
    }

    /// The cluster was in a rejected response, and may not have been applied.
    pub fn doubt(&mut self, cluster: Slot) {
        self.underway.remove(cluster);
        self.stuck.remove(cluster);
        self.expect(cluster);
        self.wake(cluster);
    }

    /// The verdict on the cluster is put off: its clock waits for an answer later than `nonce`.
    pub fn restart(&mut self, cluster: Slot, nonce: u64, now: Duration) {
        if self.underway.restart(cluster, nonce + 1, now) {
            self.expect(cluster);
        }
    }

    /// The cluster is refused. Waiting would freeze every other host of its route table.
    pub fn give_up(&mut self, cluster: Slot) {
        self.underway.remove(cluster);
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

    /// Runs the clocks. `answered` is the latest response, of any type, that Envoy has answered.
    pub fn tick(&mut self, now: Duration, answered: u64) -> Overdue {
        let mut overdue = Overdue::default();
        let (mut released, mut late) = (Vec::new(), Vec::new());
        for clock in self.underway.clocks.values_mut() {
            if !clock.read && answered >= clock.nonce {
                (clock.read, clock.since) = (true, now);
            }
        }
        for (_, clock) in self.underway.clocks.iter() {
            let age = now.saturating_sub(clock.since);
            if !clock.read {
                overdue.unread = overdue.unread.max((age >= PROBE_AFTER).then_some(clock.nonce));
                continue;
            }
            for cluster in clock.clusters.iter().take_while(|_| age >= ELSEWHERE_AFTER) {
                let fed = self.underway.is_fed(cluster);
                let accepted = self.underway.accepted.contains(cluster);
                if age >= WARMING_LIMIT {
                    late.push((fed, clock.nonce, cluster, accepted));
                } else if fed && age >= GRACE {
                    released.push(cluster);
                } else if accepted {
                    overdue.unfed.push(cluster);
                }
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
        self.underway.exclude_mentioned(slots);
    }

    fn warm(&mut self, cluster: Slot) {
        self.underway.remove(cluster);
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
}
