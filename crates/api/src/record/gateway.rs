//! The records of Gateway API, and of the built-in kinds that only it reads.

use isoline_base::{Kind, Revision, Str};

use super::{FieldFault, ForeignAnnotations};
use crate::gateway::{
    BackendTlsSpec, ClassSpec, DefaultScope, GatewaySpec, ListenerSetSpec, ParentRef, Rule,
};
use crate::{Packed, parameters};

/// A GatewayClass.
pub type GatewayClass = Specified<ClassSpec>;
/// A ListenerSet.
pub type ListenerSet = Specified<ListenerSetSpec>;
/// A BackendTLSPolicy.
pub type BackendTlsPolicy = Specified<BackendTlsSpec>;
/// A GatewayParameters.
pub type GatewayParameters = Specified<parameters::Spec>;

/// An object that is kept whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Specified<Spec> {
    /// Which revision this is.
    pub revision: Revision,
    /// When it was created, in Unix seconds; 0 if unknown.
    pub created: i64,
    /// Its specification.
    pub spec: Spec,
    /// What its CRD would refuse, or does not have.
    pub faults: Box<[FieldFault]>,
}

/// A Gateway.
#[derive(Clone, Debug, PartialEq)]
pub struct Gateway {
    /// Which revision this is.
    pub revision: Revision,
    /// When it was created, in Unix seconds; 0 if unknown.
    pub created: i64,
    /// Its UID; empty if it has none, as in most files.
    pub uid: Str,
    /// Whether its deletion has begun, and waits for a finalizer.
    pub deleting: bool,
    /// Its specification.
    pub spec: GatewaySpec,
    /// What its CRD would refuse, or does not have.
    pub faults: Box<[FieldFault]>,
}

/// A route of any of the five kinds.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// Which kind.
    pub kind: Kind,
    /// Which revision this is.
    pub revision: Revision,
    /// When it was created, in Unix seconds; 0 if unknown.
    pub created: i64,
    /// Its annotations for other controllers.
    pub foreign: ForeignAnnotations,
    /// What it asks to attach to.
    pub parent_refs: Box<[ParentRef]>,
    /// Whether it asks for default Gateways too.
    pub use_default_gateways: DefaultScope,
    /// Empty for those of the listener.
    pub hostnames: Box<[Str]>,
    /// Its rules.
    pub rules: Packed<Box<[Rule]>>,
    /// What its CRD would refuse, or does not have. One within `spec.rules` concerns that rule.
    pub faults: Box<[FieldFault]>,
}

/// The labels of a Namespace. Those of equal ones are held once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Namespace(Str);

impl Namespace {
    /// The API server sets it to the name, so it need not be kept.
    const NAME_LABEL: &str = "kubernetes.io/metadata.name";

    /// A Namespace with `labels`, whose names hold no `=` and which hold no line break.
    pub fn new<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let kept = labels.into_iter().filter(|(key, _)| *key != Self::NAME_LABEL);
        let mut lines: Vec<_> = kept.map(|(key, value)| format!("{key}={value}")).collect();
        lines.sort_unstable();
        Self(lines.join("\n").into())
    }

    /// The value of the label `key`, given that the Namespace is called `name`.
    pub fn label<'a>(&'a self, name: &'a str, key: &str) -> Option<&'a str> {
        if key == Self::NAME_LABEL {
            return Some(name);
        }
        let mut labels = self.0.lines().filter_map(|line| line.split_once('='));
        labels.find_map(|(known, value)| (known == key).then_some(value))
    }
}

/// A ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConfigMap {
    /// The entry `ca.crt`. Interned, since every namespace has a copy of the cluster's own.
    pub authorities: Option<Str>,
}
