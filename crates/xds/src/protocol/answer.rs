//! What an ACK or a NACK tells a watch.

use isoline_resource::{ResourceId, ResourceType};

use super::hub::Event;
use super::rejections::{Rejection, shorten};
use super::scopes::lacks_its_scopes;
use super::slots::{Slot, SlotSet};
use super::store::Store;
use super::traces::note_answer;
use super::watch::{Cx, Flight, Watch};

impl Watch {
    /// Envoy has answered every response of this type up to `nonce`.
    pub fn answer(&mut self, nonce: u64, error: Option<&str>, cx: &mut Cx<'_>) {
        (self.unanswered, cx.peer.silent_since) = (0, None);
        let is_in_turn = self.kind != ResourceType::Secret || nonce > cx.peer.overtaking;
        if is_in_turn && nonce > cx.peer.answered {
            cx.peer.answered = nonce;
            cx.peer.first_answer.get_or_insert(cx.shared.now);
        }
        let is_joint = self.flights.get(1).is_some_and(|second| second.nonce <= nonce);
        let Some(flight) = self.land(nonce) else { return };
        match error {
            Some(_) if self.whole.is_some() && is_joint => self.ask_again(&flight, cx),
            Some(message) if self.whole.is_some() => self.whole_rejected(flight, message, cx),
            Some(message) => self.rejected(&flight, message, cx),
            None => {
                cx.shared.delivered = flight.since;
                self.accepted(&flight, cx);
            }
        }
    }

    /// The flights up to `nonce`, as one.
    fn land(&mut self, nonce: u64) -> Option<Flight> {
        let mut landed = self.flights.pop_front_if(|flight| flight.nonce <= nonce)?;
        while let Some(later) = self.flights.pop_front_if(|flight| flight.nonce <= nonce) {
            landed.absorb(&later);
            landed.nonce = later.nonce;
        }
        landed.single &= landed.nonce == nonce;
        if self.flights.is_empty() {
            self.flights.shrink_to_fit();
        }
        self.flying.remove_all(&landed.puts);
        self.flying.remove_all(&landed.gone);
        Some(landed)
    }

    pub fn accepted(&mut self, flight: &Flight, cx: &mut Cx<'_>) {
        // The first clusters after a reconnect may have removed one that an old route uses, so the
        // new routes are urgent. A new cluster has asked for its assignment by now. The others are
        // warm, and their streams are only backing off.
        let is_urgent =
            !cx.shape.is_aggregated() && self.whole.as_ref().is_some_and(|whole| whole.blind);
        if let Some(whole) = &mut self.whole {
            whole.accepted(&flight.puts);
        }
        for slot in flight.puts.iter() {
            cx.shared.rejections.withdraw(slot, cx.id);
            match self.kind {
                ResourceType::Cluster if self.supplies_clusters(cx) => {
                    cx.peer.warming.accepted(slot);
                    if is_urgent {
                        let is_watched = |need| cx.shared.has_stream_for(cx.peer_id, need);
                        cx.peer.warming.presume_fed(slot, is_watched);
                    }
                }
                ResourceType::Listener => drop(self.settling.insert(slot)),
                ResourceType::Routes => self.replaced(slot, cx),
                _ => {}
            }
        }
        self.removed(&flight.gone, cx);
        feed(flight, cx);
        if !cx.shared.traces.is_empty() {
            self.tell_accepted(flight, cx);
        }
    }

    fn tell_accepted(&self, flight: &Flight, cx: &mut Cx<'_>) {
        let carries = |slot, since, nonce, store: &Store| {
            // A version that waited for its clusters goes out after its successor is published.
            let is_latest = store.row(slot).is_some_and(|row| row.since == Some(since));
            flight.nonce > nonce && !(is_latest && self.news.contains(slot))
        };
        let mut slots = flight.puts.clone();
        slots.add_all(&flight.gone);
        note_answer(&slots, None, carries, cx);
    }

    fn rejected(&mut self, flight: &Flight, message: &str, cx: &mut Cx<'_>) {
        self.removed(&flight.gone, cx);
        if flight.single || flight.puts.is_empty() {
            flight.puts.iter().for_each(|slot| self.blame(slot, message, cx));
            feed(flight, cx);
            return;
        }
        // Envoy applied any subset, and recorded the version of none.
        flight.puts.iter().for_each(|slot| self.suspect(slot, cx));
        for slot in flight.feeds.iter() {
            if self.wants(slot) {
                self.owe(slot);
                // Also one that has left the cache, or the same batch would go again.
                self.suspects.insert(slot);
            }
        }
    }

    /// Has `slot` sent again, apart from the others.
    pub fn suspect(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        if self.supplies_clusters(cx) {
            cx.peer.warming.doubt(slot);
        }
        if !self.wants(slot) {
            cx.unpin(slot);
        } else if cx.shared.store.entry(slot).is_some() {
            self.dirty.insert(slot);
            self.suspects.insert(slot);
        }
    }

    /// Envoy refuses the version of `slot` that it was sent. That version is not offered again.
    pub fn blame(&mut self, slot: Slot, message: &str, cx: &mut Cx<'_>) {
        let is_current = self.current.contains(slot);
        if self.supplies_clusters(cx) {
            if is_current { cx.peer.warming.give_up(slot) } else { cx.peer.warming.doubt(slot) }
        }
        if !self.wants(slot) {
            cx.unpin(slot);
        }
        if !is_current {
            return;
        }
        let id = ResourceId { kind: self.kind, name: cx.shared.store.name(slot) };
        let rejection = Rejection { id, message: shorten(message) };
        cx.peer.last_rejection = Some(Box::new((rejection.clone(), cx.shared.now)));
        note_answer(&SlotSet::from_iter([slot]), Some(&rejection.message), |_, _, _, _| true, cx);
        if cx.shared.rejections.add(slot, cx.id, rejection.clone()) {
            cx.shared.events.push(Event::Rejected { node: cx.peer.node.clone(), rejection });
        }
    }

    /// Finishes the accepted listeners that have their routes and secrets. Until then Envoy
    /// serves with the versions before them.
    pub fn settle(&mut self, cx: &mut Cx<'_>) {
        let is_early = cx.loading_scopes;
        for slot in self.settling.clone().iter().take_while(|_| !is_early) {
            let needs = match cx.shared.store.entry(slot) {
                Some(entry) if self.current.contains(slot) => Some(&entry.needs),
                _ => cx.peer.pins.latest((cx.id, slot)),
            };
            if needs.is_some_and(|needs| lacks_its_scopes(needs, cx)) {
                // It may never warm, so the next version goes ahead and the last keeps its pins.
                self.settling.remove(slot);
            } else if needs.is_none_or(|needs| needs.common(&cx.peer.fresh).next().is_none()) {
                self.settling.remove(slot);
                self.replaced(slot, cx);
            }
        }
        if !self.settling.is_empty() {
            cx.peer.waiting.insert(cx.id);
        }
    }

    /// Envoy serves with the version that it was last sent, and no earlier one.
    fn replaced(&self, slot: Slot, cx: &mut Cx<'_>) {
        if self.current.contains(slot) || !self.wants(slot) {
            cx.unpin(slot);
        } else if cx.peer.pins.keep_latest((cx.id, slot)) {
            cx.peer.wake_waiting(cx.shared);
        }
    }

    fn removed(&self, gone: &SlotSet, cx: &mut Cx<'_>) {
        if self.directs_traffic() {
            gone.iter()
                .filter(|&slot| !self.outlives_removal(slot))
                .for_each(|slot| cx.unpin(slot));
        }
    }
}

/// Whatever warms on the names in `flight` has had its answer.
fn feed(flight: &Flight, cx: &mut Cx<'_>) {
    for slot in flight.feeds.iter() {
        cx.peer.warming.fed(slot, flight.nonce);
        if cx.peer.fresh.remove(slot) {
            cx.peer.wake_waiting(cx.shared);
        }
    }
}
