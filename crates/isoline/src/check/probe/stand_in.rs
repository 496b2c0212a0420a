//! Objects that take the place of missing ones, and that any sound reference is content with.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;
use std::time::SystemTime;

use isoline_api::record::{self, Bundles, Secret, ServicePort};
use isoline_api::{Record, decode, gateway, group};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_compile::GatewaySettings;
use isoline_pki::gateway::Authority;
use serde_json::{Value, json};

use super::Records;
use crate::check::Error;
use crate::check::inventory::Inventory;
use crate::check::lack::{Lack, Need};

/// No real object can have a name with a colon.
const NAME: &str = "stand:in";

pub struct StandIns<'a> {
    inventory: &'a Inventory,
    urgent: BTreeSet<Lack>,
    rest: BTreeSet<Lack>,
    supplied: BTreeSet<Lack>,
    /// Those that were missing altogether.
    made: BTreeSet<ObjectRef>,
    /// With the ports that have been added.
    services: BTreeMap<Key, record::Service>,
    secret: Option<Secret>,
}

impl<'a> StandIns<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let (urgent, rest, supplied, made, services, secret) = Default::default();
        Self { inventory, urgent, rest, supplied, made, services, secret }
    }

    pub fn order(&mut self, lack: Lack, is_urgent: bool) {
        if is_urgent { &mut self.urgent } else { &mut self.rest }.insert(lack);
    }

    pub fn take_urgent(&mut self) -> Result<Records, Error> {
        let lacks = take(&mut self.urgent);
        self.supply(lacks)
    }

    pub fn take_rest(&mut self) -> Result<Records, Error> {
        let lacks = take(&mut self.rest);
        self.supply(lacks)
    }

    pub fn is_one(&self, object: &ObjectRef) -> bool {
        self.made.contains(object)
    }

    /// Whether it is a port of a stand-in, which has only those that have been asked for.
    pub fn lacks_ports(&self, lack: &Lack) -> bool {
        matches!(lack.need, Need::Port { .. }) && self.is_one(&lack.target)
    }

    /// Whether `message`, of an object in `namespace`, finds fault with a stand-in.
    pub fn is_blamed(&self, namespace: &Str, message: &str) -> bool {
        let names = |kind, before: &str, after: &str| {
            let name = message.split_once(before).and_then(|(_, rest)| rest.split_once(after));
            name.is_some_and(|(name, _)| {
                let (namespace, name) = name.split_once('/').unwrap_or((namespace, name));
                self.is_one(&ObjectRef::new(kind, Key::new(namespace, name)))
            })
        };
        names(Kind::Secret, "Secret ", " is unusable")
            || names(Kind::Service, "service \"", "\": ignoring validation")
            || names(Kind::Service, "Service ", " has no port named")
    }

    /// The Secret at `key`, or its stand-in.
    pub fn secret(&self, key: &Key) -> Option<Secret> {
        match self.inventory.record(Kind::Secret, key) {
            Some(Record::Secret(secret)) => Some(secret.clone()),
            _ => self.secret.clone(),
        }
    }

    fn supply(&mut self, lacks: BTreeSet<Lack>) -> Result<Records, Error> {
        let mut records = BTreeMap::new();
        for lack in lacks {
            if !self.supplied.insert(lack.clone()) {
                continue;
            }
            let Lack { target, need } = lack;
            let beside =
                |whom: &str| Key::new(target.key.namespace.clone(), format!("{target}:{whom}"));
            let (key, record) = match &need {
                Need::Object => (target.key.clone(), self.whole(&target)?),
                Need::Port { udp, port } => {
                    (target.key.clone(), self.port(&target.key, *udp, port))
                }
                Need::Delegation(user) => (beside(user), delegation(&target.key, user)),
                Need::Grant(kind, user) => {
                    (beside(&format!("{kind}:{user}")), grant(&target, *kind, user))
                }
            };
            records.extend(record.map(|record| ((record.kind(), key), record)));
        }
        Ok(records.into_iter().map(|((_, key), record)| (key, record)).collect())
    }

    fn whole(&mut self, target: &ObjectRef) -> Result<Option<Record>, Error> {
        let record = match target.kind {
            Kind::Secret => Some(Record::Secret(self.key_pair()?)),
            Kind::ConfigMap => {
                let pem = self.key_pair()?.certificate.unwrap_or_default();
                let authorities = Some(Str::new(&String::from_utf8_lossy(&pem)));
                Some(Record::ConfigMap(record::ConfigMap { authorities }))
            }
            Kind::ExtensionService => {
                made_of(target.kind, json!({"services": [{"name": NAME, "port": 80}]}))
            }
            Kind::Service | Kind::GatewayParameters => made_of(target.kind, json!({})),
            _ => None,
        };
        if let Some(Record::Service(service)) = &record {
            self.services.insert(target.key.clone(), service.clone());
        }
        self.made.extend(record.is_some().then(|| target.clone()));
        Ok(record)
    }

    fn port(&mut self, key: &Key, udp: bool, port: &Str) -> Option<Record> {
        let service = match (self.services.get(key), self.inventory.record(Kind::Service, key)) {
            (Some(service), _) | (None, Some(Record::Service(service))) => service,
            _ => return None,
        };
        let spare = u16::MAX.saturating_sub(u16::try_from(service.ports.len()).ok()?);
        let (name, port) = (port.clone(), port.parse().unwrap_or(spare));
        let added = ServicePort { name, port, udp, app_protocol: None };
        let ports = service.ports.iter().cloned().chain([added]).collect();
        let service = record::Service { ports, ..service.clone() };
        self.services.insert(key.clone(), service.clone());
        Some(Record::Service(service))
    }

    /// Made once, and never shown to anybody.
    fn key_pair(&mut self) -> Result<Secret, Error> {
        if let Some(secret) = &self.secret {
            return Ok(secret.clone());
        }
        let now = SystemTime::now();
        let authority = Authority::generate(now)?;
        let identity = authority.issue("stand-in", now)?;
        let bundles = Bundles { authorities: Some(authority.bundle().into()), revocations: None };
        let secret = Secret {
            secret_type: "Opaque".into(),
            certificate: Some(identity.certificate.into()),
            private_key: Some(identity.key.into()),
            bundles: Some(Box::new(bundles)),
        };
        Ok(self.secret.insert(secret).clone())
    }
}

fn made_of(kind: Kind, spec: Value) -> Option<Record> {
    let object = json!({"metadata": {"name": NAME}, "spec": spec});
    Some(decode(kind, object.to_string().as_bytes()).ok()?.record)
}

fn delegation(secret: &Key, user: &Str) -> Option<Record> {
    let entry = json!({"secretName": secret.name, "targetNamespaces": [user]});
    made_of(Kind::Delegation, json!({"delegations": [entry]}))
}

fn grant(target: &ObjectRef, from: Kind, user: &Str) -> Option<Record> {
    let from = json!({"group": group(from), "kind": from.to_string(), "namespace": user});
    let to = json!({"group": "", "kind": target.kind.to_string(), "name": target.key.name});
    made_of(Kind::ReferenceGrant, json!({"from": [from], "to": [to]}))
}

/// A GatewayClass of Isoline's.
pub fn class(key: Key, settings: &GatewaySettings) -> Option<(Key, Record)> {
    let spec = json!({"controllerName": settings.controller_name});
    Some((key, made_of(Kind::GatewayClass, spec)?))
}

/// `route`, with a Gateway that takes it in place of each parent that `is_missing`, and those
/// Gateways. Routes share one only if they name the same listener.
pub fn parents(
    key: &Key,
    route: &record::Route,
    settings: &GatewaySettings,
    mut is_missing: impl FnMut(String, ObjectRef) -> bool,
) -> Records {
    let (mut records, mut parent_refs) = (Vec::new(), route.parent_refs.clone());
    for (index, parent) in parent_refs.iter_mut().enumerate() {
        let kind = [Kind::Gateway, Kind::ListenerSet].into_iter().find(|kind| parent.is(*kind));
        let Some(target) = kind.map(|kind| ObjectRef::new(kind, parent.key(&key.namespace))) else {
            continue;
        };
        if is_missing(format!("spec.parentRefs[{index}].name"), target) {
            let gateway::ParentRef { name, section_name, port, .. } = &parent;
            parent.name =
                format!("{name}:{section_name}:{}:{}", port.unwrap_or(0), route.kind).into();
            (parent.kind, parent.section_name, parent.port) = ("Gateway".into(), "".into(), None);
            records.extend(gateway_for(route.kind).map(|it| (parent.key(&key.namespace), it)));
        }
    }
    if !records.is_empty() {
        records.extend(class(Key::cluster_scoped("stand.in.invalid"), settings));
        let route = record::Route { parent_refs, ..route.clone() };
        records.push((key.clone(), Record::Route(Arc::new(route))));
    }
    records
}

fn gateway_for(route: Kind) -> Option<Record> {
    let mut listener =
        json!({"name": "all", "port": 80, "allowedRoutes": {"namespaces": {"from": "All"}}});
    listener["protocol"] = match route {
        Kind::TlsRoute => "TLS",
        Kind::TcpRoute => "TCP",
        Kind::UdpRoute => "UDP",
        _ => "HTTP",
    }
    .into();
    if route == Kind::TlsRoute {
        listener["tls"] = json!({"mode": "Passthrough"});
    }
    made_of(Kind::Gateway, json!({"gatewayClassName": "stand.in.invalid", "listeners": [listener]}))
}
