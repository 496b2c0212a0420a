//! The addresses of each routed service port, kept apart from the compiler so that they never wait
//! for it.

mod pod_list;

use std::net::SocketAddr;

use isoline_api::record::EndpointSlice;
use isoline_api::{Event, Record};
use isoline_base::{Hints, Key, Kind, Str, Table};
use isoline_model::{Endpoints, ServicePort};
use smallvec::SmallVec;

use self::pod_list::PodList;
use crate::Settings;

/// Joins EndpointSlices to the service ports that routes use.
pub struct EndpointIndex {
    topology: bool,
    by_service: Table<Key, Pods>,
    service_by_slice: Table<Key, Str>,
    /// Apart, so that slices without hints pay nothing for them.
    hints_by_slice: Table<Key, Box<[Hints]>>,
}

#[derive(Default)]
struct Pods {
    slices: SmallVec<[Slice; 1]>,
    wanted_ports: SmallVec<[WantedPort; 1]>,
    ipv6_first: bool,
}

/// The name of a port, and of the one that takes its health checks.
type WantedPort = (Str, Option<Str>);

struct Slice {
    name: Str,
    ports: Box<[(Str, u16)]>,
    endpoints: PodList,
}

impl EndpointIndex {
    /// An index that knows no slices.
    pub fn new(settings: &Settings) -> Self {
        let (by_service, service_by_slice, hints_by_slice) = Default::default();
        Self { topology: settings.topology, by_service, service_by_slice, hints_by_slice }
    }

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

    /// How many slices it holds: those that name a Service.
    pub fn held(&self) -> usize {
        self.service_by_slice.len()
    }

    /// Starts following `target`, and returns its addresses now.
    pub fn want(&mut self, target: ServicePort) -> Endpoints {
        let pods = self.by_service.get_or_insert_with(target.service.clone(), Pods::default);
        let port = (target.port_name.clone(), target.health_port_name.clone());
        if !pods.wanted_ports.contains(&port) {
            pods.wanted_ports.push(port);
        }
        self.endpoints(target)
    }

    /// Whether `target` is being followed.
    pub fn is_wanted(&self, target: &ServicePort) -> bool {
        let port = (target.port_name.clone(), target.health_port_name.clone());
        self.by_service.get(&target.service).is_some_and(|pods| pods.wanted_ports.contains(&port))
    }

    /// The names of the ports that a Service's slices list, or `None` if it has no slice.
    pub fn port_names(&self, service: &Key) -> Option<Vec<Str>> {
        let slices = &self.by_service.get(service).filter(|pods| !pods.slices.is_empty())?.slices;
        let ports = slices.iter().flat_map(|slice| &slice.ports);
        let mut names: Vec<_> = ports.map(|(name, _)| name.clone()).collect();
        names.sort_unstable();
        names.dedup();
        Some(names)
    }

    /// Whether `target` has any address, which is quicker to tell than which.
    pub fn has_any(&self, target: &ServicePort) -> bool {
        let slices = self.by_service.get(&target.service).into_iter().flat_map(|pods| &pods.slices);
        let mut of_port =
            slices.filter(|it| it.ports.iter().any(|(name, _)| *name == target.port_name));
        of_port.any(|slice| slice.endpoints.iter().next().is_some())
    }

    /// The name of the Service that a slice belongs to.
    pub fn service_of(&self, slice: &Key) -> Option<Str> {
        self.service_by_slice.get(slice).cloned()
    }

    /// Stops following `target`.
    pub fn release(&mut self, target: &ServicePort) {
        let port = (target.port_name.clone(), target.health_port_name.clone());
        self.edit(&target.service, |pods| pods.wanted_ports.retain(|wanted| *wanted != port));
    }

    fn set_slice(&mut self, key: &Key, slice: Option<&EndpointSlice>) -> Vec<Endpoints> {
        let hinted = slice.filter(|slice| self.topology && !slice.hints.is_empty());
        self.hints_by_slice.set(key, hinted.map(|slice| slice.hints.clone()));
        let new_owner = slice.and_then(|slice| slice.service.clone());
        let old_owner = self.service_by_slice.set(key, new_owner.clone());
        let former_owner = old_owner.filter(|old| Some(old) != new_owner.as_ref());
        let mut changed = Vec::new();
        for (owner, slice) in [(former_owner, None), (new_owner, slice)] {
            let Some(owner) = owner else { continue };
            let service = Key::new(key.namespace.clone(), owner);
            self.edit(&service, |pods| {
                pods.slices.retain(|slice| slice.name != key.name);
                pods.slices.extend(slice.map(|slice| Slice {
                    name: key.name.clone(),
                    ports: slice.ports.clone(),
                    endpoints: PodList::new(&slice.endpoints),
                }));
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
        let pods = self.by_service.get_or_insert_with(service.clone(), Pods::default);
        change(pods);
        pods.slices.shrink_to_fit();
        if pods.slices.is_empty() && pods.wanted_ports.is_empty() && !pods.ipv6_first {
            self.by_service.remove(service);
        }
    }

    fn wanted_of(&self, service: &Key) -> impl Iterator<Item = Endpoints> {
        let ports = self.by_service.get(service).into_iter().flat_map(|pods| &pods.wanted_ports);
        ports.cloned().map(|(port_name, health_port_name)| {
            self.endpoints(ServicePort { service: service.clone(), port_name, health_port_name })
        })
    }

    /// The addresses of `target` now.
    ///
    /// A dual-stack pod is listed once for each family, so only the Service's first family is
    /// used while it has pods. Terminating pods that still serve are used only when none is ready.
    pub fn endpoints(&self, target: ServicePort) -> Endpoints {
        let mut candidates = Vec::new();
        let pods = self.by_service.get(&target.service);
        let ipv6_first = pods.is_some_and(|pods| pods.ipv6_first);
        for slice in pods.into_iter().flat_map(|pods| &pods.slices) {
            let key = Key::new(target.service.namespace.clone(), slice.name.clone());
            let hints = self.hints_by_slice.get(&key);
            let is_for_health =
                |(name, _): &&(Str, u16)| Some(name) == target.health_port_name.as_ref();
            let health_port = slice.ports.iter().find(is_for_health).map_or(0, |(_, port)| *port);
            for (_, port) in slice.ports.iter().filter(|(name, _)| *name == target.port_name) {
                candidates.extend(slice.endpoints.iter().enumerate().map(|(index, pod)| {
                    Candidate {
                        preference: (pod.ready, pod.address.is_ipv6() == ipv6_first),
                        address: SocketAddr::new(pod.address, *port),
                        health_port,
                        hints: hints.and_then(|hints| hints.get(index)).filter(|_| pod.ready),
                    }
                }));
            }
        }
        let best = candidates.iter().map(|candidate| candidate.preference).max();
        candidates.retain(|candidate| Some(candidate.preference) == best);
        candidates.sort_unstable_by_key(|candidate| {
            (candidate.address, candidate.hints, candidate.health_port)
        });
        candidates.dedup_by_key(|candidate| candidate.address);
        Endpoints {
            health_ports: match target.health_port_name {
                Some(_) => candidates.iter().map(|candidate| candidate.health_port).collect(),
                None => Vec::new(),
            },
            target,
            addresses: candidates.iter().map(|candidate| candidate.address).collect(),
            hints: usable_hints(&candidates),
        }
    }
}

struct Candidate<'a> {
    preference: (bool, bool),
    address: SocketAddr,
    health_port: u16,
    hints: Option<&'a Hints>,
}

/// As in kube-proxy, one pod without a kind of hint voids that kind for all.
fn usable_hints(pods: &[Candidate<'_>]) -> Vec<Hints> {
    let on_all = |has: fn(&Hints) -> bool| pods.iter().all(|pod| pod.hints.is_some_and(has));
    let zones = on_all(|hints| !hints.zones.is_empty());
    let nodes = on_all(|hints| !hints.nodes.is_empty());
    let kept = |names: &[Str], usable| if usable { names.into() } else { Box::default() };
    (pods.iter().filter_map(|pod| pod.hints).filter(|_| zones || nodes))
        .map(|hints| Hints { zones: kept(&hints.zones, zones), nodes: kept(&hints.nodes, nodes) })
        .collect()
}

#[cfg(test)]
mod tests {
    use isoline_api::record::Endpoint;

    use super::*;

    fn slice(hints: &[Hints]) -> Event {
        let slice = EndpointSlice {
            service: Some("web".into()),
            ports: [(Str::default(), 9000)].into(),
            endpoints: [Endpoint { address: [10, 244, 0, 1].into(), ready: true }].into(),
            hints: hints.into(),
        };
        Event::Apply(Key::new("default", "web-1"), Record::EndpointSlice(slice))
    }

    #[test]
    fn a_service_without_hints_holds_nothing_for_them() {
        // A name and two lists.
        assert_eq!(size_of::<Slice>(), 5 * size_of::<usize>());
        let mut index = EndpointIndex::new(&Settings::default());
        index.want(ServicePort::new(Key::new("default", "web"), Str::default()));
        assert_eq!(index.apply(&slice(&[]))[0].hints.capacity(), 0);
        assert_eq!(index.hints_by_slice.allocated(), 0);

        let hinted = [Hints { zones: ["a".into()].into(), nodes: Box::default() }];
        assert_eq!(index.apply(&slice(&hinted))[0].hints, hinted);
        index.apply(&slice(&[]));
        assert!(index.hints_by_slice.is_empty());
    }
}
