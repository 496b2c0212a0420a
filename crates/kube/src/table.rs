//! Gives memory back after deletions.

use std::hash::Hash;

use hashbrown::HashMap;

/// A table for this many entries is not worth shrinking.
const SMALL: usize = 32;

/// Shrinks a table that is under a quarter full, so the cost is constant for each removal.
pub(crate) fn release_spare_room<K: Eq + Hash, V>(table: &mut HashMap<K, V>) {
    // Tombstones lower `capacity`, which can therefore hide a table that is nearly empty.
    let room = table.allocation_size() / (size_of::<(K, V)>() + 1);
    if room > 4 * table.len().max(SMALL) {
        table.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_follows_its_entries_down() {
        let mut table: HashMap<u64, u64> = (0..28_000).map(|key| (key, key)).collect();
        for key in 0..28_000 {
            table.remove(&key);
            release_spare_room(&mut table);
            assert!(table.allocation_size() <= 17 * 4 * table.len().max(SMALL) + 32, "{key}");
        }
    }
}
