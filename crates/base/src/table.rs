//! A hash map for what there is one of for each object.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::mem;
use std::ops::{Index, IndexMut};

use hashbrown::{DefaultHashBuilder, HashTable};

/// Below this, giving room back saves less than it costs.
const LEAST_ROOM: usize = 8;

/// A hash map whose memory follows its length.
///
/// An ordinary one has up to twice as many slots as entries, doubles again when entries come and
/// go, and never shrinks. This keeps its entries side by side, so that only their positions need
/// spare slots. It iterates in no particular order.
pub struct Table<K, V> {
    entries: Vec<(K, V)>,
    positions: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), positions: HashTable::new(), hasher: Default::default() }
    }
}

impl<K, V> Table<K, V> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every key with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&K, &V)> + Clone {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    /// Every key with its value, to change.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// Every value.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> + Clone {
        self.entries.iter().map(|(_, value)| value)
    }

    /// The bytes that the table itself has allocated.
    pub fn allocated(&self) -> usize {
        self.entries.capacity() * size_of::<(K, V)>() + self.positions.allocation_size()
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    /// Whether `key` has an entry.
    pub fn contains_key(&self, key: &K) -> bool {
        self.position(key).is_some()
    }

    /// The value at `key`.
    pub fn get(&self, key: &K) -> Option<&V> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    /// The value at `key`, to change.
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    /// The table's own key that equals `key`.
    pub fn get_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&K>
    where
        K: Borrow<Q>,
    {
        self.position(key).map(|at| &self.entries[at].0)
    }

    /// The value at `key`, which `new` makes if there is none.
    pub fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let at = self.position(&key).unwrap_or_else(|| self.push(key, new()));
        &mut self.entries[at].1
    }

    /// Sets the value at `key`, and returns the one before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(old) = self.get_mut(&key) {
            return Some(mem::replace(old, value));
        }
        self.push(key, value);
        None
    }

    /// Takes out the value at `key`.
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let Self { entries, positions, hasher } = self;
        let found =
            positions.find_entry(hasher.hash_one(key), |&at| entries[at as usize].0 == *key);
        let (gap, _) = found.ok()?.remove();
        let (_, value) = entries.swap_remove(gap as usize);
        let last = entries.len();
        if let Some((moved, _)) = entries.get(gap as usize)
            && let Some(at) = positions.find_mut(hasher.hash_one(moved), |&at| at as usize == last)
        {
            *at = gap;
        }
        if entries.capacity() > 2 * last + LEAST_ROOM {
            entries.shrink_to(last + last / 4);
            self.reindex();
        }
        Some(value)
    }

    /// Inserts `value` or, given none, removes. Returns the value before.
    pub fn set(&mut self, key: &K, value: Option<V>) -> Option<V>
    where
        K: Clone,
    {
        match value {
            Some(value) => self.insert(key.clone(), value),
            None => self.remove(key),
        }
    }

    fn position<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let is_key = |&at: &u32| self.entries[at as usize].0.borrow() == key;
        self.positions.find(self.hasher.hash_one(key), is_key).map(|&at| at as usize)
    }

    fn push(&mut self, key: K, value: V) -> usize {
        let at = self.entries.len();
        if at == self.entries.capacity() {
            self.entries.reserve_exact(at / 4 + 1);
        }
        if at == self.positions.capacity() {
            self.reindex();
        }
        self.entries.push((key, value));
        self.note_position(at);
        at
    }

    /// Starts the positions afresh, which clears the slots that removals have used up.
    fn reindex(&mut self) {
        let len = self.entries.len();
        self.positions = HashTable::with_capacity(len + len / 8 + 1);
        (0..len).for_each(|at| self.note_position(at));
    }

    fn note_position(&mut self, at: usize) {
        let hash = |&at: &u32| self.hasher.hash_one(&self.entries[at as usize].0);
        // Memory runs out long before positions do.
        let at = at as u32;
        self.positions.insert_unique(hash(&at), at, hash);
    }
}

/// Panics without an entry, as a slice does past its end.
#[expect(clippy::expect_used, reason = "indexing says that the entry is there")]
impl<K: Hash + Eq, V> Index<K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        self.get(&key).expect("an entry for the key")
    }
}

#[expect(clippy::expect_used, reason = "indexing says that the entry is there")]
impl<K: Hash + Eq, V> IndexMut<K> for Table<K, V> {
    fn index_mut(&mut self, key: K) -> &mut V {
        self.get_mut(&key).expect("an entry for the key")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_answers_as_any_map_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (Table::default(), BTreeMap::new());
        for step in 0..40_000 {
            let key = random.u32(..500);
            // Tides of insertions and removals make it grow and shrink.
            let value = (random.u8(..10) < [9, 1][step / 4000 % 2]).then_some(step);
            let before = match value {
                Some(value) => model.insert(key, value),
                None => model.remove(&key),
            };
            assert_eq!(table.set(&key, value), before);
            assert_eq!((table.get(&key), table.len()), (model.get(&key), model.len()));
        }
        assert_eq!(table.iter().collect::<BTreeMap<_, _>>(), model.iter().collect());
    }

    #[test]
    fn turnover_costs_no_memory_and_removals_give_it_back() {
        let mut table = Table::default();
        (0..25_000_u64).for_each(|key| _ = table.insert(key, [0_u64; 3]));
        let full = table.allocated();
        assert!(full <= 25_000 * (32 * 5 / 4 + 7), "{full}");
        for key in 0..100_000 {
            table.remove(&key);
            table.insert(key + 25_000, [0; 3]);
        }
        assert_eq!(table.allocated(), full);
        (100_000..124_900).for_each(|key| _ = table.remove(&key));
        assert!(table.allocated() < full / 100, "{}", table.allocated());
    }
}
