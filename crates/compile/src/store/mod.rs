//! The objects that routing reads, and which inputs an event changes.
//!
//! The fields are private to this module, so front ends can read them only through a [`Context`].

mod context;
mod input;
mod proxies;
mod secrets;
mod services;

use std::sync::Arc;

use isoline_api::Record;
use isoline_api::record::{Delegation, HttpProxy, Ingress, Secret};
use isoline_base::{Key, Kind, ObjectRef, Revision, Str, Table};
use isoline_model::Contribution;

pub(crate) use self::context::{Context, Lookup};
pub(crate) use self::input::Input;
use self::proxies::Proxies;
pub(crate) use self::proxies::{Proxy, Shape};
use self::secrets::Secrets;
use self::services::Services;
use crate::Settings;
use crate::unit::Unit;

#[derive(Default)]
pub(crate) struct Store {
    settings: Settings,
    proxies: Proxies,
    ingresses: Table<Key, Arc<Ingress>>,
    services: Services,
    secrets: Secrets,
    delegations_by_namespace: Table<Str, Table<Str, Delegation>>,
    delegation_count: usize,
    ingress_certificates_by_host: Table<Str, usize>,
}

impl Store {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// Stores `record`, or drops it if it is not ours, and returns the inputs that changed.
    pub fn put(&mut self, key: Key, record: Record) -> Vec<Input> {
        let kind = record.kind();
        match record {
            _ if !self.settings.admits(&key, &record) => self.remove(ObjectRef::new(kind, key)),
            Record::HttpProxy(proxy) => self.set_proxy(key, Some(proxy)),
            Record::Ingress(ingress) => self.set_ingress(key, Some(ingress)),
            Record::Secret(secret) => object_if(self.secrets.put(&key, secret), kind, key),
            Record::Service(service) => {
                object_if(self.services.set(&key, Some(service)), kind, key)
            }
            Record::Delegation(delegation) => self.set_delegation(key, Some(delegation)),
            Record::EndpointSlice(_) | Record::Malformed(..) => {
                self.remove(ObjectRef::new(kind, key))
            }
        }
    }

    /// Forgets `object`, and returns the inputs that changed.
    pub fn remove(&mut self, ObjectRef { kind, key }: ObjectRef) -> Vec<Input> {
        match kind {
            Kind::HttpProxy => self.set_proxy(key, None),
            Kind::Ingress => self.set_ingress(key, None),
            Kind::Service => object_if(self.services.set(&key, None), kind, key),
            Kind::Delegation => self.set_delegation(key, None),
            Kind::Secret => object_if(self.secrets.remove(&key), kind, key),
            Kind::EndpointSlice => Vec::new(),
        }
    }

    /// Gives a Secret its data back, and returns the inputs that changed.
    pub fn restore_secret(&mut self, key: Key, secret: Secret) -> Vec<Input> {
        object_if(self.secrets.restore(&key, secret), Kind::Secret, key)
    }

    /// Drops the data of a Secret that nothing reads, and returns whether it had any.
    pub fn withhold_secret(&mut self, key: &Key) -> bool {
        self.secrets.withhold(key)
    }

    /// Notes that a unit awaits a Secret, and returns whether the source has yet to be told.
    pub fn ask_for_secret(&mut self, key: &Key) -> bool {
        self.secrets.ask(key)
    }

    /// Notes that a contribution came (+1) or went (-1), and returns the input that this changed.
    pub fn count(&mut self, contribution: &Contribution, step: isize) -> Option<Input> {
        let Contribution { origin, host, tls, .. } = contribution;
        if origin.kind != Kind::Ingress || tls.is_none() {
            return None;
        }
        let before = self.ingress_certificates_by_host.get(host).copied().unwrap_or(0);
        let after = before.saturating_add_signed(step);
        self.ingress_certificates_by_host.set(host, (after > 0).then_some(after));
        (before == 0 || after == 0).then(|| Input::IngressTls(host.clone()))
    }

    /// The unit that `object` makes by itself, with nothing including it.
    pub fn top_unit(&self, ObjectRef { kind, key }: &ObjectRef) -> Option<Unit> {
        match kind {
            Kind::HttpProxy => {
                (self.proxies.shape(key) == Shape::Root).then(|| Unit::Root(key.clone()))
            }
            Kind::Ingress => self.ingresses.contains_key(key).then(|| Unit::Ingress(key.clone())),
            _ => None,
        }
    }

    /// The revision of a route object.
    pub fn revision(&self, ObjectRef { kind, key }: &ObjectRef) -> Option<Revision> {
        match kind {
            Kind::HttpProxy => Some(self.proxies.record(key)?.revision),
            Kind::Ingress => Some(self.ingresses.get(key)?.revision),
            _ => None,
        }
    }

    /// How many objects of each kind it holds. A Secret counts only with its data.
    pub fn held(&self) -> [(Kind, usize); 5] {
        [
            (Kind::HttpProxy, self.proxies.len()),
            (Kind::Delegation, self.delegation_count),
            (Kind::Ingress, self.ingresses.len()),
            (Kind::Service, self.services.len()),
            (Kind::Secret, self.secrets.held()),
        ]
    }

    fn set_proxy(&mut self, key: Key, new: Option<Arc<HttpProxy>>) -> Vec<Input> {
        // A root outside the root namespaces claims nothing, or any tenant could take a host down.
        let may_claim = self.settings.is_root_namespace(&key.namespace);
        self.proxies.set(key, new, may_claim)
    }

    fn set_ingress(&mut self, key: Key, new: Option<Arc<Ingress>>) -> Vec<Input> {
        let old = self.ingresses.set(&key, new);
        object_if(old.as_ref() != self.ingresses.get(&key), Kind::Ingress, key)
    }

    fn set_delegation(&mut self, key: Key, new: Option<Delegation>) -> Vec<Input> {
        let by_name =
            self.delegations_by_namespace.get_or_insert_with(key.namespace.clone(), Table::default);
        self.delegation_count += usize::from(new.is_some());
        let old = by_name.set(&key.name, new);
        self.delegation_count -= usize::from(old.is_some());
        let changed = old.as_ref() != by_name.get(&key.name);
        if by_name.is_empty() {
            self.delegations_by_namespace.remove(&key.namespace);
        }
        changed.then_some(Input::Delegations(key.namespace)).into_iter().collect()
    }
}

fn object_if(changed: bool, kind: Kind, key: Key) -> Vec<Input> {
    changed.then_some(Input::Object(kind, key)).into_iter().collect()
}
