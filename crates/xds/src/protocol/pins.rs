//! What the outdated routes and listeners of one Envoy still use, and so must not be removed.

use std::collections::BTreeMap;

use super::hub::StreamId;
use super::slots::{Slot, SlotSet};

/// A route table or listener, on the stream that carries it.
pub type Holder = (StreamId, Slot);

#[derive(Default)]
struct Pin {
    /// The needs of every outdated version that Envoy may hold.
    all: SlotSet,
    /// The needs of the last of them.
    latest: SlotSet,
    /// Envoy may hold a version from before this stream, whose needs are not known.
    unknown: bool,
}

/// Empty for an Envoy that is up to date.
#[derive(Default)]
pub struct Pins {
    by_holder: BTreeMap<Holder, Pin>,
    /// The clusters that Envoy brought along: all that an unknown version can use.
    pub inherited: SlotSet,
}

impl Pins {
    pub fn add(&mut self, holder: Holder, needs: &SlotSet) {
        let pin = self.by_holder.entry(holder).or_default();
        pin.all.add_all(needs);
        pin.latest = needs.clone();
    }

    pub fn add_unknown(&mut self, holder: Holder) {
        self.by_holder.entry(holder).or_default().unknown = true;
    }

    pub fn is_unknown(&self, holder: Holder) -> bool {
        self.by_holder.get(&holder).is_some_and(|pin| pin.unknown)
    }

    pub fn latest(&self, holder: Holder) -> Option<&SlotSet> {
        self.by_holder.get(&holder).map(|pin| &pin.latest)
    }

    /// Envoy has taken the last outdated version, and so let go of the earlier ones.
    pub fn keep_latest(&mut self, holder: Holder) -> bool {
        let Some(pin) = self.by_holder.get_mut(&holder) else { return false };
        pin.all = pin.latest.clone();
        pin.unknown = false;
        true
    }

    pub fn release(&mut self, holder: Holder) -> bool {
        self.by_holder.remove(&holder).is_some()
    }

    pub fn release_stream(&mut self, stream: StreamId) {
        let own = (stream, Slot::MIN)..=(stream, Slot::MAX);
        self.by_holder.extract_if(own, |_, _| true).for_each(drop);
    }

    pub fn exclude_pinned(&self, slots: &mut SlotSet) {
        let mut unknown = false;
        for pin in self.by_holder.values() {
            slots.remove_all(&pin.all);
            unknown |= pin.unknown;
            if slots.is_empty() {
                return;
            }
        }
        if unknown {
            slots.remove_all(&self.inherited);
        }
    }

    pub fn exclude_mentioned(&self, slots: &mut SlotSet) {
        slots.remove_all(&self.inherited);
        for (&(_, slot), pin) in &self.by_holder {
            slots.remove(slot);
            slots.remove_all(&pin.all);
        }
    }
}
