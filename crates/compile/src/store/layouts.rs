//! What units have made of Gateways, as far as other units must know.

use std::collections::BTreeSet;

use isoline_base::{Key, Kind, ObjectRef, Table};

use super::Input;
use crate::gateway::{Claim, Layout, Place};

#[derive(Default)]
pub(super) struct Layouts {
    pub by_gateway: Table<Key, Layout>,
    claims: BTreeSet<Claim>,
}

impl Layouts {
    /// Returns the inputs that changed.
    pub fn set(&mut self, gateway: &Key, new: Option<Layout>) -> Vec<Input> {
        let old = self.by_gateway.set(gateway, new);
        let both = [old.as_ref(), self.by_gateway.get(gateway)];
        let [old_shared, new_shared] = both.map(|layout| layout?.shared.as_ref());
        let mut inputs = Vec::from_iter((old_shared != new_shared).then_some(Input::SharedPorts));
        let objects: BTreeSet<&ObjectRef> =
            both.into_iter().flatten().flat_map(|layout| layout.members.keys()).collect();
        for object in objects {
            let [old, new] = both.map(|layout| layout?.members.get(object));
            if old == new {
                continue;
            }
            inputs.push(Input::Member(object.clone()));
            match old.zip(new).and_then(|(old, new)| old.changed_sections(new)) {
                Some(names) => {
                    inputs.extend(names.into_iter().map(|it| Input::Section(object.clone(), it)));
                }
                None => inputs.push(Input::Parent(object.clone())),
            }
        }
        inputs
    }

    /// The claims to `place`, in order of precedence.
    pub fn claims<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = &'a Claim> {
        let (created, route) = (i64::MIN, Key::new("", ""));
        let least = Claim { place: place.clone(), created, route, kind: Kind::HttpRoute };
        self.claims.range(least..).take_while(move |claim| claim.place == *place)
    }

    /// Adds or withdraws a claim. Returns its place, if that passed from one kind to the other.
    pub fn claim(&mut self, claim: &Claim, is_made: bool) -> Option<Input> {
        let holder = |layouts: &Self| layouts.claims(&claim.place).next().map(|first| first.kind);
        let before = holder(self);
        if is_made {
            self.claims.insert(claim.clone());
        } else {
            self.claims.remove(claim);
        }
        (before? != holder(self)?).then(|| Input::Holder(claim.place.clone()))
    }
}
