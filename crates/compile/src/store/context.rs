//! The only way for a unit to read an object.

use isoline_api::record::{HttpProxy, Ingress, Service};
use isoline_base::{Key, Kind, Str};

use super::secrets::Vetted;
use super::{Input, Store};
use crate::Settings;
use crate::httpproxy::include_target;

/// The answer about an object whose data the store may have dropped.
pub(crate) enum Lookup<T> {
    Present(T),
    Absent,
    /// It exists and is being fetched. Whatever the unit returns is discarded.
    Pending,
}

/// All that an includer needs to know of an HTTPProxy.
#[derive(PartialEq, Eq)]
pub(crate) enum Shape {
    Missing,
    Root,
    Child(Child),
}

/// An HTTPProxy that can be included.
#[derive(PartialEq, Eq)]
pub(crate) struct Child {
    pub includes: Vec<Key>,
    /// Its routes, services, conditions and includes, rounded up so that few edits change it.
    pub weight: usize,
}

const LEAST_WEIGHT: usize = 16;

impl Shape {
    pub(super) fn of(key: &Key, proxy: Option<&HttpProxy>) -> Self {
        match proxy.map(|proxy| &proxy.spec) {
            None => Self::Missing,
            Some(spec) if spec.virtualhost.is_some() => Self::Root,
            Some(spec) => {
                let of_routes = spec
                    .routes
                    .iter()
                    .map(|route| 1 + route.conditions.len() + route.services.len());
                let size = spec.includes.len() + of_routes.sum::<usize>();
                Self::Child(Child {
                    includes: spec.includes.iter().map(|each| include_target(key, each)).collect(),
                    weight: size.next_power_of_two().max(LEAST_WEIGHT),
                })
            }
        }
    }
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

    /// The inputs read, sorted and without repeats, and the Secrets that were pending.
    pub fn finish(mut self) -> (Box<[Input]>, Vec<Key>) {
        self.reads.sort_unstable();
        self.reads.dedup();
        (self.reads.into(), self.pending)
    }

    pub fn settings(&self) -> &'a Settings {
        &self.store.settings
    }

    /// For the proxy's own units only: the engine finds them among the readers of this input.
    pub fn own_proxy(&mut self, key: &Key) -> Option<&'a HttpProxy> {
        self.reads.push(Input::Object(Kind::HttpProxy, key.clone()));
        self.store.proxies.get(key).map(AsRef::as_ref)
    }

    /// As [`Self::own_proxy`], for an Ingress.
    pub fn own_ingress(&mut self, key: &Key) -> Option<&'a Ingress> {
        self.reads.push(Input::Object(Kind::Ingress, key.clone()));
        self.store.ingresses.get(key).map(AsRef::as_ref)
    }

    pub fn shape(&mut self, key: &Key) -> Shape {
        self.reads.push(Input::Shape(key.clone()));
        Shape::of(key, self.store.proxies.get(key).map(AsRef::as_ref))
    }

    /// The roots that claim `host`, sorted.
    pub fn claimants(&mut self, host: &Str) -> &'a [Key] {
        self.reads.push(Input::Claimants(host.clone()));
        self.store.claimants_by_host.get(host).map_or(&[], |claimants| claimants)
    }

    pub fn any_ingress_has_certificate_for(&mut self, host: &Str) -> bool {
        self.reads.push(Input::IngressTls(host.clone()));
        self.store.ingress_certificates_by_host.contains_key(host)
    }

    pub fn service(&mut self, key: &Key) -> Option<&'a Service> {
        self.reads.push(Input::Object(Kind::Service, key.clone()));
        self.store.services.get(key)
    }

    pub fn certificate(&mut self, key: &Key) -> Lookup<Vetted> {
        self.reads.push(Input::Object(Kind::Secret, key.clone()));
        let found = self.store.secrets.certificate(key);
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
