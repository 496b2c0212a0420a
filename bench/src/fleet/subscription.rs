//! What one Envoy holds, wants and owes of one type.

use std::mem;

use super::catalog::{Edition, Name};
use super::response::Receipt;

#[derive(Default)]
pub struct Subscription {
    /// Whether Envoy has ever asked for this type.
    pub opened: bool,
    /// Whether the current stream still owes its first response.
    pub unanswered: bool,
    pub to_ack: Vec<Receipt>,
    /// The last acknowledgement, which state-of-the-world requests repeat.
    pub accepted: Receipt,
    /// By name. It is 12 bytes for each, since 500 Envoys may each hold 50,000 resources.
    slots: Vec<Slot>,
    wanted: usize,
    missing: usize,
    /// The names about which the server may have to be told.
    touched: Vec<Name>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    held: Option<Edition>,
    /// How many resources need it. A wildcard type has none.
    holders: u32,
    /// Whether something is warming on it.
    missing: bool,
    /// Whether the server has been asked for it.
    subscribed: bool,
}

/// The names to ask for, and those to give up.
#[derive(Default)]
pub struct Interest {
    pub gained: Vec<Name>,
    pub lost: Vec<Name>,
}

impl Subscription {
    pub fn is_settled(&self) -> bool {
        !self.unanswered && !self.is_warming()
    }

    pub fn is_warming(&self) -> bool {
        self.missing > 0
    }

    pub fn wants_any(&self) -> bool {
        self.wanted > 0
    }

    pub fn wants(&self, name: Name) -> bool {
        self.slots.get(name.0 as usize).is_some_and(|slot| slot.holders > 0)
    }

    pub fn wanted(&self) -> impl Iterator<Item = Name> {
        (0..).zip(&self.slots).filter(|(_, slot)| slot.holders > 0).map(|(name, _)| Name(name))
    }

    pub fn edition(&self, name: Name) -> Option<Edition> {
        self.slots.get(name.0 as usize)?.held
    }

    pub fn held(&self) -> impl Iterator<Item = Edition> {
        self.slots.iter().filter_map(|slot| slot.held)
    }

    /// Takes the server's answer for a name, and gives what was held before.
    pub fn replace(&mut self, name: Name, edition: Option<Edition>) -> Option<Edition> {
        self.set_missing(name, false);
        mem::replace(&mut self.slot(name).held, edition)
    }

    pub fn set_missing(&mut self, name: Name, missing: bool) {
        let before = mem::replace(&mut self.slot(name).missing, missing);
        self.missing = self.missing + usize::from(missing) - usize::from(before);
    }

    pub fn want(&mut self, name: Name) {
        self.slot(name).holders += 1;
        if self.slot(name).holders == 1 {
            self.wanted += 1;
            self.set_missing(name, true);
            self.ask_again(name);
        }
    }

    pub fn unwant(&mut self, name: Name) {
        self.slot(name).holders -= 1;
        if self.slot(name).holders == 0 {
            self.wanted -= 1;
            self.replace(name, None);
            self.touched.push(name);
        }
    }

    pub fn ask_again(&mut self, name: Name) {
        self.slot(name).subscribed = false;
        self.touched.push(name);
    }

    /// Forgets what was said on the last connection.
    pub fn disconnect(&mut self) {
        (self.to_ack, self.accepted.nonce) = Default::default();
        self.slots.iter_mut().for_each(|slot| slot.subscribed = false);
        self.touched = self.wanted().collect();
    }

    /// What has changed since the last call.
    pub fn take_interest(&mut self) -> Interest {
        let mut interest = Interest::default();
        for name in mem::take(&mut self.touched) {
            let slot = self.slot(name);
            let wanted = slot.holders > 0;
            match (mem::replace(&mut slot.subscribed, wanted), wanted) {
                (false, true) => interest.gained.push(name),
                (true, false) => interest.lost.push(name),
                _ => {}
            }
        }
        interest
    }

    fn slot(&mut self, Name(name): Name) -> &mut Slot {
        let name = name as usize;
        if name >= self.slots.len() {
            self.slots.resize(name + 1, Slot::default());
        }
        &mut self.slots[name]
    }
}
