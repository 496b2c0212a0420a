//! Values that many contributions share under one name.

use std::sync::Arc;

use hashbrown::HashMap;
use isoline_base::Str;
use smallvec::SmallVec;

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
    pub fn acquire(&mut self, value: &Arc<T>) {
        let holders = self.position(value).map_or(0, |at| self.0.remove(at).1);
        self.0.push((value.clone(), holders + 1));
    }

    pub fn release(&mut self, value: &Arc<T>) {
        let Some(at) = self.position(value) else { return };
        self.0[at].1 -= 1;
        if self.0[at].1 == 0 {
            self.0.remove(at);
            self.0.shrink_to_fit();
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
    slots: HashMap<Str, Slot<T>>,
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

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { slots: HashMap::new(), touched: Vec::new() }
    }
}

impl<T: Eq> Pool<T> {
    pub fn acquire(&mut self, name: Str, value: &Arc<T>) {
        let empty = || Slot { claims: Claims::default(), served: None };
        self.slots.entry(name.clone()).or_insert_with(empty).claims.acquire(value);
        self.touched.push(name);
    }

    pub fn release(&mut self, name: Str, value: &Arc<T>) {
        if let Some(slot) = self.slots.get_mut(&name) {
            slot.claims.release(value);
            self.touched.push(name);
        }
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
