//! What the hub does as time passes.

use std::time::Duration;

use super::{Hub, StreamId};
use crate::protocol::slots::{Slot, SlotSet};

const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

impl Hub {
    /// Sets the time, and counts the clusters stuck warming over all peers.
    pub fn tick(&mut self, now: Duration) -> usize {
        let before = self.shared.now;
        self.shared.now = now.max(before);
        self.peers.iter_mut().for_each(|(id, peer)| peer.tick(id, before, &mut self.shared));
        self.flush_wakes();
        self.shared.traces.expire(now);
        if now >= self.next_sweep {
            self.sweep();
            self.next_sweep = now + SWEEP_INTERVAL;
        }
        self.peers.iter().map(|(_, peer)| peer.warming.stuck.len()).sum()
    }

    /// Frees the slots that nothing mentions.
    pub fn sweep(&mut self) {
        let is_unwatched = |slot: &Slot| !self.shared.by_slot.contains_key(slot);
        let mut unused: SlotSet = self.shared.store.unused().filter(is_unwatched).collect();
        if unused.is_empty() {
            return;
        }
        self.peers.iter().for_each(|(_, peer)| peer.exclude_mentioned(&mut unused));
        for stream in self.unindexed_streams().filter_map(|id| self.streams.get(id)) {
            stream.watches.iter().for_each(|watch| watch.exclude_mentioned(&mut unused));
        }
        self.shared.store.free(&unused);
    }

    /// The streams of which `by_slot` does not tell all that they mention.
    pub fn unindexed_streams(&self) -> impl Iterator<Item = StreamId> {
        self.shared.wide.iter().chain(&self.shared.untidy).copied()
    }
}
