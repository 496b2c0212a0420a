//! The objects that routing reads, and which inputs an event changes.
//!
//! The fields are private to this module, so front ends can read them only through a [`Context`].

mod context;
mod gateways;
mod hosts;
mod input;
mod layouts;
mod proxies;
mod secrets;
mod services;

use std::sync::Arc;

use isoline_api::Record;
use isoline_api::record::{Delegation, ExtensionService, HttpProxy, Ingress, Secret};
use isoline_base::{Key, Kind, ObjectRef, Revision, Str, Table};
use isoline_model::{Contribution, Fleet};

pub(crate) use self::context::{Context, Lookup};
use self::gateways::Gateways;
pub(crate) use self::hosts::HostFacts;
use self::hosts::Hosts;
pub(crate) use self::input::Input;
use self::layouts::Layouts;
use self::proxies::Proxies;
pub(crate) use self::proxies::{Proxy, Shape};
use self::secrets::Secrets;
pub(crate) use self::secrets::{BundleKind, Part, Vetted};
use self::services::Services;
use crate::Settings;
use crate::gateway::{Claim, Layout};
use crate::policy::host::lower_case;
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
    extensions: Table<Key, Arc<ExtensionService>>,
    hosts: Hosts,
    gateways: Gateways,
    layouts: Layouts,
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
            Record::Secret(secret) => parts_of(&key, self.secrets.put(&key, secret)),
            Record::Extension(extension) => self.set_extension(key, Some(extension)),
            Record::Service(service) => {
                object_if(self.services.set(&key, Some(service)), kind, key)
            }
            Record::Delegation(delegation) => self.set_delegation(key, Some(delegation)),
            Record::EndpointSlice(_) | Record::Malformed(..) => {
                self.remove(ObjectRef::new(kind, key))
            }
            _ => self.gateways.set(ObjectRef::new(kind, key), Some(record)),
        }
    }

    /// Forgets `object`, and returns the inputs that changed.
    pub fn remove(&mut self, ObjectRef { kind, key }: ObjectRef) -> Vec<Input> {
        match kind {
            Kind::HttpProxy => self.set_proxy(key, None),
            Kind::Ingress => self.set_ingress(key, None),
            Kind::Service => object_if(self.services.set(&key, None), kind, key),
            Kind::Delegation => self.set_delegation(key, None),
            Kind::Secret => parts_of(&key, self.secrets.remove(&key)),
            Kind::ExtensionService => self.set_extension(key, None),
            _ => self.gateways.set(ObjectRef::new(kind, key), None),
        }
    }

    /// Gives a Secret its data back, and returns the inputs that changed.
    pub fn restore_secret(&mut self, key: Key, secret: Secret) -> Vec<Input> {
        parts_of(&key, self.secrets.restore(&key, secret))
    }

    /// Drops the parts of a Secret that nothing reads, and returns whether that took its last.
    pub fn trim_secret(&mut self, key: &Key, is_read: impl Fn(Part) -> bool) -> bool {
        self.secrets.trim(key, is_read)
    }

    /// Notes that a unit awaits a Secret, and returns whether the source has yet to be told.
    pub fn ask_for_secret(&mut self, key: &Key) -> bool {
        self.secrets.ask(key)
    }

    /// Notes that a contribution came (+1) or went (-1), and returns the input that this changed.
    pub fn count(&mut self, contribution: &Contribution, step: i32) -> Option<Input> {
        self.hosts.count(contribution, step).then(|| Input::Host(contribution.host.clone()))
    }

    /// Replaces a Gateway's layout, and returns the inputs that changed.
    pub fn set_layout(&mut self, gateway: &Key, layout: Option<Layout>) -> Vec<Input> {
        self.layouts.set(gateway, layout)
    }

    /// Adds or withdraws a route's claim to a host, and returns the input that this changed.
    pub fn claim(&mut self, claim: &Claim, is_made: bool) -> Option<Input> {
        self.layouts.claim(claim, is_made)
    }

    /// The fleet in a Gateway's layout.
    pub fn fleet(&self, gateway: &Key) -> Option<&Arc<Fleet>> {
        self.layouts.by_gateway.get(gateway)?.fleet.as_ref()
    }

    pub fn has_gateway(&self, key: &Key) -> bool {
        self.gateways.gateways.contains_key(key)
    }

    /// The unit that `object` makes by itself, with nothing including it.
    pub fn top_unit(&self, object @ ObjectRef { kind, key }: &ObjectRef) -> Option<Unit> {
        match kind {
            Kind::HttpProxy => {
                (self.proxies.shape(key) == Shape::Root).then(|| Unit::Root(key.clone()))
            }
            Kind::Ingress => self.ingresses.contains_key(key).then(|| Unit::Ingress(key.clone())),
            Kind::ExtensionService => {
                self.extension_revision(key).map(|_| Unit::Extension(key.clone()))
            }
            _ => self.gateways.revision(object).map(|_| Unit::GatewayApi(*kind, key.clone())),
        }
    }

    /// The revision of an object that gets a verdict.
    pub fn revision(&self, object @ ObjectRef { kind, key }: &ObjectRef) -> Option<Revision> {
        match kind {
            Kind::HttpProxy => Some(self.proxies.record(key)?.revision),
            Kind::Ingress => Some(self.ingresses.get(key)?.revision),
            Kind::ExtensionService => self.extension_revision(key),
            _ => self.gateways.revision(object),
        }
    }

    /// The hosts that a route object names, served or not, with `*` where it names none.
    pub fn hosts_written_in(&self, object @ ObjectRef { kind, key }: &ObjectRef) -> Vec<Str> {
        let mut hosts = Vec::new();
        if let Some(proxy) = self.proxies.unpack(key).filter(|_| *kind == Kind::HttpProxy) {
            hosts.extend(proxy.spec.virtualhost.map(|host| host.fqdn));
        } else if let Some(ingress) = self.ingresses.get(key).filter(|_| *kind == Kind::Ingress) {
            hosts.extend(ingress.paths.iter().map(|path| path.host.clone()));
            hosts.extend(ingress.default_backend.as_ref().map(|_| Str::default()));
        } else if let Some(route) = self.gateways.route(object) {
            hosts.extend(route.hostnames.iter().cloned());
            hosts.extend(route.hostnames.is_empty().then(Str::default));
        }
        hosts
            .iter()
            .map(|host| if host.is_empty() { "*".into() } else { lower_case(host) })
            .collect()
    }

    /// How many objects of each kind it holds. A Secret counts only with its data.
    pub fn held(&self) -> impl Iterator<Item = (Kind, usize)> {
        [
            (Kind::HttpProxy, self.proxies.len()),
            (Kind::Delegation, self.delegation_count),
            (Kind::ExtensionService, self.extensions.len()),
            (Kind::Ingress, self.ingresses.len()),
            (Kind::Service, self.services.len()),
            (Kind::Secret, self.secrets.held()),
        ]
        .into_iter()
        .chain(self.gateways.held())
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

    fn set_extension(&mut self, key: Key, new: Option<Arc<ExtensionService>>) -> Vec<Input> {
        let old = self.extensions.set(&key, new);
        object_if(old.as_ref() != self.extensions.get(&key), Kind::ExtensionService, key)
    }

    /// One that the operator names is judged even while it does not exist.
    fn extension_revision(&self, key: &Key) -> Option<Revision> {
        let is_named = || self.settings.globals.extensions().any(|(_, named)| named == *key);
        let existing = self.extensions.get(key).map(|extension| extension.revision);
        existing.or_else(|| is_named().then(Revision::default))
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

fn parts_of(secret: &Key, parts: Vec<Part>) -> Vec<Input> {
    parts.into_iter().map(|part| Input::Secret(part, secret.clone())).collect()
}

fn object_if(changed: bool, kind: Kind, key: Key) -> Vec<Input> {
    changed.then_some(Input::Object(kind, key)).into_iter().collect()
}
