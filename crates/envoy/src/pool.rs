//! Values that many contributions share under one name.

use std::sync::Arc;

use isoline_base::{Str, Table};
use smallvec::SmallVec;

/// One holder fewer, or one more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Release = -1,
    Acquire = 1,
}

/// The values held under one name, with how many hold each, newest last.
///
/// There is more than one only while a change works its way through the holders.
pub struct Claims<T>(SmallVec<[(Arc<T>, usize); 1]>);

impl<T> Default for Claims<T> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T: Eq> Claims<T> {
    pub fn count(&mut self, value: &Arc<T>, step: Step) {
        match (step, self.position(value)) {
            (Step::Acquire, at) => {
                let holders = at.map_or(0, |at| self.0.remove(at).1);
                self.0.push((value.clone(), holders + 1));
            }
            (Step::Release, Some(at)) if self.0[at].1 > 1 => self.0[at].1 -= 1,
            (Step::Release, Some(at)) => {
                self.0.remove(at);
                self.0.shrink_to_fit();
            }
            (Step::Release, None) => {}
        }
    }

    pub fn newest(&self) -> Option<&Arc<T>> {
        self.0.last().map(|(value, _)| value)
    }

    fn position(&self, value: &Arc<T>) -> Option<usize> {
        self.0.iter().position(|(held, _)| held == value)
    }
}

/// Reference-counted values by name, which reports the net change between flushes.
pub struct Pool<T> {
    slots: Table<Str, Slot<T>>,
    touched: Vec<Str>,
}

struct Slot<T> {
    claims: Claims<T>,
    served: Option<Arc<T>>,
}

/// The value served under `name` went from `old` to `new`.
pub struct Swap<T> {
    pub name: Str,
    pub old: Option<Arc<T>>,
    pub new: Option<Arc<T>>,
}

impl<T> Swap<T> {
    pub fn steps(&self) -> impl Iterator<Item = (&Arc<T>, Step)> {
        let old = self.old.iter().map(|old| (old, Step::Release));
        old.chain(self.new.iter().map(|new| (new, Step::Acquire)))
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { slots: Table::default(), touched: Vec::new() }
    }
}

impl<T: Eq> Pool<T> {
    pub fn count(&mut self, name: Str, value: &Arc<T>, step: Step) {
        let empty = || Slot { claims: Claims::default(), served: None };
        self.slots.get_or_insert_with(name.clone(), empty).claims.count(value, step);
        self.touched.push(name);
    }

    /// As of the last flush.
    pub fn served(&self, name: &Str) -> Option<&Arc<T>> {
        self.slots.get(name)?.served.as_ref()
    }

    /// The changes since the last call, by name.
    pub fn flush(&mut self) -> Vec<Swap<T>> {
        let mut swaps = Vec::new();
        for name in std::mem::take(&mut self.touched) {
            let Some(slot) = self.slots.get_mut(&name) else { continue };
            let new = slot.claims.newest().cloned();
            let old = std::mem::replace(&mut slot.served, new.clone());
            if new.is_none() {
                self.slots.remove(&name);
            }
            if old != new {
                swaps.push(Swap { name, old, new });
            }
        }
        swaps.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        swaps
    }
}
