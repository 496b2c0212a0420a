//! Envoy's side of delta ADS, as a state machine without I/O.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use isoline_proto::envoy::service::discovery::v3::DeltaDiscoveryRequest;

use super::catalog::{Known, Name, Type};

/// A response, with its resources looked up in the catalog.
pub struct Response {
    pub kind: Type,
    pub resources: Vec<Arc<Known>>,
    pub removed: Vec<String>,
    pub nonce: String,
}

/// One simulated Envoy.
#[derive(Default)]
pub struct Envoy {
    by_type: [Subscription; Type::ALL.len()],
}

#[derive(Default)]
struct Subscription {
    /// Whether Envoy has ever asked for this type.
    opened: bool,
    /// Whether the current stream still owes its first response.
    unanswered: bool,
    held: HashMap<Name, Arc<Known>>,
    /// How many holders need each name. Empty for a wildcard type.
    wanted: HashMap<Name, usize>,
    /// The names that something is warming on.
    missing: HashSet<Name>,
    to_subscribe: HashSet<Name>,
    to_unsubscribe: HashSet<Name>,
    to_ack: Vec<String>,
}

impl Envoy {
    /// An Envoy whose bootstrap names these runtime layers.
    pub fn new(runtime_layers: &[String]) -> Self {
        let mut envoy = Self::default();
        for layer in runtime_layers {
            envoy.of_mut(Type::Runtime).want(&layer.as_str().into());
        }
        envoy
    }

    pub fn held(&self, kind: Type) -> usize {
        self.of(kind).held.len()
    }

    /// Whether it has everything that it asked for.
    pub fn is_synced(&self) -> bool {
        self.of(Type::Listener).opened && self.by_type.iter().all(Subscription::is_settled)
    }

    /// The first requests of a new stream.
    pub fn connect(&mut self) -> Vec<DeltaDiscoveryRequest> {
        let mut requests = Vec::new();
        for (kind, subscription) in Type::ALL.into_iter().zip(&mut self.by_type) {
            subscription.to_ack.clear();
            if subscription.opened && (kind.is_wildcard() || !subscription.wanted.is_empty()) {
                requests.push(subscription.resume(kind));
            }
        }
        requests.extend(self.flush());
        requests
    }

    /// Applies a response, and gives the requests that follow from it.
    pub fn receive(&mut self, response: Response) -> Vec<DeltaDiscoveryRequest> {
        let kind = response.kind;
        for resource in response.resources {
            self.put(kind, resource);
        }
        for name in &response.removed {
            self.of_mut(kind).missing.remove(name.as_str());
            let old = self.of_mut(kind).held.remove(name.as_str());
            self.release(old);
        }
        self.of_mut(kind).unanswered = false;
        self.of_mut(kind).to_ack.push(response.nonce);
        self.flush()
    }

    fn put(&mut self, kind: Type, resource: Arc<Known>) {
        let subscription = self.of_mut(kind);
        if !kind.is_wildcard() && !subscription.wanted.contains_key(&resource.name) {
            return;
        }
        subscription.missing.remove(&resource.name);
        let old = subscription.held.insert(resource.name.clone(), resource.clone());
        if old.as_ref().is_some_and(|old| Arc::ptr_eq(old, &resource)) {
            return;
        }
        for (needed, name) in &resource.needs {
            self.of_mut(*needed).want(name);
            // A changed cluster warms until its endpoints come again, and does not ask for them.
            if *needed == Type::Endpoints {
                self.of_mut(*needed).missing.insert(name.clone());
            }
        }
        self.release(old);
    }

    fn release(&mut self, resource: Option<Arc<Known>>) {
        for (needed, name) in resource.iter().flat_map(|resource| &resource.needs) {
            self.of_mut(*needed).unwant(name);
        }
    }

    fn flush(&mut self) -> Vec<DeltaDiscoveryRequest> {
        let mut requests = Vec::new();
        // Envoy starts in steps: the runtime, then clusters until they are warm, then listeners.
        let warming = !self.of(Type::Endpoints).missing.is_empty();
        let clusters = self.of(Type::Cluster);
        let clusters_warm = clusters.opened && clusters.is_settled() && !warming;
        let runtime_loaded = self.of(Type::Runtime).is_settled();
        for (kind, subscription) in Type::ALL.into_iter().zip(&mut self.by_type) {
            let may_open = match kind {
                Type::Cluster => runtime_loaded,
                Type::Listener => clusters_warm,
                _ => !subscription.wanted.is_empty(),
            };
            if !subscription.opened && may_open {
                requests.push(subscription.resume(kind));
            }
            if !(kind == Type::Cluster && warming) {
                subscription.flush(kind, &mut requests);
            }
        }
        requests
    }

    fn of(&self, kind: Type) -> &Subscription {
        &self.by_type[kind as usize]
    }

    fn of_mut(&mut self, kind: Type) -> &mut Subscription {
        &mut self.by_type[kind as usize]
    }
}

impl Subscription {
    fn is_settled(&self) -> bool {
        !self.unanswered && self.missing.is_empty()
    }

    fn want(&mut self, name: &Name) {
        let holders = self.wanted.entry(name.clone()).or_default();
        *holders += 1;
        if *holders == 1 {
            self.missing.insert(name.clone());
            self.to_unsubscribe.remove(name);
            self.to_subscribe.insert(name.clone());
        }
    }

    fn unwant(&mut self, name: &Name) {
        let Some(holders) = self.wanted.get_mut(name) else { return };
        *holders -= 1;
        if *holders == 0 {
            self.wanted.remove(name);
            self.held.remove(name);
            self.missing.remove(name);
            self.to_subscribe.remove(name);
            self.to_unsubscribe.insert(name.clone());
        }
    }

    /// The first request for this type on a stream.
    fn resume(&mut self, kind: Type) -> DeltaDiscoveryRequest {
        (self.opened, self.unanswered) = (true, true);
        (self.to_subscribe, self.to_unsubscribe) = Default::default();
        let versions =
            self.held.values().map(|held| (held.name.to_string(), held.version.to_string()));
        DeltaDiscoveryRequest {
            type_url: kind.url().into(),
            resource_names_subscribe: self.wanted.keys().map(|name| name.to_string()).collect(),
            initial_resource_versions: versions.collect(),
            ..Default::default()
        }
    }

    fn flush(&mut self, kind: Type, requests: &mut Vec<DeltaDiscoveryRequest>) {
        let request =
            || DeltaDiscoveryRequest { type_url: kind.url().into(), ..Default::default() };
        for response_nonce in self.to_ack.drain(..) {
            requests.push(DeltaDiscoveryRequest { response_nonce, ..request() });
        }
        if !(self.to_subscribe.is_empty() && self.to_unsubscribe.is_empty()) {
            let take = |names: &mut HashSet<Name>| {
                mem::take(names).iter().map(|name| name.to_string()).collect()
            };
            requests.push(DeltaDiscoveryRequest {
                resource_names_subscribe: take(&mut self.to_subscribe),
                resource_names_unsubscribe: take(&mut self.to_unsubscribe),
                ..request()
            });
        }
    }
}
