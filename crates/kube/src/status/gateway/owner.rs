//! Which entries of a route's or a policy's status are Isoline's.

use hashbrown::HashSet;
use isoline_base::{Key, Kind, Str};

use super::part::Reference;
use crate::GatewayOptions;

/// The names under which Isoline writes, and the parents that it speaks for.
#[derive(Clone, Default)]
pub(in crate::status) struct Owner {
    /// The `controllerName` to write.
    pub(super) name: Str,
    /// Names that were ours, whose entries must go.
    former: Vec<Str>,
    /// Set by `gatewayRef`. Other installations may then serve other Gateways under our name.
    pub(super) only: Option<Key>,
    /// That Gateway's ListenerSets, and those that were until their deletion: routes may still
    /// have entries for them.
    pub(super) sets: HashSet<Key>,
}

impl Owner {
    pub(super) fn new(options: &GatewayOptions) -> Self {
        let name = Str::new(&options.controller_name);
        Self { name, only: options.gateway_ref.clone(), ..Self::default() }
    }

    pub(super) fn rename(&mut self, name: Str) {
        self.former.retain(|former| *former != name);
        self.former.push(std::mem::replace(&mut self.name, name));
    }

    /// Whether an entry of an object in `namespace` is ours.
    pub(super) fn owns(&self, controller: &str, parent: &Reference, namespace: &Str) -> bool {
        let is_ours = *self.name == *controller || self.former.iter().any(|it| **it == *controller);
        is_ours
            && self.only.as_ref().is_none_or(|gateway| match parent.kind.parse() {
                Ok(Kind::Gateway) => parent.key(namespace) == *gateway,
                Ok(Kind::ListenerSet) => self.sets.contains(&parent.key(namespace)),
                _ => false,
            })
    }
}
