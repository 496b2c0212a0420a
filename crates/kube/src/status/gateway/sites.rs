//! Adds to the verdicts on Gateways and ListenerSets what only the cluster knows: addresses, and
//! whether the Envoys are up.

use std::net::IpAddr;
use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Str, Table};
use isoline_model::{Cause, Condition, ConditionKind, Conditions, Verdict};
use serde::Deserialize;

use super::part::Reference;
use super::{Owner, Part, Statement};
use crate::GatewayOptions;
use crate::status::entry::Wanted;
use crate::status::{Addresses, Down, FleetStatus};

const WAITING: &str = "Waiting for the Gateway's Envoys";

/// All that the board keeps of GatewayClasses, Gateways and ListenerSets beyond digests.
#[derive(Default)]
pub(in crate::status) struct Sites {
    pub(in crate::status) owner: Arc<Owner>,
    /// Of Gateways and ListenerSets.
    verdicts: Table<ObjectRef, Verdict>,
    gateways: Table<Key, Site>,
    fleets: Table<Key, FleetStatus>,
    /// The Gateway of each ListenerSet.
    parents: Table<Key, Key>,
    /// By the name of each class. Kept only with `gatewayRef`.
    controllers: Table<Str, Str>,
}

/// A Gateway as the cluster has it.
struct Site {
    uid: Str,
    class: Str,
    requested: Vec<String>,
    /// What its status says, which stands while nothing better is known.
    shown: Situation,
}

#[derive(Clone, Default)]
struct Situation {
    addresses: Vec<String>,
    down: Option<(Down, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    uid: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    controller_name: Str,
    gateway_class_name: Str,
    addresses: Vec<super::part::Address>,
    parent_ref: Reference,
}

impl Sites {
    pub(in crate::status) fn new(options: &GatewayOptions) -> Self {
        Self { owner: Arc::new(Owner::new(options)), ..Self::default() }
    }

    /// Notes a class, a Gateway or a ListenerSet, or with `None` that it is gone.
    pub(in crate::status) fn observe(&mut self, object: &ObjectRef, json: Option<&[u8]>) {
        let found = json.map(|json| serde_json::from_slice::<Object>(json).unwrap_or_default());
        let key = &object.key;
        match object.kind {
            Kind::Gateway => {
                let site = found.zip(json).map(|(found, json)| Site::new(found, json));
                self.gateways.set(key, site);
            }
            Kind::ListenerSet => {
                let parent = found.map(|found| found.spec.parent_ref.key(&key.namespace));
                if let (Some(only), Some(parent)) = (&self.owner.only, &parent)
                    && self.owner.sets.contains(key) != (only == parent)
                {
                    let sets = &mut Arc::make_mut(&mut self.owner).sets;
                    if !sets.remove(key) {
                        sets.insert(key.clone());
                    }
                }
                self.parents.set(key, parent);
            }
            _ if self.owner.only.is_some() => {
                self.controllers.set(&key.name, found.map(|found| found.spec.controller_name));
            }
            _ => {}
        }
    }

    /// With `gatewayRef`, takes the controller name of that Gateway's class, as Contour does. True
    /// if that is a change.
    pub(in crate::status) fn follow_class(&mut self) -> bool {
        let site = self.owner.only.as_ref().and_then(|only| self.gateways.get(only));
        let name = site.and_then(|site| self.controllers.get(&site.class));
        let Some(name) = name.filter(|name| !name.is_empty() && **name != self.owner.name) else {
            return false;
        };
        Arc::make_mut(&mut self.owner).rename(name.clone());
        true
    }

    pub(in crate::status) fn set_verdict(&mut self, object: &ObjectRef, verdict: Option<Verdict>) {
        self.verdicts.set(object, verdict);
    }

    pub(in crate::status) fn set_fleet(&mut self, gateway: &Key, fleet: Option<FleetStatus>) {
        self.fleets.set(gateway, fleet);
    }

    pub(in crate::status) fn is_down(&self, gateway: &Key, shared: Option<&Addresses>) -> bool {
        self.situation(gateway, shared).down.is_some()
    }

    pub(in crate::status) fn sets_of(&self, gateway: &Key) -> Vec<ObjectRef> {
        let sets = self.parents.iter().filter(|(_, parent)| *parent == gateway);
        sets.map(|(set, _)| ObjectRef::new(Kind::ListenerSet, set.clone())).collect()
    }

    /// The Gateway that `gatewayRef` names.
    pub(in crate::status) fn bound(&self) -> Option<Key> {
        self.owner.only.clone()
    }

    /// What a Gateway or a ListenerSet should say. `shared` are the default fleet's addresses.
    pub(in crate::status) fn wanted(
        &self,
        object: &ObjectRef,
        shared: Option<&Addresses>,
    ) -> Option<Wanted> {
        let verdict = self.verdicts.get(object)?;
        let mut statement = Statement {
            conditions: Conditions::clone(verdict.conditions.as_ref()?),
            addresses: Vec::new(),
        };
        match &mut statement.conditions {
            Conditions::Gateway { fleet: Some(_), conditions, .. } => {
                let Situation { addresses, down } = self.situation(&object.key, shared);
                statement.addresses = addresses;
                if let Some((reason, message)) = down {
                    downgrade(conditions, reason.into(), &message);
                }
            }
            Conditions::ListenerSet { conditions, .. } => {
                let parent = self.parents.get(&object.key);
                if parent.is_some_and(|parent| self.is_down(parent, shared)) {
                    downgrade(
                        conditions,
                        Cause::ParentNotProgrammed,
                        "Its Gateway is not programmed",
                    );
                }
            }
            _ => {}
        }
        Some(Wanted::stating(verdict.revision, statement))
    }

    fn situation(&self, gateway: &Key, shared: Option<&Addresses>) -> Situation {
        let Some(site) = self.gateways.get(gateway) else { return Situation::default() };
        if self.owner.only.is_some() {
            let addresses = shared.map_or_else(|| site.shown.addresses.clone(), Addresses::values);
            return Situation { down: unmet(&site.requested, &addresses), addresses };
        }
        match self.fleets.get(gateway).filter(|fleet| fleet.uid == site.uid).cloned() {
            Some(FleetStatus { addresses, down, .. }) => {
                let addresses = addresses.unwrap_or_else(|| site.shown.addresses.clone());
                Situation { addresses, down }
            }
            None => site.shown.clone(),
        }
    }
}

impl Site {
    fn new(Object { metadata, spec }: Object, json: &[u8]) -> Self {
        let status = Part::read(json);
        let programmed = status.conditions.into_iter().find(|found| found.r#type == "Programmed");
        let programmed = programmed.unwrap_or_default();
        let is_reason = |down: &Down| programmed.reason == <&str>::from(Cause::from(*down));
        let down = match (&*programmed.status, Down::ALL.into_iter().find(is_reason)) {
            ("True", _) => None,
            ("False", Some(reason)) => Some((reason, programmed.message)),
            _ => Some((Down::Pending, WAITING.into())),
        };
        let values = |all: Vec<super::part::Address>| {
            all.into_iter().map(|address| address.value).filter(|value| !value.is_empty()).collect()
        };
        Self {
            uid: metadata.uid,
            class: spec.gateway_class_name,
            requested: values(spec.addresses),
            shown: Situation { addresses: values(status.addresses), down },
        }
    }
}

/// Isoline does not manage the default fleet's Service, so it can only compare.
fn unmet(requested: &[String], assigned: &[String]) -> Option<(Down, String)> {
    let ip = |text: &str| text.parse::<IpAddr>().ok();
    let same = |a: &str, b: &str| a == b || ip(a).is_some_and(|a| Some(a) == ip(b));
    let missing = requested.iter().find(|one| !assigned.iter().any(|other| same(one, other)))?;
    let reason =
        if assigned.is_empty() { Down::AddressNotAssigned } else { Down::AddressNotUsable };
    let remedy = "assign it to Envoy's Service, name it in --ingress-status-address, or remove it";
    Some((reason, format!("The Envoys do not have the requested address {missing}: {remedy}")))
}

/// A reason that the compiler has found comes first.
fn downgrade(conditions: &mut [Condition], cause: Cause, message: &str) {
    for found in conditions.iter_mut().filter(|it| it.kind == ConditionKind::Programmed && it.holds)
    {
        *found = Condition::no(ConditionKind::Programmed, cause, message);
    }
}
