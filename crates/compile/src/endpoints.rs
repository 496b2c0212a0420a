//! The addresses of each routed service port, kept apart from the compiler so that they never wait
//! for it.

use std::net::SocketAddr;

use hashbrown::HashMap;
use isoline_api::record::EndpointSlice;
use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, Str};
use isoline_model::{Endpoints, ServicePort};
use smallvec::SmallVec;

/// Joins EndpointSlices to the service ports that routes use.
#[derive(Default)]
pub struct EndpointIndex {
    by_service: HashMap<Key, Pods>,
    service_by_slice: HashMap<Key, Str>,
}

#[derive(Default)]
struct Pods {
    /// With their names.
    slices: SmallVec<[(Str, EndpointSlice); 1]>,
    wanted_ports: SmallVec<[Str; 2]>,
    ipv6_first: bool,
}

impl EndpointIndex {
    /// Takes what concerns it from any event, and returns the wanted ports that may have changed.
    pub fn apply(&mut self, event: &Event) -> Vec<Endpoints> {
        let (kind, key, record) = match event {
            Event::Apply(key, record) => (record.kind(), key, Some(record)),
            Event::Delete(object) => (object.kind, &object.key, None),
            Event::Fetched(..) | Event::Synced => return Vec::new(),
        };
        match (kind, record) {
            (_, Some(Record::EndpointSlice(slice))) => self.set_slice(key, Some(slice)),
            (Kind::EndpointSlice, _) => self.set_slice(key, None),
            (_, Some(Record::Service(service))) => self.set_family(key, service.ipv6_first),
            (Kind::Service, _) => self.set_family(key, false),
            _ => Vec::new(),
        }
    }

    /// Starts following `target`, and returns its addresses now.
    pub fn want(&mut self, target: ServicePort) -> Endpoints {
        let pods = self.by_service.entry(target.service.clone()).or_default();
        if !pods.wanted_ports.contains(&target.port_name) {
            pods.wanted_ports.push(target.port_name.clone());
        }
        pods.endpoints(target)
    }

    /// Stops following `target`.
    pub fn release(&mut self, target: &ServicePort) {
        self.edit(&target.service, |pods| {
            pods.wanted_ports.retain(|name| *name != target.port_name)
        });
    }

    fn set_slice(&mut self, key: &Key, slice: Option<&EndpointSlice>) -> Vec<Endpoints> {
        let new_owner = slice.and_then(|slice| slice.service.clone());
        let old_owner = match &new_owner {
            Some(owner) => self.service_by_slice.insert(key.clone(), owner.clone()),
            None => self.service_by_slice.remove(key),
        };
        let former_owner = old_owner.filter(|old| Some(old) != new_owner.as_ref());
        let mut changed = Vec::new();
        for (owner, slice) in [(former_owner, None), (new_owner, slice)] {
            let Some(owner) = owner else { continue };
            let service = Key::new(key.namespace.clone(), owner);
            self.edit(&service, |pods| {
                pods.slices.retain(|(name, _)| *name != key.name);
                pods.slices.extend(slice.map(|slice| (key.name.clone(), slice.clone())));
            });
            changed.extend(self.wanted_of(&service));
        }
        changed
    }

    fn set_family(&mut self, service: &Key, ipv6_first: bool) -> Vec<Endpoints> {
        if self.by_service.get(service).is_some_and(|pods| pods.ipv6_first) == ipv6_first {
            return Vec::new();
        }
        self.edit(service, |pods| pods.ipv6_first = ipv6_first);
        self.wanted_of(service).collect()
    }

    fn edit(&mut self, service: &Key, change: impl FnOnce(&mut Pods)) {
        let pods = self.by_service.entry(service.clone()).or_default();
        change(pods);
        if pods.slices.is_empty() && pods.wanted_ports.is_empty() && !pods.ipv6_first {
            self.by_service.remove(service);
        }
    }

    fn wanted_of(&self, service: &Key) -> impl Iterator<Item = Endpoints> {
        self.by_service.get(service).into_iter().flat_map(|pods| {
            pods.wanted_ports.iter().map(|name| {
                pods.endpoints(ServicePort { service: service.clone(), port_name: name.clone() })
            })
        })
    }
}

impl Pods {
    /// A dual-stack pod is listed once for each family, so only the Service's first family is
    /// used while it has pods. Terminating pods that still serve are used only when none is ready.
    fn endpoints(&self, target: ServicePort) -> Endpoints {
        let candidates = || {
            self.slices.iter().flat_map(|(_, slice)| {
                let ports = slice.ports.iter().filter(|(name, _)| *name == target.port_name);
                ports.flat_map(|(_, port)| {
                    slice.endpoints.iter().map(|pod| {
                        let preference = (pod.ready, pod.address.is_ipv6() == self.ipv6_first);
                        (preference, SocketAddr::new(pod.address, *port))
                    })
                })
            })
        };
        let best = candidates().map(|(preference, _)| preference).max();
        let mut addresses: Vec<_> = candidates()
            .filter_map(|(preference, address)| (Some(preference) == best).then_some(address))
            .collect();
        addresses.sort_unstable();
        addresses.dedup();
        Endpoints { target, addresses }
    }
}
