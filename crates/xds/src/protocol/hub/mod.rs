//! The store and everyone who watches it.

mod inspect;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use isoline_base::Str;
use isoline_resource::ResourceType;
use smallvec::SmallVec;

pub use self::inspect::Progress;
use super::message::{Request, Response, Shape};
use super::peer::Peer;
use super::rejections::{Rejection, Rejections};
use super::scopes::is_loading_scopes;
use super::slab::Slab;
use super::slots::Slot;
use super::store::{Entry, Prepared, Replaced, Stamp, Store};
use super::traces::Traces;
use super::variants::{Item, Variants};
use super::watch::{Cx, Watch};

pub type StreamId = u32;
pub type PeerId = u32;

/// The order in which a stream offers its types.
const ORDER: [ResourceType; 7] = [
    ResourceType::Runtime,
    ResourceType::Cluster,
    ResourceType::Endpoints,
    ResourceType::Listener,
    ResourceType::Secret,
    ResourceType::Scopes,
    ResourceType::Routes,
];

/// Something for the log.
#[derive(Debug, PartialEq)]
pub enum Event {
    Rejected { node: Str, rejection: Rejection },
    RejectedUnnamed { node: Str, kind: ResourceType, message: String },
    Stuck { node: Str, cluster: Str, others: usize },
}

/// What to do once the lock is released.
pub struct Effects {
    pub wakers: Vec<Waker>,
    pub events: Vec<Event>,
    pub rejections_changed: bool,
}

/// A request would take its stream past the limit on names.
#[derive(Debug, PartialEq)]
pub struct TooManyNames;

/// The part of the hub that a step of any watch may touch.
#[derive(Default)]
pub struct Shared {
    pub store: Store,
    pub variants: Variants,
    pub rejections: Rejections,
    pub traces: Traces,
    /// Streams that every change is shown to: ADS, and those that have used the wildcard.
    pub wide: Vec<StreamId>,
    /// The other streams, by the names that they watch.
    pub by_slot: BTreeMap<Slot, SmallVec<[(StreamId, PeerId); 1]>>,
    /// Those of them that may also mention names which they do not watch.
    pub untidy: BTreeSet<StreamId>,
    pub wake: Vec<StreamId>,
    pub events: Vec<Event>,
    /// The oldest change in the response that the last request accepted.
    pub delivered: Option<Stamp>,
    /// The last nonce used. Nonces order all responses.
    pub nonce: u64,
    pub now: Duration,
}

impl Shared {
    /// Whether one of the separate streams of `peer` watches `slot` by name.
    pub fn has_stream_for(&self, peer: PeerId, slot: Slot) -> bool {
        self.by_slot.get(&slot).is_some_and(|all| all.iter().any(|&(_, other)| other == peer))
    }
}

struct Stream {
    peer: PeerId,
    /// The peer of its connection, which on ADS is another.
    connection: PeerId,
    shape: Shape,
    woken: bool,
    waker: Option<Waker>,
    watches: SmallVec<[Watch; 1]>,
}

#[derive(Default)]
pub struct Hub {
    shared: Shared,
    streams: Slab<Box<Stream>>,
    peers: Slab<Peer>,
    wakers: Vec<Waker>,
    next_sweep: Duration,
}

impl Hub {
    pub fn new(first_nonce: u64) -> Self {
        Self { shared: Shared { nonce: first_nonce, ..Shared::default() }, ..Self::default() }
    }

    /// Returns what the caller should drop once it has released the lock.
    pub fn publish(
        &mut self,
        changes: Vec<Prepared>,
        since: Option<Stamp>,
    ) -> (Vec<Arc<Entry>>, Vec<Prepared>) {
        let (mut old, mut unchanged) = (Vec::new(), Vec::new());
        let (mut audience, mut traced) = (Vec::new(), Vec::new());
        for change in changes {
            match self.shared.store.apply(change, since) {
                Ok(replaced) => {
                    self.announce(&replaced, &mut audience);
                    traced.extend((!self.shared.traces.is_empty()).then_some(replaced.slot));
                    old.extend(replaced.old);
                }
                Err(change) => unchanged.push(change),
            }
        }
        let Shared { traces, nonce, store, .. } = &mut self.shared;
        traces.published(&traced, since, *nonce, store);
        (old, unchanged)
    }

    pub fn traces(&mut self) -> &mut Traces {
        &mut self.shared.traces
    }

    fn announce(&mut self, replaced: &Replaced, audience: &mut Vec<StreamId>) {
        let &Replaced { slot, kind, ref old, ref orphans } = replaced;
        self.shared.variants.evict(slot);
        match self.shared.store.entry(slot) {
            Some(_) => self.shared.rejections.outdate(slot),
            None => self.shared.rejections.clear(slot),
        }
        if let (ResourceType::Endpoints, Some(old), None) =
            (kind, old, self.shared.store.entry(slot))
        {
            self.peers.values_mut().for_each(|peer| peer.warming.underway.keep_parting(slot, old));
        }
        if !orphans.is_empty() {
            self.peers.values_mut().for_each(|peer| peer.wake_waiting(&mut self.shared));
        }
        audience.clone_from(&self.shared.wide);
        let narrow = self.shared.by_slot.get(&slot).into_iter().flatten();
        audience.extend(narrow.map(|&(stream, _)| stream));
        for &id in audience.iter() {
            self.step(id, |watches, cx| {
                if let Some(watch) = watches.iter_mut().find(|watch| watch.kind == kind) {
                    watch.changed(slot, old.as_deref(), cx);
                }
            });
        }
        self.flush_wakes();
    }

    /// Makes the peer that the separate streams of a connection share.
    pub fn connect(&mut self) -> PeerId {
        self.peers.insert(Peer::new(self.shared.nonce))
    }

    /// Lets go of a peer, which lasts until its streams have closed too.
    pub fn disconnect(&mut self, id: PeerId) {
        let Some(peer) = self.peers.get_mut(id) else { return };
        peer.holders -= 1;
        if peer.holders == 0 {
            self.shared.variants.release(&peer.variants);
            self.peers.remove(id);
        }
    }

    pub fn open(&mut self, connection: PeerId, shape: Shape) -> StreamId {
        let peer = match self.peers.get_mut(connection) {
            Some(shared) if !shape.is_aggregated() => {
                shared.holders += 1;
                connection
            }
            _ => self.connect(),
        };
        let watches = SmallVec::new();
        let stream = Stream { peer, connection, shape, woken: false, waker: None, watches };
        let id = self.streams.insert(Box::new(stream));
        if let Some(peer) = self.peers.get_mut(peer).filter(|_| shape.is_aggregated()) {
            peer.aggregated = Some(id);
            self.shared.wide.push(id);
        }
        id
    }

    pub fn close(&mut self, id: StreamId) {
        self.step(id, |watches, cx| {
            watches.iter_mut().for_each(|watch| watch.close(cx));
            cx.peer.pins.release_stream(id);
            cx.peer.early.remove(&id);
            cx.peer.wake_waiting(cx.shared);
        });
        self.shared.wide.retain(|&other| other != id);
        self.shared.untidy.remove(&id);
        self.shared.traces.forget_stream(id);
        if let Some(stream) = self.streams.remove(id) {
            self.disconnect(stream.peer);
        }
        self.flush_wakes();
    }

    /// The stream is to be polled next, and is not woken for that.
    pub fn request(
        &mut self,
        id: StreamId,
        request: &Request,
        max_names: usize,
    ) -> Result<(), TooManyNames> {
        if let Some(stream) = self.streams.get_mut(id) {
            stream.waker = None;
        }
        let outcome = self.step(id, |watches, cx| {
            if let Some(node) = &request.node {
                (cx.peer.node, cx.peer.place) = (node.clone(), request.place.clone());
            }
            cx.shared.wake.push(id);
            let Some(watch) = watches.iter_mut().find(|watch| watch.kind == request.kind) else {
                add_watch(watches, Watch::open(request, max_names, cx)?);
                return Ok(());
            };
            watch.resubscribe(request, max_names, cx)?;
            if let Some(nonce) = request.nonce.filter(|&nonce| nonce <= cx.shared.nonce) {
                watch.answer(nonce, request.error.as_deref(), cx);
            }
            Ok(())
        });
        self.flush_wakes();
        outcome.unwrap_or(Ok(()))
    }

    /// Whether the names that no resource has stay within `most` bytes after `request`.
    pub fn has_room_for(&self, request: &Request, most: usize) -> bool {
        // The default gateway has no limit, and its requests may name every resource.
        if most == usize::MAX {
            return true;
        }
        let held = request.versions.iter().map(|(name, _)| name);
        self.shared.store.has_room(request.kind, request.names.iter().flatten().chain(held), most)
    }

    /// All that the stream may send now, in order. `waker` is woken when there may be more.
    ///
    /// Called only once the previous responses are written, so a slow reader skips versions.
    pub fn poll(&mut self, id: StreamId, waker: &Waker) -> Vec<Response> {
        let mut responses = Vec::new();
        let Some(stream) = self.streams.get_mut(id) else { return responses };
        stream.waker = Some(waker.clone());
        if take(&mut stream.woken) {
            self.step(id, |watches, cx| {
                if cx.peer.cannot_ask_for_clusters(cx.shared.now) {
                    add_watch(watches, Watch::unasked_clusters(cx));
                }
                cx.loading_scopes = is_loading_scopes(watches, cx.peer);
                offer_awaited_secrets(watches, cx, &mut responses);
                for watch in watches {
                    watch.take_requests_of_peer(cx);
                    watch.offer(cx, &mut responses);
                }
                cx.peer.waive_probe();
            });
            self.flush_wakes();
        }
        responses
    }

    /// The secrets that the stream was asked for, to be written ahead of the responses that wait.
    /// None of those may be about secrets, since each type stays in order.
    pub fn poll_secrets(&mut self, id: StreamId) -> Vec<Response> {
        let mut responses = Vec::new();
        self.step(id, |watches, cx| {
            offer_awaited_secrets(watches, cx, &mut responses);
            cx.peer.overtaking = responses.last().map_or(cx.peer.overtaking, |last| last.nonce);
        });
        self.flush_wakes();
        responses
    }

    /// When the oldest change that the last request accepted was caused, if that is measured.
    pub fn take_delivered(&mut self) -> Option<Stamp> {
        self.shared.delivered.take()
    }

    pub fn items(&self) -> Vec<(ResourceType, Item)> {
        let rows = self.shared.store.rows();
        rows.filter_map(|(_, row)| Some((row.kind, Item::plain(row.entry.clone()?)))).collect()
    }

    pub fn rejections(&self) -> Vec<Rejection> {
        self.shared.rejections.list()
    }

    pub fn take_effects(&mut self) -> Effects {
        Effects {
            wakers: take(&mut self.wakers),
            events: take(&mut self.shared.events),
            rejections_changed: take(&mut self.shared.rejections.changed),
        }
    }

    fn step<T>(
        &mut self,
        id: StreamId,
        step: impl FnOnce(&mut SmallVec<[Watch; 1]>, &mut Cx<'_>) -> T,
    ) -> Option<T> {
        let stream = self.streams.get_mut(id)?;
        let mut cx = Cx {
            shared: &mut self.shared,
            peer: self.peers.get_mut(stream.peer)?,
            peer_id: stream.peer,
            id,
            shape: stream.shape,
            removing_clusters: false,
            loading_scopes: false,
        };
        let result = step(&mut stream.watches, &mut cx);
        cx.shared.wake.extend(take(&mut cx.peer.warming.unblocked));
        Some(result)
    }

    fn flush_wakes(&mut self) {
        for id in self.shared.wake.drain(..) {
            if let Some(stream) = self.streams.get_mut(id) {
                stream.woken = true;
                self.wakers.extend(stream.waker.take());
            }
        }
        self.shared.wake.shrink_to(1024);
    }

    /// How many names have a slot.
    #[cfg(test)]
    pub fn slots_in_use(&self) -> usize {
        self.shared.store.rows().count()
    }
}

/// A handshake may be waiting for them.
fn offer_awaited_secrets(watches: &mut [Watch], cx: &mut Cx<'_>, out: &mut Vec<Response>) {
    let is_awaited = |it: &&mut Watch| it.kind == ResourceType::Secret && !it.owed.is_empty();
    watches.iter_mut().filter(is_awaited).for_each(|watch| watch.offer(cx, out));
}

fn add_watch(watches: &mut SmallVec<[Watch; 1]>, watch: Watch) {
    watches.push(watch);
    watches.sort_by_key(|watch| ORDER.iter().position(|&kind| kind == watch.kind));
}
