//! One stream's interest in one type.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use isoline_resource::ResourceType;

use super::hub::{PeerId, Shared, StreamId};
use super::message::Shape;
use super::peer::Peer;
use super::slots::{Slot, SlotSet};
use super::store::{Entry, Stamp};
use super::whole::Whole;

/// What a watch sees of the world during one step.
pub struct Cx<'a> {
    pub shared: &'a mut Shared,
    pub peer: &'a mut Peer,
    pub peer_id: PeerId,
    pub id: StreamId,
    pub shape: Shape,
    /// This stream has clusters to remove, which go before their assignments.
    pub removing_clusters: bool,
    /// Scopes or their tables are on their way on this stream, and any listener may warm on them.
    pub loading_scopes: bool,
}

impl Cx<'_> {
    pub fn unpin(&mut self, slot: Slot) {
        if self.peer.pins.release((self.id, slot)) {
            self.peer.wake_waiting(self.shared);
        }
    }
}

/// A response that Envoy has not answered. A slot is only in the latest flight that carried it.
#[derive(Default)]
pub struct Flight {
    pub nonce: u64,
    pub puts: SlotSet,
    pub gone: SlotSet,
    /// Names in it on which a cluster or a listener warms, even if they were sent again since.
    pub feeds: SlotSet,
    /// When the oldest of the changes in it was caused, if any is measured.
    pub since: Option<Stamp>,
    /// It carried one resource, so a NACK names the culprit.
    pub single: bool,
    /// It carried suspects.
    pub probe: bool,
}

impl Flight {
    /// It carries a change that was caused at `since`.
    pub fn note(&mut self, since: Option<Stamp>) {
        self.since = self.since.into_iter().chain(since).min();
    }

    /// Takes over an earlier flight that will get no answer of its own.
    pub fn absorb(&mut self, earlier: &Self) {
        self.puts.add_all(&earlier.puts);
        self.gone.add_all(&earlier.gone);
        self.feeds.add_all(&earlier.feeds);
        self.note(earlier.since);
        self.single = false;
        self.probe |= earlier.probe;
    }
}

pub struct Watch {
    pub kind: ResourceType,
    pub wildcard: bool,
    /// It has listed names, so an empty list no longer means all.
    pub named: bool,
    /// It was opened for Envoy, whose first request is yet to come.
    pub unasked: bool,
    /// Nothing has been sent yet.
    pub opening: bool,
    /// A response is due even if it has nothing new to say.
    pub reply: bool,
    /// Responses since the last answer.
    pub unanswered: u8,
    pub names: SlotSet,
    /// The size of `names`, which a set would have to count.
    pub name_count: usize,
    /// Envoy may hold some version.
    pub held: SlotSet,
    /// Envoy may hold the current version.
    pub current: SlotSet,
    /// To be sent.
    pub dirty: SlotSet,
    /// The part of `dirty` that Envoy waits for, to be answered even if missing.
    pub owed: SlotSet,
    /// The part of `dirty` that is due to a change, not to a first sync or a reconnect.
    pub news: SlotSet,
    /// The part of `dirty` that was in a rejected batch.
    pub suspects: SlotSet,
    /// Held but gone from the cache, to be removed when that is safe.
    pub doomed: SlotSet,
    /// In some flight.
    pub flying: SlotSet,
    /// Listeners that Envoy has accepted and may still be warming.
    pub settling: SlotSet,
    pub flights: VecDeque<Flight>,
    /// Versions that wait for their clusters. One goes out even if it is outdated by then, or
    /// constant changes would never let any through.
    pub staged: BTreeMap<Slot, Arc<Entry>>,
    pub whole: Option<Box<Whole>>,
}

impl Watch {
    pub fn new(kind: ResourceType, shape: Shape) -> Self {
        let is_whole = !shape.delta && is_root(kind);
        Self {
            kind,
            wildcard: false,
            named: false,
            unasked: false,
            opening: true,
            reply: true,
            unanswered: 0,
            names: SlotSet::default(),
            name_count: 0,
            held: SlotSet::default(),
            current: SlotSet::default(),
            dirty: SlotSet::default(),
            owed: SlotSet::default(),
            news: SlotSet::default(),
            suspects: SlotSet::default(),
            doomed: SlotSet::default(),
            flying: SlotSet::default(),
            settling: SlotSet::default(),
            flights: VecDeque::new(),
            staged: BTreeMap::new(),
            whole: is_whole.then(Box::default),
        }
    }

    pub fn wants(&self, slot: Slot) -> bool {
        self.wildcard || self.names.contains(slot)
    }

    /// Whether its resources send traffic to clusters.
    pub fn directs_traffic(&self) -> bool {
        matches!(self.kind, ResourceType::Listener | ResourceType::Routes)
    }

    /// Whether this is the watch from which its Envoy has its clusters.
    pub fn supplies_clusters(&self, cx: &Cx<'_>) -> bool {
        self.kind == ResourceType::Cluster && cx.peer.clusters == Some(cx.id)
    }

    /// Envoy ignores the removal of a route table that a listener, even a draining one, uses.
    pub fn outlives_removal(&self, slot: Slot) -> bool {
        self.kind == ResourceType::Routes && self.names.contains(slot)
    }

    /// The cache has replaced `old` with another version, or with nothing.
    pub fn changed(&mut self, slot: Slot, old: Option<&Entry>, cx: &mut Cx<'_>) {
        if !self.wants(slot) {
            return;
        }
        cx.shared.wake.push(cx.id);
        if let Some(whole) = &mut self.whole {
            whole.outdate(slot);
        }
        if self.current.remove(slot)
            && self.directs_traffic()
            && let Some(old) = old
        {
            cx.peer.pins.add((cx.id, slot), &old.needs);
        }
        self.suspects.remove(slot);
        if cx.shared.store.entry(slot).is_some() {
            self.doomed.remove(slot);
            self.mark_dirty(slot, cx);
            if !self.opening {
                self.news.insert(slot);
            }
            return;
        }
        self.news.remove(slot);
        self.staged.remove(&slot);
        if !self.owed.contains(slot) {
            self.dirty.remove(slot);
        }
        if self.held.contains(slot) {
            self.doom(slot, cx);
        } else if self.supplies_clusters(cx) {
            cx.peer.warming.forget(slot);
        } else if !self.flying.contains(slot) && !self.outlives_removal(slot) {
            cx.unpin(slot);
        }
    }

    pub fn mark_dirty(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        self.dirty.insert(slot);
        if self.supplies_clusters(cx) {
            cx.peer.warming.expect(slot);
        }
    }

    pub fn owe(&mut self, slot: Slot) {
        self.dirty.insert(slot);
        self.owed.insert(slot);
    }

    pub fn doom(&mut self, slot: Slot, cx: &Cx<'_>) {
        // State-of-the-world has no way to remove the other types.
        if cx.shape.delta || self.whole.is_some() {
            self.doomed.insert(slot);
        }
    }

    /// Takes `slots` out of their flights, whose answers no longer speak for them.
    pub fn ground(&mut self, slots: &SlotSet) {
        if self.flying.common(slots).next().is_none() {
            return;
        }
        self.flying.remove_all(slots);
        // The answer to a whole state speaks for what it repeats, too.
        let keep_empty = self.whole.is_some();
        self.flights.retain_mut(|flight| {
            flight.puts.remove_all(slots);
            flight.gone.remove_all(slots);
            keep_empty || [&flight.puts, &flight.gone, &flight.feeds].iter().any(|s| !s.is_empty())
        });
    }

    pub fn exclude_mentioned(&self, slots: &mut SlotSet) {
        for set in [&self.names, &self.held, &self.dirty, &self.flying, &self.settling] {
            slots.remove_all(set);
        }
        self.flights.iter().for_each(|flight| slots.remove_all(&flight.feeds));
        if let Some(whole) = &self.whole {
            whole.exclude_mentioned(slots);
        }
    }
}

/// Whether Envoy asks for all resources of this type, rather than for those that others name.
pub fn is_root(kind: ResourceType) -> bool {
    matches!(kind, ResourceType::Cluster | ResourceType::Listener | ResourceType::Scopes)
}
