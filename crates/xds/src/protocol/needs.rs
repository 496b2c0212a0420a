//! What changed in a long list of needs, worked out before the cache's lock is taken.

use std::cmp::Ordering;
use std::mem::take;
use std::sync::Arc;

use hashbrown::HashMap;
use isoline_resource::{Change, ResourceId, ResourceType};
use parking_lot::Mutex;

use super::store::{Prepared, Version};

/// A shorter list is cheaper to look up again than to remember. That includes most shards.
const LONG: usize = 512;

/// Sorted by [`rank`], with none repeated.
type Names = Arc<Vec<ResourceId>>;

/// The needs of a version, as a difference from an earlier one.
pub struct Edit {
    pub base: Version,
    pub added: Vec<ResourceId>,
    pub dropped: Vec<ResourceId>,
    /// For a store that holds another version than `base`, as it may when publishers race.
    pub all: Names,
}

/// The last needs of each large route table and listener.
#[derive(Default)]
pub struct Ledger(Mutex<HashMap<ResourceId, (Version, Names)>>);

impl Ledger {
    pub fn prepare(&self, change: Change) -> Prepared {
        let mut prepared = Prepared::from(change);
        match &mut prepared {
            Prepared::Put(resource, version, edit) if resource.needs.len() >= LONG => {
                let last = self.0.lock().get(&resource.id).cloned();
                if last.as_ref().is_some_and(|(base, _)| base == version) {
                    return prepared;
                }
                let needs = &mut resource.needs;
                let all = sorted(if last.is_some() { take(needs) } else { needs.clone() });
                self.0.lock().insert(resource.id.clone(), (*version, all.clone()));
                if let Some((base, before)) = last {
                    let (dropped, added) = differences(&before, &all);
                    *edit = Some(Box::new(Edit { base, added, dropped, all }));
                }
            }
            Prepared::Put(resource, ..) => self.forget(&resource.id),
            Prepared::Remove(id) => self.forget(id),
        }
        prepared
    }

    fn forget(&self, id: &ResourceId) {
        if id.kind != ResourceType::Endpoints {
            // Bound, so that the names are freed after the lock is released.
            let _names = self.0.lock().remove(id);
        }
    }
}

/// An order that reads no name: a name is interned, so its address stands for it.
fn rank(id: &ResourceId) -> (usize, ResourceType) {
    (id.name.as_ptr().addr(), id.kind)
}

fn sorted(needs: Box<[ResourceId]>) -> Names {
    let mut needs = needs.into_vec();
    needs.sort_unstable_by_key(rank);
    needs.dedup();
    needs.shrink_to_fit();
    Arc::new(needs)
}

/// What only `old` has, and what only `new` has.
fn differences(
    mut old: &[ResourceId],
    mut new: &[ResourceId],
) -> (Vec<ResourceId>, Vec<ResourceId>) {
    let (mut dropped, mut added) = (Vec::new(), Vec::new());
    while let (Some(a), Some(b)) = (old.first(), new.first()) {
        match rank(a).cmp(&rank(b)) {
            Ordering::Less => dropped.extend(old.split_off_first().cloned()),
            Ordering::Greater => added.extend(new.split_off_first().cloned()),
            Ordering::Equal => (old, new) = (&old[1..], &new[1..]),
        }
    }
    dropped.extend_from_slice(old);
    added.extend_from_slice(new);
    (dropped, added)
}
