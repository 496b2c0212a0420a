//! How objects name each other.

use std::collections::BTreeMap;

use isoline_base::{Key, Kind, Str};

use super::GROUP;
use crate::record::Namespace;
use crate::wire::{choices, objects};

objects! {
    /// What a route or a ListenerSet asks to attach to.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    #[schemars(extend("required" = ["name"]))]
    pub struct ParentRef {
        /// Empty for the core group.
        #[serde(default = "gateway_group")]
        pub group: Str,
        /// Its kind.
        #[serde(default = "gateway_kind")]
        pub kind: Str,
        /// Empty for the referrer's own.
        #[schemars(extend("format" = "label"))]
        pub namespace: Str,
        /// Its name.
        pub name: Str,
        /// The name of one listener.
        #[schemars(extend("format" = "name"))]
        pub section_name: Str,
        /// The port of some listeners.
        #[schemars(range(min = 1))]
        pub port: Option<u16>,
    }

    /// An object whose kind must be given. Some references may not set `namespace`.
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["kind", "name"]))]
    pub struct Reference {
        /// Empty for the core group.
        pub group: Str,
        /// Its kind.
        pub kind: Str,
        /// Empty for the referrer's own.
        #[schemars(extend("format" = "label"))]
        pub namespace: Str,
        /// Its name.
        pub name: Str,
    }

    /// A Secret, unless it says otherwise.
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["name"]))]
    pub struct SecretRef {
        /// Empty for the core group.
        pub group: Str,
        /// Its kind.
        #[serde(default = "secret_kind")]
        pub kind: Str,
        /// Empty for the referrer's own.
        #[schemars(extend("format" = "label"))]
        pub namespace: Str,
        /// Its name.
        pub name: Str,
    }

    /// A port of a Service, unless it says otherwise.
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["name"]))]
    pub struct ServiceRef {
        /// Empty for the core group.
        pub group: Str,
        /// Its kind.
        #[serde(default = "service_kind")]
        pub kind: Str,
        /// Empty for the referrer's own.
        #[schemars(extend("format" = "label"))]
        pub namespace: Str,
        /// Its name.
        pub name: Str,
        /// The Service's number for the port.
        #[schemars(range(min = 1))]
        pub port: Option<u16>,
    }

    /// The specification of a ReferenceGrant.
    #[schemars(extend("required" = ["from", "to"]))]
    pub struct GrantSpec {
        /// Who may refer.
        #[schemars(length(min = 1))]
        pub from: Box<[GrantFrom]>,
        /// What they may refer to, in the grant's namespace.
        #[schemars(length(min = 1))]
        pub to: Box<[GrantTo]>,
    }

    /// The objects of one kind in one namespace.
    #[schemars(extend("required" = ["group", "kind", "namespace"]))]
    pub struct GrantFrom {
        /// Empty for the core group.
        pub group: Str,
        /// Their kind.
        pub kind: Str,
        /// Their namespace.
        #[schemars(extend("format" = "label"))]
        pub namespace: Str,
    }

    /// The objects of one kind, or one of them.
    #[schemars(extend("required" = ["group", "kind"]))]
    pub struct GrantTo {
        /// Empty for the core group.
        pub group: Str,
        /// Their kind.
        pub kind: Str,
        /// Empty for all.
        #[schemars(length(min = 1))]
        pub name: Str,
    }

    /// Selects the namespaces that meet all its terms.
    #[derive(Eq, Hash)]
    pub struct LabelSelector {
        /// Labels that must have these values.
        pub match_labels: BTreeMap<Str, Str>,
        /// Further terms.
        pub match_expressions: Box<[LabelRequirement]>,
    }

    /// One term of a selector.
    #[derive(Eq, Hash)]
    #[schemars(extend("required" = ["key", "operator"]))]
    pub struct LabelRequirement {
        /// The label's name.
        pub key: Str,
        /// How it is compared.
        pub operator: LabelOperator,
        /// For `In` and `NotIn`.
        pub values: Box<[Str]>,
    }
}

choices! {
    /// How a label is compared.
    pub enum LabelOperator = Unknown {
        In = "In",
        NotIn = "NotIn",
        Exists = "Exists",
        DoesNotExist = "DoesNotExist",
    }
}

impl LabelSelector {
    /// Whether it selects the namespace called `name`.
    pub fn selects(&self, name: &str, namespace: &Namespace) -> bool {
        let label = |key| namespace.label(name, key);
        self.match_labels.iter().all(|(key, value)| label(key.as_str()) == Some(value.as_str()))
            && self.match_expressions.iter().all(|term| {
                let value = label(term.key.as_str());
                let is_listed = value.is_some_and(|it| term.values.iter().any(|each| *each == it));
                match term.operator {
                    LabelOperator::In => is_listed,
                    LabelOperator::NotIn => !is_listed,
                    LabelOperator::Exists => value.is_some(),
                    LabelOperator::DoesNotExist => value.is_none(),
                    LabelOperator::Unknown => false,
                }
            })
    }
}

macro_rules! references {
    ($($name:ty),*) => {$(
        impl $name {
            /// Whether it names an object of `kind`.
            pub fn is(&self, kind: Kind) -> bool {
                self.group == crate::group(kind) && self.kind == <&str>::from(kind)
            }

            /// The key of what it names, when written in `namespace`.
            pub fn key(&self, namespace: &Str) -> Key {
                let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
                Key::new(namespace.clone(), self.name.clone())
            }
        }
    )*};
}
references!(ParentRef, Reference, SecretRef, ServiceRef, super::BackendRef);

pub(super) fn gateway_group() -> Str {
    GROUP.into()
}

fn gateway_kind() -> Str {
    "Gateway".into()
}

fn secret_kind() -> Str {
    "Secret".into()
}

pub(super) fn service_kind() -> Str {
    "Service".into()
}
