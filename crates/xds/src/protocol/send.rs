//! Making a response, and recording what it gives Envoy.

use std::sync::Arc;

use isoline_resource::ResourceType;

use super::message::Response;
use super::offer::Put;
use super::slots::{Slot, SlotSet};
use super::store::{Entry, Stamp};
use super::variants::Item;
use super::watch::{Cx, Flight, Watch};

/// Flights beyond this are merged, so a client that never answers costs bounded memory.
const MAX_FLIGHTS: usize = 1024;

impl Watch {
    /// Makes one response, and records it as sent.
    pub fn send(&mut self, puts: Vec<Put>, gone: SlotSet, cx: &mut Cx<'_>) -> Response {
        cx.shared.nonce += 1;
        let nonce = cx.shared.nonce;
        let mut flight = Flight { nonce, single: puts.len() == 1, gone, ..Flight::default() };
        let mut items = Vec::with_capacity(puts.len());
        for (slot, entry) in puts {
            flight.puts.insert(slot);
            flight.probe |= self.suspects.remove(slot);
            if self.news.contains(slot) {
                flight.note(self.take_news(slot, &entry, cx));
            }
            items.push(self.record_put(slot, entry, cx));
        }
        let absent = flight.gone.iter().map(|slot| cx.shared.store.name(slot)).collect();
        flight.gone.iter().for_each(|slot| self.record_removal(slot, cx));
        let mut all = flight.puts.clone();
        all.add_all(&flight.gone);
        let is_awaited =
            |&slot: &Slot| cx.peer.fresh.contains(slot) || cx.peer.warming.underway.awaits(slot);
        flight.feeds = all.iter().filter(is_awaited).collect();
        self.owed.remove_all(&all);
        self.ground(&all);
        self.flying.add_all(&all);
        self.flights.push_back(flight);
        if self.flights.len() > MAX_FLIGHTS
            && let (Some(oldest), Some(next)) = (self.flights.pop_front(), self.flights.front_mut())
        {
            next.absorb(&oldest);
        }
        (self.opening, self.reply) = (false, false);
        cx.peer.silent_since.get_or_insert(cx.shared.now);
        self.unanswered = self.unanswered.saturating_add(1);
        Response { kind: self.kind, nonce, items, absent }
    }

    /// When the change to `entry` was caused. That is not kept for a version that is outdated.
    fn take_news(&mut self, slot: Slot, entry: &Arc<Entry>, cx: &Cx<'_>) -> Option<Stamp> {
        let row = cx.shared.store.row(slot)?;
        row.entry.as_ref().filter(|latest| Arc::ptr_eq(latest, entry))?;
        self.news.remove(slot);
        row.since
    }

    fn record_put(&mut self, slot: Slot, entry: Arc<Entry>, cx: &mut Cx<'_>) -> Item {
        let latest = cx.shared.store.entry(slot);
        let is_current = latest.is_some_and(|latest| Arc::ptr_eq(latest, &entry));
        if is_current {
            self.current.insert(slot);
        } else if self.directs_traffic() {
            self.current.remove(slot);
            cx.peer.pins.add((cx.id, slot), &entry.needs);
        }
        if is_current || latest.is_none() {
            self.dirty.remove(slot);
        }
        if latest.is_none() {
            self.doom(slot, cx);
        }
        self.held.insert(slot);
        self.staged.remove(&slot);
        if self.supplies_clusters(cx) {
            start_warming(slot, &entry, self.opening, cx);
        } else if self.kind == ResourceType::Listener && cx.peer.pins.is_unknown((cx.id, slot)) {
            // A listener from another release may have had other config sources. Its successor
            // then warms on the same names without asking for them.
            let kinds = [ResourceType::Scopes, ResourceType::Routes, ResourceType::Secret];
            repeat_needs(&entry, &kinds, cx);
        } else if self.kind == ResourceType::Listener {
            // Envoy drops its scopes with their last listener, tells nobody, and never asks again.
            repeat_needs(&entry, &[ResourceType::Scopes], cx);
        }
        let audience = cx.shape.audience(&cx.peer.place);
        cx.shared.variants.item(is_current.then_some(slot), entry, &audience, &mut cx.peer.variants)
    }

    fn record_removal(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        for set in [&mut self.dirty, &mut self.doomed, &mut self.held, &mut self.settling] {
            set.remove(slot);
        }
        self.suspects.remove(slot);
        if self.supplies_clusters(cx) {
            cx.peer.warming.forget(slot);
            cx.peer.pins.inherited.remove(slot);
        }
    }
}

fn start_warming(cluster: Slot, entry: &Entry, opening: bool, cx: &mut Cx<'_>) {
    // A changed cluster warms until its assignment comes again, and does not ask for it.
    repeat_needs(entry, &[ResourceType::Endpoints], cx);
    // One from another release may have had another config source for its client certificate.
    if cx.peer.pins.inherited.contains(cluster) {
        repeat_needs(entry, &[ResourceType::Secret], cx);
    }
    let shared = &*cx.shared;
    let assignment = (entry.needs.iter())
        .filter(|&need| shared.store.kind(need) == Some(ResourceType::Endpoints))
        // After a reconnect, a separate stream that is already back is this cluster's own. Later
        // it is another's: a new cluster opens one for itself, and warms until that is answered.
        .find(|&need| !opening || !shared.has_stream_for(cx.peer_id, need));
    cx.peer.warming.sent(cluster, assignment, shared.nonce, shared.now);
}

/// Has the stream send what `entry` needs of `kinds` after it, changed or not.
pub fn repeat_needs(entry: &Entry, kinds: &[ResourceType], cx: &mut Cx<'_>) {
    if !cx.shape.is_aggregated() {
        return;
    }
    for need in entry.needs.iter() {
        if let Some(kind) = cx.shared.store.kind(need).filter(|kind| kinds.contains(kind)) {
            cx.peer.repeat[kind as usize].insert(need);
        }
    }
}
