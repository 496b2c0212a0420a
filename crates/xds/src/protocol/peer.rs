//! What the watches of one Envoy share, so that it gets its resources in a safe order.

use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use isoline_base::{Place, Str};
use isoline_resource::{Audience, ResourceType};
use strum::EnumCount;

use super::hub::{Event, PeerId, Shared, StreamId};
use super::pins::Pins;
use super::rejections::Rejection;
use super::slots::SlotSet;
use super::warming::{GRACE, WARMING_LIMIT, Warming};

#[derive(Default)]
pub struct Peer {
    pub node: Str,
    pub place: Place,
    /// Its streams, and its connection if they are separate ones.
    pub holders: usize,
    /// Its one stream, on ADS.
    pub aggregated: Option<StreamId>,
    /// The stream on which it watches all clusters.
    pub clusters: Option<StreamId>,
    pub warming: Warming,
    pub pins: Pins,
    /// Route tables and secrets that it has asked for and never taken: a listener warms on them.
    pub fresh: SlotSet,
    /// By type, what must follow a cluster or a listener even if unchanged.
    pub repeat: [SlotSet; ResourceType::COUNT],
    /// By type, whether it has asked.
    pub asked: [bool; ResourceType::COUNT],
    /// Streams that wait for a pin to go or a listener to warm.
    pub waiting: BTreeSet<StreamId>,
    /// Streams that wait for it to say which clusters it holds.
    pub early: BTreeSet<StreamId>,
    /// When it turned out to hold resources from an earlier stream.
    pub resumed: Option<Duration>,
    /// When it first answered, by which time all its opening requests have arrived.
    pub first_answer: Option<Duration>,
    /// The last nonce before it came, and then the latest that it has answered.
    pub answered: u64,
    /// The last secrets that went out of turn. Their answer tells nothing of other responses.
    pub overtaking: u64,
    /// Set to draw an answer from it with an empty response.
    pub probe: bool,
    /// Set to send all its assignments again.
    pub refeed: bool,
    pub variants: Vec<Audience>,
    /// When it was first sent something since its last answer.
    pub silent_since: Option<Duration>,
    /// And when that was.
    pub last_rejection: Option<Box<(Rejection, Duration)>>,
    probed: u64,
    refed: bool,
}

impl Peer {
    pub fn new(last_nonce: u64) -> Self {
        Self { holders: 1, answered: last_nonce, ..Self::default() }
    }

    /// Whether every route that it brought along has been declared.
    pub fn is_introduced(&self, now: Duration) -> bool {
        let Some(resumed) = self.resumed else { return true };
        if self.aggregated.is_none() {
            return now >= resumed + GRACE;
        }
        let asked = |kind| self.asked[kind as usize];
        asked(ResourceType::Listener) && asked(ResourceType::Routes)
            || self.first_answer.is_some_and(|at| now >= at + GRACE)
    }

    /// Whether it holds clusters and may be about to say which.
    pub fn hides_clusters(&self, now: Duration) -> bool {
        let patience = if self.aggregated.is_some() { WARMING_LIMIT } else { GRACE };
        !self.asked[ResourceType::Cluster as usize]
            && self.resumed.is_some_and(|at| now < at + patience)
    }

    /// Whether it came back with a cluster that will not warm, and so never gets to ask for CDS.
    pub fn cannot_ask_for_clusters(&self, now: Duration) -> bool {
        self.aggregated.is_some()
            && self.asked[ResourceType::Listener as usize]
            && !self.asked[ResourceType::Cluster as usize]
            && self.resumed.is_some_and(|at| now >= at + WARMING_LIMIT)
    }

    /// No watch could carry the probe. If it waits for its first listeners, which wait for a
    /// cluster, it is taken to have read that cluster, or each would wait for the other.
    pub fn waive_probe(&mut self) {
        if self.asked[ResourceType::Listener as usize] && take(&mut self.probe) {
            self.answered = self.answered.max(self.probed);
        }
    }

    pub fn wake_waiting(&mut self, shared: &mut Shared) {
        shared.wake.extend(take(&mut self.waiting));
    }

    /// Runs the clocks, which have moved from `before` to `shared.now`.
    pub fn tick(&mut self, id: PeerId, before: Duration, shared: &mut Shared) {
        let now = shared.now;
        if self.is_introduced(now) && !self.is_introduced(before) {
            self.wake_waiting(shared);
        }
        if !self.hides_clusters(now) {
            shared.wake.extend(take(&mut self.early));
        }
        if self.cannot_ask_for_clusters(now) {
            shared.wake.extend(self.aggregated);
        }
        let overdue = self.warming.tick(now, self.answered);
        if self.aggregated.is_none() {
            for &cluster in &overdue.unfed {
                self.warming.presume_fed(cluster, |need| shared.has_stream_for(id, need));
            }
        }
        shared.wake.append(&mut self.warming.unblocked);
        if let Some((&first, others)) = overdue.stuck.split_first() {
            let (node, cluster) = (self.node.clone(), shared.store.name(first));
            shared.events.push(Event::Stuck { node, cluster, others: others.len() });
            shared.wake.extend(self.clusters);
        }
        if overdue.unread.is_some_and(|nonce| nonce > self.probed) {
            (self.probe, self.probed) = (true, shared.nonce);
            shared.wake.extend(self.aggregated);
        }
        // An Envoy that is still starting asks for no listeners, and may be waiting for an
        // assignment that was lost with its last stream although it holds that version.
        let starting = !self.asked[ResourceType::Listener as usize];
        if starting && !self.refed && self.resumed.is_some_and(|at| now >= at + WARMING_LIMIT) {
            (self.refeed, self.refed) = (self.aggregated.is_some(), true);
            shared.wake.extend(self.aggregated);
        }
    }

    pub fn exclude_mentioned(&self, slots: &mut SlotSet) {
        self.warming.exclude_mentioned(slots);
        self.pins.exclude_mentioned(slots);
        for set in self.repeat.iter().chain([&self.fresh]) {
            slots.remove_all(set);
        }
    }
}
