//! What changed in a long list of needs, worked out before the cache's lock is taken.

use std::mem::take;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_resource::{Change, ResourceId, ResourceType};
use parking_lot::Mutex;

use super::store::{Prepared, Version};

/// A shorter list is cheaper to look up again than to remember.
const LONG: usize = 64;

type Names = Arc<HashSet<ResourceId>>;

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
                let all: Names = Arc::new(resource.needs.iter().cloned().collect());
                self.0.lock().insert(resource.id.clone(), (*version, all.clone()));
                if let Some((base, before)) = last {
                    drop(take(&mut resource.needs));
                    let added = all.difference(&before).cloned().collect();
                    let dropped = before.difference(&all).cloned().collect();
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
