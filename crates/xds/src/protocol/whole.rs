//! State-of-the-world CDS, LDS and SRDS, where every response lists all that Envoy is to keep.
//!
//! A resource cannot be sent alone here. The culprit of a NACK is read from Envoy's message, or
//! else found by halving the changes on top of the last accepted state.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use isoline_base::Str;
use isoline_resource::{ResourceId, ResourceType};

use super::hub::Event;
use super::message::Response;
use super::offer::Ready;
use super::rejections::{Rejection, shorten};
use super::send::repeat_needs;
use super::slot_map::SlotMap;
use super::slots::{Slot, SlotSet};
use super::variants::Item;
use super::watch::{Cx, Flight, Watch};

/// Starts the message of an Envoy that applied all but the resources it goes on to name.
const PARTLY_APPLIED: &str = "Error adding/updating ";

#[derive(Default)]
pub struct Whole {
    /// What the next response repeats, outdated and removed resources included.
    shown: SlotMap<Item>,
    /// The part of `shown` that may differ from the cache, which therefore does not keep its needs.
    outdated: SlotSet,
    /// The accepted versions of what is in flight.
    before: BTreeMap<Slot, Item>,
    /// Put back to an earlier version, which may warm again.
    reverted: SlotSet,
    /// Removals that were in a rejected response.
    unconfirmed: SlotSet,
    /// Changes in `shown` that have had no verdict. The next response counts them as its own.
    parked: SlotSet,
    /// How many suspects to try at once.
    probe_size: usize,
    /// A NACK has left it unclear what Envoy holds, until all in flight is answered.
    draining: bool,
    /// Envoy holds a state from an earlier stream, so leaving a suspect out could remove it.
    pub blind: bool,
}

impl Whole {
    /// Whether Envoy has refused a response as a whole, and no part of it can be blamed.
    pub fn is_refused_unnamed(&self) -> bool {
        self.blind && !self.draining && !self.parked.is_empty()
    }

    pub fn hide(&mut self, slot: Slot) {
        self.shown.remove(slot);
        self.before.remove(&slot);
        self.reverted.remove(slot);
        self.parked.remove(slot);
        self.outdated.remove(slot);
    }

    pub fn outdate(&mut self, slot: Slot) {
        if self.shown.contains(slot) {
            self.outdated.insert(slot);
        }
    }

    pub fn accepted(&mut self, puts: &SlotSet) {
        (self.blind, self.draining) = (false, false);
        for slot in puts.iter() {
            self.before.remove(&slot);
        }
    }

    fn revert(&mut self, slot: Slot) {
        match self.before.remove(&slot) {
            Some(item) => {
                self.shown.insert(slot, item);
                self.reverted.insert(slot);
                self.outdated.insert(slot);
            }
            None if self.blind => {}
            None => {
                self.shown.remove(slot);
                self.outdated.remove(slot);
            }
        }
    }

    pub fn exclude_mentioned(&self, slots: &mut SlotSet) {
        slots.remove_all(&self.unconfirmed);
        let outdated = self.outdated.iter().filter_map(|slot| self.shown.get(slot));
        for item in outdated.chain(self.before.values()) {
            slots.remove_all(&item.entry.needs);
        }
    }
}

impl Watch {
    /// Whether a search for a culprit must hear from Envoy before anything else is sent.
    pub fn awaits_verdict(&self, cx: &Cx<'_>) -> bool {
        self.whole.as_ref().is_some_and(|whole| {
            let searching = whole.draining || self.flights.iter().any(|flight| flight.probe);
            searching && !self.flights.is_empty() && !self.is_unanswerable(cx)
        })
    }

    /// The first clusters after a reconnect may remove one that an old route uses. Separate
    /// streams come back at random times, so this waits until the new routes can follow at once.
    pub fn awaits_routes(&self, cx: &mut Cx<'_>) -> bool {
        let is_back = |table| cx.shared.has_stream_for(cx.peer_id, table);
        let waits = self.opening
            && self.supplies_clusters(cx)
            && self.whole.as_ref().is_some_and(|whole| whole.blind)
            && !cx.shape.is_aggregated()
            && !cx.peer.is_introduced(cx.shared.now)
            && !cx.shared.store.present(ResourceType::Routes).iter().all(is_back);
        if waits {
            cx.peer.waiting.insert(cx.id);
        }
        waits
    }

    pub fn send_whole(&mut self, ready: Ready, cx: &mut Cx<'_>) -> Option<Response> {
        let Ready { mut puts, mut gone, .. } = ready;
        if puts.is_empty() && gone.is_empty() && !self.reply {
            return None;
        }
        // An empty list would remove the scopes that Envoy brought along. It has had its answer.
        if self.keeps_scopes(cx) && self.whole.as_ref().is_some_and(|whole| whole.blind) {
            if take(&mut self.reply) {
                // Listeners may have waited for it.
                cx.shared.wake.push(cx.id);
            }
            return None;
        }
        let mut whole = self.whole.take()?;
        if !self.is_unanswerable(cx) && puts.iter().any(|put| self.suspects.contains(put.0)) {
            puts.retain(|put| self.suspects.contains(put.0));
            puts.truncate(whole.probe_size.max(1));
        }
        let mut slots: SlotSet = puts.iter().map(|put| put.0).collect();
        let parked = take(&mut whole.parked);
        for slot in parked.iter().filter(|&slot| !gone.contains(slot)) {
            if let Some(item) = whole.shown.get(slot).filter(|_| slots.insert(slot)) {
                puts.push((slot, item.entry.clone()));
            }
        }
        let unconfirmed = take(&mut whole.unconfirmed);
        let is_still_gone = |&slot: &Slot| cx.shared.store.entry(slot).is_none();
        gone.add_all(&unconfirmed.iter().filter(is_still_gone).collect());
        gone.iter().for_each(|slot| whole.hide(slot));
        for slot in slots.without(&self.flying).filter(|&slot| !parked.contains(slot)) {
            whole.before.extend(whole.shown.get(slot).map(|item| (slot, item.clone())));
        }
        // If a response in flight is rejected, this one is the first to start its clusters.
        whole.reverted.add_all(&self.flying);
        for slot in take(&mut whole.reverted).iter() {
            if let Some(item) = whole.shown.get(slot) {
                repeat_needs(&item.entry, &[ResourceType::Endpoints], cx);
            }
        }
        self.whole = Some(whole);
        let order: Vec<_> = puts.iter().map(|put| put.0).collect();
        let mut response = self.send(puts, gone, cx);
        let whole = self.whole.as_mut()?;
        for (slot, item) in order.into_iter().zip(response.items) {
            match cx.shared.store.entry(slot) {
                Some(latest) if Arc::ptr_eq(latest, &item.entry) => whole.outdated.remove(slot),
                _ => whole.outdated.insert(slot),
            };
            whole.shown.insert(slot, item);
        }
        response.items = Vec::with_capacity(whole.shown.len());
        response.items.extend(whole.shown.values().cloned());
        response.absent = Vec::new();
        Some(response)
    }

    /// Envoy answered several responses at once, with the last nonce and the error of any.
    pub fn ask_again(&mut self, flight: &Flight, cx: &mut Cx<'_>) {
        if self.supplies_clusters(cx) {
            for slot in flight.puts.iter() {
                cx.peer.warming.restart(slot, cx.shared.nonce, cx.shared.now);
            }
        }
        let Some(whole) = &mut self.whole else { return };
        whole.parked.add_all(&flight.puts);
        whole.unconfirmed.add_all(&flight.gone);
        whole.draining = true;
        self.reply = true;
    }

    pub fn whole_rejected(&mut self, mut flight: Flight, message: &str, cx: &mut Cx<'_>) {
        let Some(whole) = &mut self.whole else { return };
        if let Some((_, list)) = message.split_once(PARTLY_APPLIED) {
            let named = named_in(list, self.kind, cx);
            for slot in named.common(&flight.puts).collect::<Vec<_>>() {
                flight.puts.remove(slot);
                self.whole.iter_mut().for_each(|whole| whole.revert(slot));
                self.blame(slot, message, cx);
            }
            self.accepted(&flight, cx);
        } else if !self.flights.is_empty() || !whole.parked.is_empty() {
            // Later responses repeat these changes, so this answer is not the last word on them.
            self.ask_again(&flight, cx);
        } else if whole.blind {
            whole.parked.add_all(&flight.puts);
            whole.unconfirmed.add_all(&flight.gone);
            whole.draining = false;
            let (node, message) = (cx.peer.node.clone(), shorten(message));
            let id = ResourceId { kind: self.kind, name: Str::new("*") };
            let rejection = Rejection { id, message: message.clone() };
            cx.peer.last_rejection = Some(Box::new((rejection, cx.shared.now)));
            cx.shared.events.push(Event::RejectedUnnamed { node, kind: self.kind, message });
        } else {
            whole.unconfirmed.add_all(&flight.gone);
            // Without a change to take out, sending again would only be rejected again.
            self.reply |= !flight.gone.is_empty() && !flight.puts.is_empty();
            flight.puts.iter().for_each(|slot| whole.revert(slot));
            whole.probe_size = if flight.single { usize::MAX } else { flight.puts.len() / 2 };
            for slot in flight.puts.iter() {
                if flight.single { self.blame(slot, message, cx) } else { self.suspect(slot, cx) }
            }
        }
    }
}

/// The resources in a list of the form `name: reason, name: reason`.
fn named_in(list: &str, kind: ResourceType, cx: &Cx<'_>) -> SlotSet {
    list.split_whitespace()
        .filter_map(|word| Str::existing(word.strip_suffix(':')?))
        .filter_map(|name| cx.shared.store.find(kind, &name))
        .collect()
}
