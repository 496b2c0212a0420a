//! Deciding what a watch may send now.

use std::mem::take;
use std::sync::Arc;

use isoline_resource::ResourceType;

use super::message::Response;
use super::slots::{Slot, SlotSet};
use super::store::Entry;
use super::watch::{Cx, Watch, is_root};

/// Up to this many updates at once go one to a response. Envoy applies part of a batch that it
/// rejects and then lists wrong versions; a single resource is applied whole or not at all.
const SINGLY_UP_TO: usize = 512;
/// The same for assignments, which come in floods and are all but never rejected.
const ASSIGNMENTS_SINGLY_UP_TO: usize = 16;
/// The most resources in a response that is allowed to be split.
const BATCH: usize = 4096;
/// Suspects in flight at once, on delta.
const PROBES: usize = 256;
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
                None if self.keeps_scopes(cx) => {
                    self.dirty.remove(slot);
                    self.reply |= self.owed.remove(slot);
                }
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
        if cx.loading_scopes {
            // Envoy may have listed a listener that still warms, and serve with the one before.
            free.remove_all(&cx.peer.pins.inherited);
        }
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
}
