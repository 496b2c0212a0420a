//! Traces what Envoys reject to objects. A gateway's Envoys can accuse only what is attached to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::HashMap;
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{
    Cause, Condition, ConditionKind, Conditions, Diagnostic, GatewayId, ParentStatus, Reason,
    Topic, Verdict,
};
use isoline_resource::{ResourceId, ResourceType};
use isoline_xds::Rejection;

use super::fleets::Gateway;

/// For each gateway. Each takes a scan of its model. Any further one is only logged and counted.
const MOST_BLAMED: usize = 64;

/// What the other replicas' Envoys reject. No list is empty.
pub type Hearsay = BTreeMap<GatewayId, Vec<Rejection>>;

/// Whom each standing rejection was traced to.
type Culprits = HashMap<(ResourceId, String), Vec<ObjectRef>>;

#[derive(Default)]
pub(super) struct Blame {
    by_object: BTreeMap<ObjectRef, BTreeMap<GatewayId, Charge>>,
    by_gateway: BTreeMap<GatewayId, Culprits>,
    hearsay: Hearsay,
}

/// What the Envoys of one gateway hold against one object.
#[derive(PartialEq)]
struct Charge {
    gateway: Option<Key>,
    diagnostics: BTreeSet<Diagnostic>,
}

impl Blame {
    /// Replaces the hearsay, and returns the gateways for which it differs.
    pub fn hear(&mut self, hearsay: Hearsay) -> Vec<GatewayId> {
        let before = std::mem::replace(&mut self.hearsay, hearsay);
        let ids = before.keys().chain(self.hearsay.keys());
        ids.filter(|id| before.get(id) != self.hearsay.get(id)).cloned().collect()
    }

    /// Takes all that a gateway's Envoys now reject, and returns the objects that this affects.
    /// One that is not served rejects nothing.
    pub fn trace(&mut self, id: &GatewayId, gateway: Option<&Gateway>) -> Vec<ObjectRef> {
        let known = self.by_gateway.remove(id).unwrap_or_default();
        let (culprits, mut charges) =
            gateway.map(|gateway| self.accuse(id, gateway, &known)).unwrap_or_default();
        let objects: BTreeSet<_> = known.values().chain(culprits.values()).flatten().collect();
        let mut affected = Vec::new();
        for object in objects {
            let standing = self.by_object.entry(object.clone()).or_default();
            let (before, now) = (standing.remove(id), charges.remove(object));
            affected.extend((before != now).then(|| object.clone()));
            standing.extend(now.map(|charge| (id.clone(), charge)));
            if standing.is_empty() {
                self.by_object.remove(object);
            }
        }
        if !culprits.is_empty() {
            self.by_gateway.insert(id.clone(), culprits);
        }
        affected
    }

    fn accuse(
        &self,
        gateway_id: &GatewayId,
        gateway: &Gateway,
        known: &Culprits,
    ) -> (Culprits, BTreeMap<ObjectRef, Charge>) {
        let (mut all, mut charges) = (Culprits::new(), BTreeMap::new());
        let (own, heard) = (gateway.cache.rejections(), self.hearsay.get(gateway_id));
        let rejections = own.iter().chain(heard.into_iter().flatten());
        for Rejection { id, message } in rejections.take(MOST_BLAMED) {
            let text = format_args!("Envoy rejected {id}: {message}");
            let diagnostic = Diagnostic::new(Topic::EnvoyError, Reason::RejectedByEnvoy, text);
            let mut culprits = gateway.renderer.blame(id, message);
            let rejection = (id.clone(), message.clone());
            // A rejection stands until Envoy has taken the mended table, and must not meanwhile
            // pass to whoever is left in it.
            if let Some(earlier) = known.get(&rejection)
                && matches!(id.kind, ResourceType::Routes | ResourceType::Listener)
            {
                culprits.retain(|object| earlier.contains(object));
            }
            for object in &culprits {
                let new = || Charge { gateway: gateway.key.clone(), diagnostics: BTreeSet::new() };
                let charge = charges.entry(object.clone()).or_insert_with(new);
                charge.diagnostics.insert(diagnostic.clone());
            }
            all.insert(rejection, culprits);
        }
        (all, charges)
    }

    /// Adds the charges against `object` to the compiler's verdict on it.
    pub fn add_to(&self, object: &ObjectRef, verdict: &mut Verdict) {
        for charge in self.by_object.get(object).into_iter().flat_map(BTreeMap::values) {
            let all = verdict.diagnostics.iter().chain(&charge.diagnostics);
            verdict.diagnostics = all.cloned().collect::<BTreeSet<_>>().into_iter().collect();
            if let Some(conditions) = &mut verdict.conditions {
                charge.mark(object, Arc::make_mut(conditions));
            }
        }
    }
}

impl Charge {
    /// Sets `Programmed` to false; on a route, only for the parents that stand for this gateway.
    fn mark(&self, object: &ObjectRef, conditions: &mut Conditions) {
        let Some(first) = self.diagnostics.first() else { return };
        let rejected =
            Condition::no(ConditionKind::Programmed, Cause::RejectedByEnvoy, &first.message);
        let set = |conditions: &mut Box<[Condition]>| {
            let others = conditions.iter().filter(|it| it.kind != ConditionKind::Programmed);
            *conditions = others.chain([&rejected]).cloned().collect();
        };
        match conditions {
            Conditions::Gateway { conditions, .. } | Conditions::ListenerSet { conditions, .. } => {
                set(conditions);
            }
            Conditions::Route(parents) => {
                let is_gateway = |ParentStatus { parent, .. }: &ParentStatus| {
                    let namespace = parent.namespace.as_ref().unwrap_or(&object.key.namespace);
                    parent.kind == Kind::Gateway
                        && self.gateway == Some(Key::new(namespace.clone(), parent.name.clone()))
                };
                // A route that does not name the Gateway has reached it through a ListenerSet.
                let is_direct = parents.iter().any(is_gateway);
                for status in parents {
                    if is_gateway(status) || (!is_direct && status.parent.kind != Kind::Gateway) {
                        set(&mut status.conditions);
                    }
                }
            }
            Conditions::Class { .. } | Conditions::Policy(_) => {}
        }
    }
}
