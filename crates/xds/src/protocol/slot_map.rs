//! Values by slot, at little more than their own size.

use std::mem::replace;

use super::slots::{Slot, insert_tightly, split, trim};

/// The non-empty pages of 64 slots, sorted by position.
pub struct SlotMap<T>(Vec<Page<T>>);

struct Page<T> {
    position: u32,
    bits: u64,
    /// One for each bit that is set.
    values: Vec<T>,
}

impl<T> Page<T> {
    fn rank(&self, bit: u64) -> usize {
        (self.bits & (bit - 1)).count_ones() as usize
    }
}

impl<T> Default for SlotMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> SlotMap<T> {
    fn find(&self, position: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&position, |page| page.position)
    }

    /// The index of the page with `slot`, and of its value there.
    fn locate(&self, slot: Slot) -> Option<(usize, usize)> {
        let (position, bit) = split(slot);
        let at = self.find(position).ok()?;
        (self.0[at].bits & bit != 0).then(|| (at, self.0[at].rank(bit)))
    }

    pub fn contains(&self, slot: Slot) -> bool {
        self.locate(slot).is_some()
    }

    pub fn get(&self, slot: Slot) -> Option<&T> {
        self.locate(slot).map(|(page, at)| &self.0[page].values[at])
    }

    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        self.locate(slot).map(|(page, at)| &mut self.0[page].values[at])
    }

    pub fn insert(&mut self, slot: Slot, value: T) -> Option<T> {
        let (position, bit) = split(slot);
        let at = self.find(position).unwrap_or_else(|at| {
            insert_tightly(&mut self.0, at, Page { position, bits: 0, values: Vec::new() });
            at
        });
        let page = &mut self.0[at];
        let rank = page.rank(bit);
        if page.bits & bit != 0 {
            return Some(replace(&mut page.values[rank], value));
        }
        page.bits |= bit;
        if page.values.len() == page.values.capacity() {
            // Eight at a time fills a page exactly.
            page.values.reserve_exact(if page.values.is_empty() {
                1
            } else {
                8 - page.values.len() % 8
            });
        }
        page.values.insert(rank, value);
        None
    }

    pub fn remove(&mut self, slot: Slot) -> Option<T> {
        let (at, rank) = self.locate(slot)?;
        let page = &mut self.0[at];
        page.bits &= !split(slot).1;
        let value = page.values.remove(rank);
        if page.values.is_empty() {
            self.0.remove(at);
            trim(&mut self.0);
        }
        Some(value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|page| &page.values)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|page| page.values.len()).sum()
    }
}
