//! Deciding what a watch may send now.

use std::mem::take;
use std::sync::Arc;

use isoline_resource::ResourceType;

use super::message::Response;
use super::slots::{Slot, SlotSet};
use super::store::{Entry, Stamp};
use super::variants::Item;
use super::watch::{Cx, Flight, Watch, is_root};

/// Up to this many updates at once go one to a response. Envoy applies part of a batch that it
/// rejects and then lists wrong versions; a single resource is applied whole or not at all.
const SINGLY_UP_TO: usize = 512;
/// The same for assignments, which come in floods and are all but never rejected.
const ASSIGNMENTS_SINGLY_UP_TO: usize = 16;
/// The most resources in a response that is allowed to be split.
const BATCH: usize = 4096;
/// Suspects in flight at once, on delta.
const PROBES: usize = 256;
/// Flights beyond this are merged, so a client that never answers costs bounded memory.
const MAX_FLIGHTS: usize = 1024;
/// A separate stream stops here. Flow control alone would let each of thousands queue a history.
const MAX_UNANSWERED: u8 = 16;

pub type Put = (Slot, Arc<Entry>);

/// What a watch is free to send.
#[derive(Default)]
pub struct Ready {
    pub puts: Vec<Put>,
    /// Removals, and names that are asked for and missing.
    pub gone: SlotSet,
    /// Something waits for a cluster.
    blocked: bool,
}

impl Watch {
    pub fn offer(&mut self, cx: &mut Cx<'_>, out: &mut Vec<Response>) {
        self.settle(cx);
        cx.removing_clusters |= self.kind == ResourceType::Cluster && !self.doomed.is_empty();
        let idle = self.dirty.is_empty() && self.doomed.is_empty() && !self.reply;
        let throttled = !cx.shape.is_aggregated() && self.unanswered >= MAX_UNANSWERED;
        if idle || throttled || self.awaits_verdict(cx) || self.awaits_routes(cx) {
            return;
        }
        let mut ready = self.choose(cx);
        // Envoy goes ready on the first response, and state-of-the-world removes what it omits.
        let all_at_once =
            self.opening && (self.whole.is_some() || is_root(self.kind) && self.held.is_empty());
        if all_at_once && ready.blocked {
            return;
        }
        ready.gone.add_all(&self.removable(cx));
        if self.whole.is_some() {
            out.extend(self.send_whole(ready, cx));
        } else if all_at_once || self.sends_scopes_together(&ready) {
            out.push(self.send(ready.puts, ready.gone, cx));
        } else {
            self.send_parts(ready, cx, out);
        }
    }

    /// A listener that warms goes ready on the first scopes, and answers 404 for the rest.
    fn sends_scopes_together(&self, ready: &Ready) -> bool {
        self.kind == ResourceType::Scopes && !ready.puts.is_empty() && self.suspects.is_empty()
    }

    /// An Envoy that has come from a replica with scopes still drains the listeners that use them.
    pub fn keeps_scopes(&self, cx: &Cx<'_>) -> bool {
        self.kind == ResourceType::Scopes && cx.shared.store.present(self.kind).is_empty()
    }

    pub fn take_requests_of_peer(&mut self, cx: &mut Cx<'_>) {
        if !cx.shape.is_aggregated() {
            return;
        }
        let mut again = take(&mut cx.peer.repeat[self.kind as usize]);
        if self.kind == ResourceType::Endpoints && take(&mut cx.peer.refeed) {
            again = self.names.clone();
        }
        for slot in again.iter() {
            if self.wants(slot) {
                self.owe(slot);
            }
        }
        let is_answered = self.kind != ResourceType::Cluster
            && self.kind != ResourceType::Runtime
            && self.kind != ResourceType::Scopes
            && !self.opening
            && (self.wildcard || !self.names.is_empty());
        if is_answered && take(&mut cx.peer.probe) {
            self.reply = true;
        }
    }

    fn choose(&mut self, cx: &mut Cx<'_>) -> Ready {
        let mut ready = Ready::default();
        // One version of a large resource at a time: the next is chosen when Envoy is done.
        let in_turn = self.directs_traffic() || self.whole.is_some() && !self.is_unanswerable(cx);
        let mut room = self.room_for_probes(cx);
        let (dirty, suspects) = (self.due(cx), self.suspects.clone());
        for slot in dirty.without(&suspects).chain(dirty.common(&suspects)) {
            if suspects.contains(slot) && room == 0 {
                break;
            }
            if in_turn && (self.flying.contains(slot) || self.settling.contains(slot)) {
                continue;
            }
            let entry =
                cx.shared.store.entry(slot).or_else(|| cx.peer.warming.underway.parting(slot));
            let chosen = ready.puts.len();
            match entry.cloned() {
                Some(entry) if self.directs_traffic() => match self.release(slot, entry, cx) {
                    Some(entry) => ready.puts.push((slot, entry)),
                    None => ready.blocked = true,
                },
                Some(entry) => ready.puts.push((slot, entry)),
                None if self.owed.contains(slot) => drop(ready.gone.insert(slot)),
                None => drop(self.dirty.remove(slot)),
            }
            room -= usize::from(suspects.contains(slot) && ready.puts.len() > chosen);
        }
        ready
    }

    /// What to look at now. A first sync is taken a batch at a time, which keeps the lock and the
    /// stream's queue short, and lets changes in between.
    fn due(&self, cx: &mut Cx<'_>) -> SlotSet {
        let mut due = self.dirty.clone();
        let is_never_held_back =
            matches!(self.kind, ResourceType::Endpoints | ResourceType::Secret)
                && self.suspects.is_empty();
        if is_never_held_back && self.owed.len() > BATCH {
            due.remove_all(&self.owed);
            due.add_all(&self.owed.iter().take(BATCH).collect());
            cx.shared.wake.push(cx.id);
        }
        due
    }

    /// The version of a route table or listener whose clusters Envoy has, if there is one.
    fn release(&mut self, slot: Slot, entry: Arc<Entry>, cx: &mut Cx<'_>) -> Option<Arc<Entry>> {
        let store = &cx.shared.store;
        if cx.peer.hides_clusters(cx.shared.now)
            && entry.needs.iter().any(|need| store.kind(need) == Some(ResourceType::Cluster))
        {
            cx.peer.early.insert(cx.id);
            return None;
        }
        let warming = &mut cx.peer.warming;
        let is_coming =
            |&need: &Slot| store.entry(need).is_some() || warming.underway.contains(need);
        let blockers: Vec<_> = entry.needs.common(&warming.pending).filter(is_coming).collect();
        let Some(&blocker) = blockers.last() else { return Some(entry) };
        if let Some(staged) = self.staged.get(&slot) {
            let own: Vec<_> = staged.needs.common(&warming.pending).collect();
            let Some(&last) = own.last() else { return Some(staged.clone()) };
            if own.iter().all(|&cluster| warming.underway.contains(cluster)) {
                warming.block(cx.id, last);
                warming.block(cx.id, blocker);
                return None;
            }
            self.staged.remove(&slot);
        }
        // A cluster that was not sent yet could leave the cache and never come.
        let unsent = blockers.iter().copied().find(|&cluster| !warming.underway.contains(cluster));
        if unsent.is_none() {
            self.current.insert(slot);
            self.staged.insert(slot, entry);
        }
        warming.block(cx.id, unsent.unwrap_or(blocker));
        None
    }

    /// The doomed resources that nothing uses which Envoy may hold.
    fn removable(&self, cx: &mut Cx<'_>) -> SlotSet {
        if self.keeps_scopes(cx) {
            return SlotSet::default();
        }
        let mut free = self.doomed.clone();
        if free.is_empty() || self.kind == ResourceType::Listener {
            return free;
        }
        let too_soon = match self.kind {
            ResourceType::Cluster => !cx.peer.is_introduced(cx.shared.now),
            ResourceType::Endpoints => cx.removing_clusters,
            _ => false,
        };
        if too_soon {
            free = SlotSet::default();
        }
        cx.peer.pins.exclude_pinned(&mut free);
        let free: SlotSet = free.iter().filter(|&slot| !cx.shared.store.is_needed(slot)).collect();
        if free != self.doomed {
            cx.peer.waiting.insert(cx.id);
        }
        free
    }

    fn send_parts(&mut self, ready: Ready, cx: &mut Cx<'_>, out: &mut Vec<Response>) {
        let Ready { mut puts, mut gone, blocked } = ready;
        // A new listener may want the port of one that goes.
        if self.kind == ResourceType::Listener && !gone.is_empty() {
            out.push(self.send(Vec::new(), take(&mut gone), cx));
        }
        let suspects: Vec<_> = puts.extract_if(.., |put| self.suspects.contains(put.0)).collect();
        // A name that Envoy lists no version for is sent on any reconnect, so a batch is safe.
        let has_version_at_stake =
            |put: &mut Put| cx.shape.delta && (self.wildcard || self.held.contains(put.0));
        let mut singles: Vec<_> = puts.extract_if(.., has_version_at_stake).collect();
        let is_flood = singles.len()
            > match self.kind {
                ResourceType::Endpoints => ASSIGNMENTS_SINGLY_UP_TO,
                _ => SINGLY_UP_TO,
            };
        if is_flood {
            puts.append(&mut singles);
        }
        for batch in puts.chunks(BATCH) {
            out.push(self.send(batch.to_vec(), SlotSet::default(), cx));
        }
        for put in singles.into_iter().chain(suspects) {
            out.push(self.send(vec![put], SlotSet::default(), cx));
        }
        // Envoy's reconnect backoff resets only on a response, however empty.
        let is_backing_off = cx.shape.delta && cx.peer.resumed.is_some();
        let answer_is_coming = self.opening && blocked && !is_backing_off;
        if !gone.is_empty() || self.reply && !answer_is_coming {
            out.push(self.send(Vec::new(), gone, cx));
        }
    }

    fn room_for_probes(&self, cx: &Cx<'_>) -> usize {
        if self.suspects.is_empty() || self.whole.is_some() || self.is_unanswerable(cx) {
            return usize::MAX;
        }
        // A state-of-the-world client may answer several responses with one request.
        let limit = if cx.shape.delta { PROBES } else { 1 };
        limit.saturating_sub(self.flights.iter().filter(|flight| flight.probe).count())
    }

    /// Whether Envoy withholds its answers for as long as some cluster is stuck.
    pub fn is_unanswerable(&self, cx: &Cx<'_>) -> bool {
        self.supplies_clusters(cx) && !cx.peer.warming.stuck.is_empty()
    }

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
        let is_new = self.held.insert(slot);
        self.staged.remove(&slot);
        if self.supplies_clusters(cx) {
            start_warming(slot, &entry, self.opening, cx);
        } else if self.kind == ResourceType::Listener && cx.peer.pins.is_unknown((cx.id, slot)) {
            // A listener from another release may have had other config sources. Its successor
            // then warms on the same names without asking for them.
            let kinds = [ResourceType::Scopes, ResourceType::Routes, ResourceType::Secret];
            repeat_needs(&entry, &kinds, cx);
        } else if self.kind == ResourceType::Listener && is_new && cx.peer.resumed.is_some() {
            // Envoy goes on listing the scopes that it dropped with their last listener.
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
