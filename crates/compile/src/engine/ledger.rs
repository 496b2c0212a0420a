//! The statuses of Gateway API's objects, and the sums that complete them.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Table};
use isoline_model::{Condition, Conditions, ListenerStatus, ParentRef, ParentStatus};

use super::{Compiler, NodeId};
use crate::gateway::{Remarks, Status, Tally};

/// The most that a policy's status can list.
const MOST_ANCESTORS: usize = 16;

/// Apart from the nodes, so that those of other front ends pay nothing for it.
#[derive(Default)]
pub(super) struct Ledger {
    statuses: Table<NodeId, Arc<Conditions>>,
    /// How many nodes have each of those.
    distinct: Table<Arc<Conditions>, u32>,
    of_policies: Table<NodeId, Box<[Condition]>>,
    /// Each sorted.
    tallies: Table<NodeId, Box<[Tally]>>,
    /// Of all tallies but claims, which the store keeps for units to read.
    sums: BTreeMap<Tally, u32>,
}

impl Ledger {
    /// The whole status of `object`, whose unit is `id`.
    pub fn conditions(&self, id: NodeId, object: &ObjectRef) -> Option<Arc<Conditions>> {
        if let Some(conditions) = self.of_policies.get(&id) {
            let status = |gateway: &Key| ParentStatus {
                parent: ParentRef::whole(Kind::Gateway, gateway.clone()),
                conditions: conditions.clone(),
            };
            let all: Box<[_]> =
                self.ancestors(&object.key).take(MOST_ANCESTORS).map(status).collect();
            return (!all.is_empty()).then(|| Arc::new(Conditions::Policy(all)));
        }
        let mut status = self.statuses.get(&id)?.clone();
        if matches!(object.kind, Kind::Gateway | Kind::ListenerSet) {
            let sum = |tally| self.sums.get(&tally).copied().unwrap_or_default();
            let count = |listeners: &mut [ListenerStatus]| {
                for ListenerStatus { name, attached_routes, .. } in listeners {
                    *attached_routes = sum(Tally::Route(object.clone(), name.clone()));
                }
            };
            match Arc::make_mut(&mut status) {
                Conditions::Gateway { listeners, attached_listener_sets, .. } => {
                    *attached_listener_sets = sum(Tally::ListenerSet(object.key.clone()));
                    count(listeners);
                }
                Conditions::ListenerSet { listeners, .. } => count(listeners),
                _ => {}
            }
        }
        Some(status)
    }

    fn ancestors<'a>(&'a self, own: &'a Key) -> impl Iterator<Item = &'a Key> {
        let least = Tally::Ancestor { policy: own.clone(), gateway: Key::new("", "") };
        self.sums.range(least..).map_while(move |(tally, _)| match tally {
            Tally::Ancestor { policy, gateway } if policy == own => Some(gateway),
            _ => None,
        })
    }

    /// Returns whether it changed.
    fn set_status(&mut self, id: NodeId, status: Option<Status>) -> bool {
        let (whole, of_policy) = match status {
            Some(Status::Whole(conditions)) => (Some(conditions), None),
            Some(Status::OfPolicy(conditions)) => (None, Some(conditions)),
            None => (None, None),
        };
        let old = self.of_policies.set(&id, of_policy);
        if self.statuses.get(&id).map(Arc::as_ref) == whole.as_ref() {
            return old.as_ref() != self.of_policies.get(&id);
        }
        let new = whole.map(|new| {
            let shared = self.distinct.get_key(&new).cloned().unwrap_or_else(|| Arc::new(new));
            *self.distinct.get_or_insert_with(shared.clone(), || 0) += 1;
            shared
        });
        if let Some(old) = self.statuses.set(&id, new) {
            let left = self.distinct.get(&old).map_or(0, |count| count - 1);
            self.distinct.set(&old, (left > 0).then_some(left));
        }
        true
    }

    /// Returns the object whose status this changes.
    fn count(&mut self, tally: &Tally, is_added: bool) -> Option<ObjectRef> {
        let before = self.sums.remove(tally).unwrap_or_default();
        let after = if is_added { before + 1 } else { before.saturating_sub(1) };
        self.sums.extend((after > 0).then(|| (tally.clone(), after)));
        match tally {
            Tally::Route(parent, _) => Some(parent.clone()),
            Tally::ListenerSet(gateway) => Some(ObjectRef::new(Kind::Gateway, gateway.clone())),
            Tally::Ancestor { policy, .. } if before == 0 || after == 0 => {
                Some(ObjectRef::new(Kind::BackendTlsPolicy, policy.clone()))
            }
            Tally::Ancestor { .. } | Tally::Claim(_) => None,
        }
    }
}

impl Compiler {
    pub(super) fn set_remarks(&mut self, id: NodeId, Remarks { status, tallies: new }: Remarks) {
        if self.ledger.set_status(id, status) {
            self.unreported.extend(self.nodes[id].unit.object());
        }
        let old = self.ledger.tallies.remove(&id).unwrap_or_default();
        // Additions first, so that a place does not pass through having no holder.
        let added = new.iter().filter(|it| old.binary_search(it).is_err()).map(|it| (it, true));
        let gone = old.iter().filter(|it| new.binary_search(it).is_err()).map(|it| (it, false));
        for (tally, is_added) in added.chain(gone) {
            if let Tally::Claim(claim) = tally {
                self.store.claim(claim, is_added).iter().for_each(|input| self.invalidate(input));
            } else {
                self.unreported.extend(self.ledger.count(tally, is_added));
            }
        }
        self.ledger.tallies.set(&id, (!new.is_empty()).then(|| new.into()));
    }
}
