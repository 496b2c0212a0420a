//! The only way for a unit to read an object.

mod gateway;

use isoline_api::record::{ExtensionService, Ingress, Service};
use isoline_base::{Key, Kind, Str};
use isoline_model::{Bundle, Certificate};

use super::{BundleKind, HostFacts, Input, Part, Proxy, Shape, Store, Vetted};
use crate::Settings;

/// The answer about an object whose data the store may have dropped.
pub(crate) enum Lookup<T> {
    Present(T),
    Absent,
    /// It exists and is being fetched. Whatever the unit returns is discarded.
    Pending,
}

/// Reads the store for one unit, and records what it read.
pub(crate) struct Context<'a> {
    store: &'a Store,
    reads: Vec<Input>,
    pending: Vec<Key>,
}

impl<'a> Context<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, reads: Vec::new(), pending: Vec::new() }
    }

    /// The inputs read, and the Secrets that were pending.
    pub fn finish(self) -> (Vec<Input>, Vec<Key>) {
        (self.reads, self.pending)
    }

    pub fn settings(&self) -> &'a Settings {
        &self.store.settings
    }

    /// For the proxy's own units only: the engine finds them among the readers of this input.
    pub fn own_proxy(&mut self, key: &Key) -> Option<Proxy<'a>> {
        self.reads.push(Input::Object(Kind::HttpProxy, key.clone()));
        self.store.proxies.unpack(key)
    }

    /// As [`Self::own_proxy`], for an Ingress.
    pub fn own_ingress(&mut self, key: &Key) -> Option<&'a Ingress> {
        self.reads.push(Input::Object(Kind::Ingress, key.clone()));
        self.store.ingresses.get(key).map(AsRef::as_ref)
    }

    pub fn shape(&mut self, key: &Key) -> Shape<'a> {
        self.reads.push(Input::Shape(key.clone()));
        self.store.proxies.shape(key)
    }

    /// The roots that claim `host`, sorted.
    pub fn claimants(&mut self, host: &Str) -> &'a [Key] {
        self.reads.push(Input::Claimants(host.clone()));
        self.store.proxies.claimants(host)
    }

    pub fn host(&mut self, host: &Str) -> HostFacts {
        self.reads.push(Input::Host(host.clone()));
        self.store.hosts.get(host)
    }

    pub fn extension(&mut self, key: &Key) -> Option<&'a ExtensionService> {
        self.reads.push(Input::Object(Kind::ExtensionService, key.clone()));
        self.store.extensions.get(key).map(AsRef::as_ref)
    }

    pub fn service(&mut self, key: &Key) -> Option<&'a Service> {
        self.reads.push(Input::Object(Kind::Service, key.clone()));
        self.store.services.get(key)
    }

    pub fn certificate(&mut self, key: &Key) -> Lookup<Vetted<Certificate>> {
        self.note_secret(Part::KeyPair, key, self.store.secrets.certificate(key))
    }

    pub fn bundle(&mut self, kind: BundleKind, key: &Key) -> Lookup<Vetted<Bundle>> {
        self.note_secret(Part::Bundle(kind), key, self.store.secrets.bundle(kind, key))
    }

    fn note_secret<T>(&mut self, part: Part, key: &Key, found: Lookup<T>) -> Lookup<T> {
        self.reads.push(Input::Secret(part, key.clone()));
        if matches!(found, Lookup::Pending) {
            self.pending.push(key.clone());
        }
        found
    }

    /// Whether objects in `namespace` may use `secret`.
    pub fn may_use_secret(&mut self, secret: &Key, namespace: &Str) -> bool {
        if secret.namespace == *namespace {
            return true;
        }
        self.reads.push(Input::Delegations(secret.namespace.clone()));
        let delegations = self.store.delegations_by_namespace.get(&secret.namespace);
        (delegations.into_iter().flat_map(|by_name| by_name.values()))
            .flat_map(|delegation| &delegation.grants)
            .filter(|grant| grant.secret == secret.name)
            .any(|grant| *grant.namespaces == ["*"] || grant.namespaces.contains(namespace))
    }
}
