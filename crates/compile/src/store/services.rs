//! Services. Apart from their names most are alike, so equal records are kept once.

use std::sync::Arc;

use isoline_api::record::Service;
use isoline_base::{Key, Table};

#[derive(Default)]
pub(super) struct Services {
    by_key: Table<Key, Arc<Service>>,
    distinct: Table<Arc<Service>, ()>,
}

impl Services {
    pub fn get(&self, key: &Key) -> Option<&Service> {
        self.by_key.get(key).map(Arc::as_ref)
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// Returns whether a lookup would now answer differently.
    pub fn set(&mut self, key: &Key, new: Option<Service>) -> bool {
        if self.get(key) == new.as_ref() {
            return false;
        }
        let new = new.map(|service| self.share(service));
        // The two holders are `old` and `distinct`.
        if let Some(old) = self.by_key.set(key, new).filter(|old| Arc::strong_count(old) == 2) {
            self.distinct.remove(&old);
        }
        true
    }

    fn share(&mut self, service: Service) -> Arc<Service> {
        self.distinct.get_key(&service).cloned().unwrap_or_else(|| {
            let new = Arc::new(service);
            self.distinct.insert(new.clone(), ());
            new
        })
    }
}
