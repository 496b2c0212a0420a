//! The rejections that still stand.

use std::collections::BTreeMap;
use std::mem::take;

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

struct Standing {
    rejection: Rejection,
    streams: Vec<StreamId>,
    /// The resource has changed since, perhaps only in a part that was not at fault.
    outdated: bool,
}

#[derive(Default)]
pub struct Rejections {
    by_slot: BTreeMap<Slot, Standing>,
    pub changed: bool,
}

impl Rejections {
    /// Says whether this is the first stream to refuse this version of the resource.
    pub fn add(&mut self, slot: Slot, stream: StreamId, rejection: Rejection) -> bool {
        let Some(standing) = self.by_slot.get_mut(&slot) else {
            self.by_slot
                .insert(slot, Standing { rejection, streams: vec![stream], outdated: false });
            self.changed = true;
            return true;
        };
        if !standing.streams.contains(&stream) {
            standing.streams.push(stream);
        }
        let first = take(&mut standing.outdated);
        if first {
            // Even with the same words, the new version may have other objects to blame.
            self.changed = true;
            standing.rejection = rejection;
        }
        first
    }

    /// The resource has a new version. Its rejection stands until Envoy has judged that.
    pub fn outdate(&mut self, slot: Slot) {
        if let Some(standing) = self.by_slot.get_mut(&slot) {
            standing.outdated = true;
        }
    }

    /// `stream` has accepted the resource, or no longer wants it.
    pub fn withdraw(&mut self, slot: Slot, stream: StreamId) {
        if let Some(Standing { streams, .. }) = self.by_slot.get_mut(&slot) {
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

    /// Each stream with each rejection of its own.
    pub fn refusers(&self) -> impl Iterator<Item = (StreamId, &Rejection)> {
        self.by_slot
            .values()
            .flat_map(|it| it.streams.iter().map(|&stream| (stream, &it.rejection)))
    }

    pub fn list(&self) -> Vec<Rejection> {
        let mut all: Vec<_> = self.by_slot.values().map(|it| it.rejection.clone()).collect();
        all.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        all
    }
}
