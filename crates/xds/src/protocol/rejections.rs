//! The rejections that still stand.

use std::collections::BTreeMap;

use isoline_resource::ResourceId;

use super::hub::StreamId;
use super::slots::Slot;

/// Envoy may print a whole route table.
const MAX_MESSAGE: usize = 1024;

/// A resource that an Envoy refuses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// The resource.
    pub id: ResourceId,
    /// Envoy's reason, cut short. For a secret, a fixed phrase that quotes nothing.
    pub message: String,
}

pub fn shorten(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE)].to_owned()
}

#[derive(Default)]
pub struct Rejections {
    by_slot: BTreeMap<Slot, (Rejection, Vec<StreamId>)>,
    pub changed: bool,
}

impl Rejections {
    /// Says whether this is the first stream to refuse the resource.
    pub fn add(&mut self, slot: Slot, stream: StreamId, rejection: Rejection) -> bool {
        let (_, streams) = self.by_slot.entry(slot).or_insert((rejection, Vec::new()));
        let first = streams.is_empty();
        if !streams.contains(&stream) {
            streams.push(stream);
        }
        self.changed |= first;
        first
    }

    /// `stream` has accepted the resource, or no longer wants it.
    pub fn withdraw(&mut self, slot: Slot, stream: StreamId) {
        if let Some((_, streams)) = self.by_slot.get_mut(&slot) {
            streams.retain(|&other| other != stream);
            if streams.is_empty() {
                self.clear(slot);
            }
        }
    }

    pub fn clear(&mut self, slot: Slot) {
        self.changed |= self.by_slot.remove(&slot).is_some();
    }

    pub fn is_empty(&self) -> bool {
        self.by_slot.is_empty()
    }

    pub fn list(&self) -> Vec<Rejection> {
        let mut all: Vec<_> = self.by_slot.values().map(|(known, _)| known.clone()).collect();
        all.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        all
    }
}
