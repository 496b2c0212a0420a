//! Gateways' layouts, and the fleets that come and go with them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use isoline_base::{Key, Table};
use isoline_model::{Fleet, GatewayId};

use super::{Compiler, NodeId};
use crate::gateway::Layout;
use crate::unit::{Outcome, Unit};

#[derive(Default)]
pub(super) struct Fleets {
    layout_nodes: Table<Key, NodeId>,
    /// Since the last settling: each fleet that a layout had, and each that one has now.
    before: BTreeMap<GatewayId, Arc<Fleet>>,
    after: BTreeMap<GatewayId, Arc<Fleet>>,
    /// The gateways that a pending unit of Gateway API is about to contribute to.
    awaited: Table<NodeId, BTreeSet<GatewayId>>,
    /// How many of those units each gateway has.
    awaiting: Table<GatewayId, u32>,
}

impl Fleets {
    pub fn note_pending(&mut self, id: NodeId, discarded: &Outcome) {
        self.note_done(id);
        let gateways: BTreeSet<_> =
            discarded.contributions.iter().map(|each| each.listener.gateway.clone()).collect();
        for gateway in &gateways {
            *self.awaiting.get_or_insert_with(gateway.clone(), || 0) += 1;
        }
        self.awaited.insert(id, gateways);
    }

    pub fn note_done(&mut self, id: NodeId) {
        for gateway in self.awaited.remove(&id).into_iter().flatten() {
            let left = self.awaiting.get(&gateway).map_or(0, |count| count - 1);
            self.awaiting.set(&gateway, (left > 0).then_some(left));
        }
    }
}

impl Compiler {
    /// As [`Self::is_complete`], for what one gateway serves.
    pub fn is_complete_for(&self, gateway: &GatewayId) -> bool {
        let Fleets { awaited, awaiting, .. } = &self.fleets;
        // The units of the other front ends all serve the default gateway.
        let others_wait = self.pending.len() > awaited.len() && *gateway == GatewayId::default();
        self.synced && self.stale.is_empty() && !others_wait && !awaiting.contains_key(gateway)
    }

    pub(super) fn gateway_changed(&mut self, key: &Key) {
        if !self.fleets.layout_nodes.contains_key(key) {
            let id = self.add(Unit::Layout(key.clone()));
            self.fleets.layout_nodes.insert(key.clone(), id);
        }
    }

    /// A layout reads nothing that units make, so this happens at most once in a settling.
    pub(super) fn set_layout(&mut self, key: &Key, layout: Option<Layout>) {
        let entry = |fleet: &Arc<Fleet>| (GatewayId(fleet.uid.clone()), fleet.clone());
        self.fleets.before.extend(self.store.fleet(key).map(entry));
        self.fleets.after.extend(layout.as_ref().and_then(|it| it.fleet.as_ref()).map(entry));
        for input in self.store.set_layout(key, layout) {
            self.invalidate(&input);
        }
        if !self.store.has_gateway(key)
            && let Some(id) = self.fleets.layout_nodes.remove(key)
        {
            self.remove(id);
        }
    }

    pub(super) fn report_fleets(&mut self) {
        let mut gone = mem::take(&mut self.fleets.before);
        for (id, fleet) in mem::take(&mut self.fleets.after) {
            if gone.remove(&id).is_none_or(|old| old != fleet) {
                self.output.fleets.push((id, Some(fleet)));
            }
        }
        if gone.is_empty() {
            return;
        }
        // A pending unit keeps its contributions, but not beyond their gateway.
        for id in self.pending.clone() {
            let all = mem::take(&mut self.nodes[id].contributions).into_iter();
            let (lost, kept): (Vec<_>, _) =
                all.partition(|it| gone.contains_key(&it.listener.gateway));
            self.nodes[id].contributions = Vec::into_boxed_slice(kept);
            self.extend_delta(Vec::new(), lost);
        }
        self.output.fleets.extend(gone.into_keys().map(|id| (id, None)));
    }
}
