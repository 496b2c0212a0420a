//! Isoline's part of a status, without its times: as a verdict wants it, or as an object has it.

use std::net::IpAddr;

use isoline_base::{Key, Kind, ObjectRef, Revision, Str};
use isoline_model::{self as model, ConditionKind, Conditions};
use serde::{Deserialize, Serialize};

use super::{Owner, has_parents};
use crate::status::Digest;
use crate::status::shape::{Observed, shorten};

/// What the CRDs allow.
const MOST_ADDRESSES: usize = 16;
const MOST_FEATURES: usize = 64;

/// The verdict on a Gateway or a ListenerSet, with what the cluster adds to it.
pub(in crate::status) struct Statement {
    pub(in crate::status) conditions: Conditions,
    pub(in crate::status) addresses: Vec<String>,
}

/// One shape for every kind, each of which leaves most of it empty.
#[derive(Default, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::status) struct Part {
    pub(super) conditions: Vec<Condition>,
    pub(super) supported_features: Vec<Feature>,
    pub(super) addresses: Vec<Address>,
    pub(super) listeners: Vec<Listener>,
    pub(super) attached_listener_sets: u32,
    #[serde(alias = "ancestors")]
    pub(super) parents: Vec<Parent>,
}

#[derive(Default, Hash, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    pub(super) r#type: String,
    pub(super) status: String,
    pub(super) reason: String,
    pub(super) message: String,
    observed_generation: i64,
}

#[derive(Hash, Deserialize, Serialize)]
#[serde(untagged)]
pub(super) enum Feature {
    Named {
        name: String,
    },
    /// As v1.0 and v1.1 have it. Never written.
    Bare(String),
}

#[derive(Default, Hash, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Address {
    r#type: String,
    pub(super) value: String,
}

#[derive(Default, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Listener {
    pub(super) name: String,
    pub(super) supported_kinds: Vec<RouteKind>,
    pub(super) attached_routes: u32,
    pub(super) conditions: Vec<Condition>,
}

#[derive(Default, Hash, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct RouteKind {
    group: String,
    kind: String,
}

#[derive(Default, Hash, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Parent {
    #[serde(rename = "parentRef", alias = "ancestorRef")]
    pub(super) reference: Reference,
    /// Empty for the name that is ours now, so that a verdict's digest does not depend on it.
    pub(super) controller_name: String,
    pub(super) conditions: Vec<Condition>,
}

#[derive(Default, Hash, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Reference {
    group: String,
    pub(super) kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    section_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    port: Option<u16>,
}

impl Reference {
    /// What it names, if an object in `namespace` holds it.
    pub(super) fn key(&self, namespace: &Str) -> Key {
        Key::new(self.namespace.as_deref().unwrap_or(namespace), &*self.name)
    }
}

/// Any other type of condition is another controller's.
pub(super) fn is_our_type(name: &str) -> bool {
    name.parse::<ConditionKind>().is_ok()
}

impl Part {
    /// What is said of `generation`.
    pub(in crate::status) fn expressing(
        verdict: &Conditions,
        addresses: &[String],
        generation: i64,
    ) -> Self {
        let listeners_of = |all: &[model::ListenerStatus]| {
            distinct(all.iter().map(|one| Listener::new(one, generation)), |a, b| a.name == b.name)
        };
        let with =
            |conditions| Self { conditions: express(conditions, generation), ..Self::default() };
        match verdict {
            Conditions::Class { conditions, features } => {
                let features = features.iter().take(MOST_FEATURES);
                let features = features.map(|&name| Feature::Named { name: name.into() });
                Self { supported_features: features.collect(), ..with(conditions) }
            }
            Conditions::Gateway { conditions, listeners, attached_listener_sets, .. } => {
                let addresses = addresses.iter().map(|value| Address::new(value));
                let mut addresses = distinct(addresses, |a, b| a.value == b.value);
                addresses.truncate(MOST_ADDRESSES);
                Self {
                    addresses,
                    listeners: listeners_of(listeners),
                    attached_listener_sets: *attached_listener_sets,
                    ..with(conditions)
                }
            }
            Conditions::ListenerSet { conditions, listeners } => {
                Self { listeners: listeners_of(listeners), ..with(conditions) }
            }
            Conditions::Route(parents) | Conditions::Policy(parents) => {
                let parents = parents.iter().map(|parent| Parent::new(parent, generation));
                let parents = distinct(parents, |a, b| a.reference == b.reference);
                Self { parents, ..Self::default() }
            }
        }
    }

    /// The whole status in `json`. One that cannot be read counts as empty.
    pub(super) fn read(json: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Object {
            status: Part,
        }
        serde_json::from_slice::<Object>(json).map(|object| object.status).unwrap_or_default()
    }

    /// What one version of `object` says. The third digest stands for the room that other
    /// controllers take up in its lists.
    pub(in crate::status) fn observe(
        object: &ObjectRef,
        revision: Revision,
        json: &[u8],
        owner: &Owner,
    ) -> Observed {
        let mut part = Self::read(json);
        let mut others = part.parents.len();
        if has_parents(object.kind) {
            let namespace = &object.key.namespace;
            part.parents.retain(|it| owner.owns(&it.controller_name, &it.reference, namespace));
        }
        others -= part.parents.len();
        for parent in part.parents.iter_mut().filter(|it| *it.controller_name == *owner.name) {
            parent.controller_name.clear();
        }
        for conditions in part.condition_lists() {
            others += conditions.extract_if(.., |found| !is_our_type(&found.r#type)).count();
        }
        let (revision, surroundings) = (Digest::of(&revision), Digest::of(&others));
        Observed { revision, verdict: part.digest(), surroundings }
    }

    /// Ignores the order of entries, which keep the places that they have.
    pub(in crate::status) fn digest(mut self) -> Digest {
        self.condition_lists().for_each(|conditions| conditions.sort());
        self.listeners.sort_by(|a, b| a.name.cmp(&b.name));
        self.parents.sort();
        Digest::of(&self)
    }

    pub(in crate::status) fn has_features(&self) -> bool {
        !self.supported_features.is_empty()
    }

    pub(in crate::status) fn drop_features(&mut self) {
        self.supported_features.clear();
    }

    fn condition_lists(&mut self) -> impl Iterator<Item = &mut Vec<Condition>> {
        let of_listeners = self.listeners.iter_mut().map(|listener| &mut listener.conditions);
        let of_parents = self.parents.iter_mut().map(|parent| &mut parent.conditions);
        of_listeners.chain(of_parents).chain([&mut self.conditions])
    }
}

/// The API server refuses a status with repeats, and older CRDs let a specification have them.
fn distinct<T>(all: impl Iterator<Item = T>, same: impl Fn(&T, &T) -> bool) -> Vec<T> {
    all.fold(Vec::new(), |mut kept, next| {
        if !kept.iter().any(|known| same(known, &next)) {
            kept.push(next);
        }
        kept
    })
}

fn express(conditions: &[model::Condition], observed_generation: i64) -> Vec<Condition> {
    let express = |condition: &model::Condition| Condition {
        r#type: condition.kind.to_string(),
        status: if condition.holds { "True" } else { "False" }.into(),
        reason: condition.cause.to_string(),
        message: shorten(&condition.message).into(),
        observed_generation,
    };
    conditions.iter().map(express).collect()
}

impl Address {
    fn new(value: &str) -> Self {
        let r#type = if value.parse::<IpAddr>().is_ok() { "IPAddress" } else { "Hostname" };
        Self { r#type: r#type.into(), value: value.into() }
    }
}

impl Listener {
    fn new(listener: &model::ListenerStatus, generation: i64) -> Self {
        let name = |&kind: &Kind| RouteKind {
            group: isoline_api::group(kind).into(),
            kind: kind.to_string(),
        };
        Self {
            name: listener.name.to_string(),
            supported_kinds: listener.supported_kinds.iter().map(name).collect(),
            attached_routes: listener.attached_routes,
            conditions: express(&listener.conditions, generation),
        }
    }
}

impl Parent {
    fn new(
        model::ParentStatus { parent, conditions }: &model::ParentStatus,
        generation: i64,
    ) -> Self {
        let reference = Reference {
            group: isoline_api::group(parent.kind).into(),
            kind: parent.kind.to_string(),
            namespace: parent.namespace.as_deref().map(Into::into),
            name: parent.name.to_string(),
            section_name: parent.section.as_deref().map(Into::into),
            port: parent.port,
        };
        Self {
            reference,
            controller_name: String::new(),
            conditions: express(conditions, generation),
        }
    }
}
