//! Follows chosen changes from their publication to each Envoy's answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use isoline_base::Str;
use isoline_resource::ResourceId;

use super::hub::StreamId;
use super::slots::{Slot, SlotSet};
use super::store::{Stamp, Store, Version};
use super::watch::Cx;

/// The oldest makes room for another.
const MOST_TRACES: usize = 64;
/// For each trace. Any further one goes untold.
const MOST_RESOURCES: usize = 1024;
const LIFETIME: Duration = Duration::from_secs(600);

/// Hears what becomes of one change. It is called under the cache's lock, and must not block.
pub trait Witness: Send + Sync {
    /// Whether this resource is a part of the change.
    fn concerns(&self, resource: &ResourceId) -> bool;

    /// These resources have new versions, or with `None`, are gone.
    fn published(&self, resources: &[(ResourceId, Option<Version>)]);

    /// An Envoy has accepted some of them, or with its `objection`, refused one.
    fn answered(&self, envoy: &Str, resources: &[ResourceId], objection: Option<&str>);

    /// Whether anybody still cares.
    fn is_present(&self) -> bool;
}

/// Empty unless somebody watches.
#[derive(Default)]
pub struct Traces(Vec<Trace>);

struct Trace {
    witness: Arc<dyn Witness>,
    since: Stamp,
    /// What is published with the same stamp joins it.
    is_open: bool,
    /// Each with the last nonce before it was published.
    resources: BTreeMap<Slot, (ResourceId, u64)>,
    answered: BTreeMap<StreamId, SlotSet>,
}

impl Traces {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn open(&mut self, since: Stamp, witness: Arc<dyn Witness>) {
        if self.0.len() == MOST_TRACES {
            self.0.remove(0);
        }
        let (resources, answered) = Default::default();
        self.0.push(Trace { witness, since, is_open: true, resources, answered });
    }

    pub fn close(&mut self, witness: &Arc<dyn Witness>) {
        self.0.retain_mut(|trace| {
            trace.is_open &= !Arc::ptr_eq(&trace.witness, witness);
            trace.is_open || !trace.resources.is_empty()
        });
    }

    pub fn expire(&mut self, now: Duration) {
        self.0.retain(|trace| trace.witness.is_present() && now < trace.since.time() + LIFETIME);
        self.0.shrink_to_fit();
    }

    pub fn forget_stream(&mut self, stream: StreamId) {
        self.0.iter_mut().for_each(|trace| _ = trace.answered.remove(&stream));
    }

    pub fn published(&mut self, slots: &[Slot], since: Option<Stamp>, nonce: u64, store: &Store) {
        for trace in self.0.iter_mut().filter(|it| it.is_open && Some(it.since) == since) {
            let mut news = Vec::new();
            for (slot, row) in slots.iter().filter_map(|&slot| Some((slot, store.row(slot)?))) {
                let id = ResourceId { kind: row.kind, name: row.name.clone() };
                if trace.resources.len() < MOST_RESOURCES && trace.witness.concerns(&id) {
                    trace.resources.insert(slot, (id.clone(), nonce));
                    news.push((id, row.entry.as_ref().map(|entry| entry.version)));
                }
            }
            if !news.is_empty() {
                trace.witness.published(&news);
            }
        }
    }
}

/// Tells of an answer about `slots`. `carries` says whether the response was as new as a change to
/// a slot that was caused at a stamp, and published after a nonce.
pub fn note_answer(
    slots: &SlotSet,
    objection: Option<&str>,
    carries: impl Fn(Slot, Stamp, u64, &Store) -> bool,
    cx: &mut Cx<'_>,
) {
    let store = &cx.shared.store;
    for Trace { witness, since, resources, answered, .. } in &mut cx.shared.traces.0 {
        let mut news = Vec::new();
        for (&slot, (id, nonce)) in resources.iter().filter(|(slot, _)| slots.contains(**slot)) {
            // The slot of a removed resource may have gone to another name.
            let is_same =
                store.row(slot).is_some_and(|it| it.kind == id.kind && it.name == id.name);
            if is_same
                && carries(slot, *since, *nonce, store)
                && answered.entry(cx.id).or_default().insert(slot)
            {
                news.push(id.clone());
            }
        }
        if !news.is_empty() {
            witness.answered(&cx.peer.node, &news, objection);
        }
    }
}
