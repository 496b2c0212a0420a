//! The objects that routing reads, and which inputs an event changes.
//!
//! The fields are private to this module, so front ends can read them only through a [`Context`].

mod context;
mod secrets;

use std::sync::Arc;

use hashbrown::HashMap;
use isoline_api::Record;
use isoline_api::record::{Delegation, HttpProxy, Ingress, Secret, Service};
use isoline_base::{Key, Kind, ObjectRef, Revision, Str};
use isoline_model::Contribution;
use smallvec::SmallVec;

pub(crate) use context::{Context, Lookup, Shape};
use secrets::Secrets;

use crate::Settings;
use crate::policy::host::lower_case;
use crate::unit::Unit;

/// Something that a unit can read, and so depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Input {
    /// A whole object.
    Object(Kind, Key),
    /// An HTTPProxy's [`Shape`], so that a change to its routes leaves its includers alone.
    Shape(Key),
    /// The roots that claim a host.
    Claimants(Str),
    /// Whether any Ingress gives a host a usable certificate. The one input that units make.
    IngressTls(Str),
    /// The certificate delegations of a namespace.
    Delegations(Str),
}

pub(crate) struct Store {
    settings: Settings,
    proxies: HashMap<Key, Arc<HttpProxy>>,
    ingresses: HashMap<Key, Arc<Ingress>>,
    services: HashMap<Key, Service>,
    secrets: Secrets,
    delegations_by_namespace: HashMap<Str, HashMap<Str, Delegation>>,
    /// Sorted.
    claimants_by_host: HashMap<Str, SmallVec<[Key; 1]>>,
    ingress_certificates_by_host: HashMap<Str, usize>,
}

impl Store {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            proxies: HashMap::new(),
            ingresses: HashMap::new(),
            services: HashMap::new(),
            secrets: Secrets::default(),
            delegations_by_namespace: HashMap::new(),
            claimants_by_host: HashMap::new(),
            ingress_certificates_by_host: HashMap::new(),
        }
    }

    /// Stores `record`, or drops it if it is not ours, and returns the inputs that changed.
    pub fn put(&mut self, key: Key, record: Record) -> Vec<Input> {
        let settings = &self.settings;
        match record {
            _ if !settings.watches(&key.namespace) => Vec::new(),
            Record::HttpProxy(proxy) if settings.serves_class(proxy.class.as_ref()) => {
                self.set_proxy(key, Some(proxy))
            }
            Record::Ingress(ingress) if settings.serves_class(ingress.class.as_ref()) => {
                self.set_ingress(key, Some(ingress))
            }
            Record::Secret(secret) if settings.is_root_namespace(&key.namespace) => {
                object_if(self.secrets.put(&key, secret), Kind::Secret, key)
            }
            Record::Service(service) => self.set_service(key, Some(service)),
            Record::Delegation(delegation) => self.set_delegation(key, Some(delegation)),
            other => self.remove(ObjectRef::new(other.kind(), key)),
        }
    }

    /// Forgets `object`, and returns the inputs that changed.
    pub fn remove(&mut self, ObjectRef { kind, key }: ObjectRef) -> Vec<Input> {
        match kind {
            Kind::HttpProxy => self.set_proxy(key, None),
            Kind::Ingress => self.set_ingress(key, None),
            Kind::Service => self.set_service(key, None),
            Kind::Delegation => self.set_delegation(key, None),
            Kind::Secret => object_if(self.secrets.remove(&key), kind, key),
            Kind::EndpointSlice => Vec::new(),
        }
    }

    /// Gives a Secret its data back, and returns the inputs that changed.
    pub fn restore_secret(&mut self, key: Key, secret: Secret) -> Vec<Input> {
        object_if(self.secrets.restore(&key, secret), Kind::Secret, key)
    }

    /// Drops the data of a Secret that nothing reads.
    pub fn withhold_secret(&mut self, key: &Key) {
        self.secrets.withhold(key);
    }

    /// Notes that a contribution came (+1) or went (-1), and returns the input that this changed.
    pub fn count(&mut self, contribution: &Contribution, step: isize) -> Option<Input> {
        let Contribution { origin, host, tls, .. } = contribution;
        if origin.kind != Kind::Ingress || tls.is_none() {
            return None;
        }
        let before = self.ingress_certificates_by_host.get(host).copied().unwrap_or(0);
        let after = before.saturating_add_signed(step);
        replace(&mut self.ingress_certificates_by_host, host, (after > 0).then_some(after));
        (before == 0 || after == 0).then(|| Input::IngressTls(host.clone()))
    }

    /// The unit that `object` makes by itself, with nothing including it.
    pub fn top_unit(&self, ObjectRef { kind, key }: &ObjectRef) -> Option<Unit> {
        match kind {
            Kind::HttpProxy => {
                self.proxies.get(key)?.spec.virtualhost.is_some().then(|| Unit::Root(key.clone()))
            }
            Kind::Ingress => self.ingresses.contains_key(key).then(|| Unit::Ingress(key.clone())),
            _ => None,
        }
    }

    /// The revision of a route object.
    pub fn revision(&self, ObjectRef { kind, key }: &ObjectRef) -> Option<Revision> {
        match kind {
            Kind::HttpProxy => Some(self.proxies.get(key)?.revision),
            Kind::Ingress => Some(self.ingresses.get(key)?.revision),
            _ => None,
        }
    }

    fn set_proxy(&mut self, key: Key, new: Option<Arc<HttpProxy>>) -> Vec<Input> {
        let old = replace(&mut self.proxies, &key, new.clone());
        if old == new {
            return Vec::new();
        }
        let mut changed = vec![Input::Object(Kind::HttpProxy, key.clone())];
        let shape = |proxy: &Option<_>| Shape::of(&key, proxy.as_deref());
        if shape(&old) != shape(&new) {
            changed.push(Input::Shape(key.clone()));
        }
        let (old_claim, new_claim) = (self.claim(&key, old), self.claim(&key, new));
        if old_claim == new_claim {
            return changed;
        }
        if let Some(host) = old_claim
            && let Some(claimants) = self.claimants_by_host.get_mut(&host)
        {
            claimants.retain(|claimant| *claimant != key);
            if claimants.is_empty() {
                self.claimants_by_host.remove(&host);
            }
            changed.push(Input::Claimants(host));
        }
        if let Some(host) = new_claim {
            let claimants = self.claimants_by_host.entry(host.clone()).or_default();
            claimants.insert(claimants.partition_point(|claimant| *claimant < key), key);
            changed.push(Input::Claimants(host));
        }
        changed
    }

    /// A root outside the root namespaces claims nothing, or any tenant could take a host down.
    fn claim(&self, key: &Key, proxy: Option<Arc<HttpProxy>>) -> Option<Str> {
        let host = lower_case(&proxy?.spec.virtualhost.as_ref()?.fqdn);
        self.settings.is_root_namespace(&key.namespace).then_some(host)
    }

    fn set_ingress(&mut self, key: Key, new: Option<Arc<Ingress>>) -> Vec<Input> {
        let old = replace(&mut self.ingresses, &key, new);
        object_if(old.as_ref() != self.ingresses.get(&key), Kind::Ingress, key)
    }

    fn set_service(&mut self, key: Key, new: Option<Service>) -> Vec<Input> {
        let old = replace(&mut self.services, &key, new);
        object_if(old.as_ref() != self.services.get(&key), Kind::Service, key)
    }

    fn set_delegation(&mut self, key: Key, new: Option<Delegation>) -> Vec<Input> {
        let by_name = self.delegations_by_namespace.entry(key.namespace.clone()).or_default();
        let changed = replace(by_name, &key.name, new).as_ref() != by_name.get(&key.name);
        if by_name.is_empty() {
            self.delegations_by_namespace.remove(&key.namespace);
        }
        changed.then_some(Input::Delegations(key.namespace)).into_iter().collect()
    }
}

fn object_if(changed: bool, kind: Kind, key: Key) -> Vec<Input> {
    changed.then_some(Input::Object(kind, key)).into_iter().collect()
}

/// Sets or clears an entry, and returns what it held.
fn replace<K: Clone + Eq + std::hash::Hash, V>(
    map: &mut HashMap<K, V>,
    key: &K,
    value: Option<V>,
) -> Option<V> {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    }
}
