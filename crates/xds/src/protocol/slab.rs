//! Values under small reusable keys.

use super::slots::{SlotSet, insert_tightly};

/// Hands out the lowest free key, so that the tail empties and its memory returns.
pub struct Slab<T> {
    cells: Vec<Option<T>>,
    free: SlotSet,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { cells: Vec::new(), free: SlotSet::default() }
    }
}

impl<T> Slab<T> {
    /// The key that the next value gets.
    pub fn next_key(&self) -> u32 {
        self.free.iter().next().unwrap_or(self.cells.len() as u32)
    }

    /// Every key in use is below this.
    pub fn end(&self) -> u32 {
        self.cells.len() as u32
    }

    pub fn insert(&mut self, value: T) -> u32 {
        let key = self.next_key();
        if self.free.remove(key) {
            self.cells[key as usize] = Some(value);
        } else {
            insert_tightly(&mut self.cells, key as usize, Some(value));
        }
        key
    }

    pub fn remove(&mut self, key: u32) -> Option<T> {
        let value = self.cells.get_mut(key as usize)?.take()?;
        self.free.insert(key);
        while self.cells.pop_if(|cell| cell.is_none()).is_some() {
            self.free.remove(self.cells.len() as u32);
        }
        if self.cells.len() < self.cells.capacity() / 4 {
            self.cells.shrink_to(self.cells.len() * 2);
        }
        Some(value)
    }

    pub fn get(&self, key: u32) -> Option<&T> {
        self.cells.get(key as usize)?.as_ref()
    }

    pub fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        self.cells.get_mut(key as usize)?.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.cells).filter_map(|(key, cell)| Some((key, cell.as_ref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.cells.iter_mut().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut T)> {
        (0..).zip(&mut self.cells).filter_map(|(key, cell)| Some((key, cell.as_mut()?)))
    }
}
