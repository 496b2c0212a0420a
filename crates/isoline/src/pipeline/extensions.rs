//! The assignments of extensions, each of which joins the endpoints of several services.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::{Key, Str};
use isoline_compile::EndpointIndex;
use isoline_envoy::{extension_assignment, extension_assignment_id};
use isoline_model::{Endpoints, Extension, ServicePort};
use isoline_resource::Change;
use isoline_xds::Cache;

/// The UID of a gateway, and one of its extensions.
type Id = (Option<Str>, Key);

#[derive(Default)]
pub(super) struct Extensions {
    by_id: BTreeMap<Id, (Cache, Arc<Extension>)>,
    by_port: BTreeMap<ServicePort, BTreeSet<Id>>,
}

impl Extensions {
    pub fn insert(
        &mut self,
        cache: &Cache,
        extension: &Arc<Extension>,
        index: &mut EndpointIndex,
    ) -> Change {
        self.remove(cache, &extension.key);
        let id = (cache.uid().cloned(), extension.key.clone());
        for (port, _) in &extension.services {
            self.by_port.entry(port.clone()).or_default().insert(id.clone());
        }
        self.by_id.insert(id, (cache.clone(), extension.clone()));
        put(extension, index)
    }

    pub fn remove(&mut self, cache: &Cache, key: &Key) -> Change {
        let id = (cache.uid().cloned(), key.clone());
        for (port, _) in self.by_id.remove(&id).iter().flat_map(|(_, old)| &old.services) {
            let users = self.by_port.entry(port.clone()).or_default();
            users.remove(&id);
            if users.is_empty() {
                self.by_port.remove(port);
            }
        }
        Change::Remove(extension_assignment_id(key))
    }

    /// The assignments that `changed` outdates, each with the cache that has it.
    pub fn follow(
        &self,
        changed: &[Endpoints],
        index: &mut EndpointIndex,
    ) -> Vec<(&Cache, Change)> {
        let ids: BTreeSet<_> =
            changed.iter().filter_map(|it| self.by_port.get(&it.target)).flatten().collect();
        let found = ids.into_iter().filter_map(|id| self.by_id.get(id));
        found.map(|(cache, extension)| (cache, put(extension, index))).collect()
    }
}

fn put(extension: &Extension, index: &mut EndpointIndex) -> Change {
    let services = extension.services.iter();
    let services: Vec<_> =
        services.map(|(port, weight)| (index.want(port.clone()), *weight)).collect();
    Change::Put(extension_assignment(&extension.key, &services))
}
