//! The assignments of extensions, each of which joins the endpoints of several services.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::Key;
use isoline_compile::EndpointIndex;
use isoline_envoy::{extension_assignment, extension_assignment_id};
use isoline_model::{Endpoints, Extension, ServicePort};
use isoline_resource::Change;

#[derive(Default)]
pub(super) struct Extensions {
    by_key: BTreeMap<Key, Arc<Extension>>,
    by_port: BTreeMap<ServicePort, BTreeSet<Key>>,
}

impl Extensions {
    pub fn insert(&mut self, extension: &Arc<Extension>, index: &mut EndpointIndex) -> Change {
        self.remove(&extension.key);
        for (port, _) in &extension.services {
            self.by_port.entry(port.clone()).or_default().insert(extension.key.clone());
        }
        self.by_key.insert(extension.key.clone(), extension.clone());
        put(extension, index)
    }

    pub fn remove(&mut self, key: &Key) -> Change {
        for (port, _) in self.by_key.remove(key).iter().flat_map(|old| &old.services) {
            let users = self.by_port.entry(port.clone()).or_default();
            users.remove(key);
            if users.is_empty() {
                self.by_port.remove(port);
            }
        }
        Change::Remove(extension_assignment_id(key))
    }

    /// The assignments that `changed` outdates.
    pub fn follow(&self, changed: &[Endpoints], index: &mut EndpointIndex) -> Vec<Change> {
        let keys: BTreeSet<_> =
            changed.iter().filter_map(|it| self.by_port.get(&it.target)).flatten().collect();
        keys.into_iter().filter_map(|key| self.by_key.get(key)).map(|it| put(it, index)).collect()
    }
}

fn put(extension: &Extension, index: &mut EndpointIndex) -> Change {
    let services = extension.services.iter();
    let services: Vec<_> =
        services.map(|(port, weight)| (index.want(port.clone()), *weight)).collect();
    Change::Put(extension_assignment(&extension.key, &services))
}
