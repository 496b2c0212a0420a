//! Taking over what Envoy holds from an earlier stream.

use isoline_resource::ResourceType;

use super::message::Request;
use super::slots::Slot;
use super::variants::version_for;
use super::watch::{Cx, Watch};

impl Watch {
    /// Watches all clusters for an Envoy that applies them but is kept from asking.
    pub fn unasked_clusters(cx: &mut Cx<'_>) -> Self {
        let mut watch = Self::new(ResourceType::Cluster, cx.shape);
        cx.peer.clusters = Some(cx.id);
        cx.peer.asked[watch.kind as usize] = true;
        watch.widen(cx);
        watch.assume_held(cx);
        watch.unasked = true;
        watch
    }

    /// Envoy's first request has come after all, and lists the clusters that only it still has.
    pub fn adopt_late(&mut self, request: &Request, cx: &mut Cx<'_>) {
        for (name, _) in &request.versions {
            let slot = cx.shared.store.slot(self.kind, name);
            if cx.shared.store.entry(slot).is_none() {
                self.inherit(slot, cx);
            }
        }
    }

    pub fn resume(&mut self, request: &Request, cx: &mut Cx<'_>) {
        if cx.shape.delta {
            self.adopt_versions(request, cx);
        } else if request.resumed {
            self.assume_held(cx);
        }
        if self.directs_traffic() && cx.peer.resumed.is_some() {
            // Envoy lists no version for a route table that it kept after a removal or a NACK.
            let unlisted = self.names.iter().filter(|_| self.kind == ResourceType::Routes);
            for slot in self.held.iter().chain(unlisted).filter(|&s| !self.current.contains(s)) {
                cx.peer.pins.add_unknown((cx.id, slot));
            }
        }
        // Envoy puts off CDS while a cluster warms, and does not say which assignment it lacks.
        let clusters_put_off = !cx.peer.asked[ResourceType::Cluster as usize];
        if self.kind == ResourceType::Endpoints && cx.shape.is_aggregated() && clusters_put_off {
            cx.peer.refeed = true;
        }
    }

    fn adopt_versions(&mut self, request: &Request, cx: &mut Cx<'_>) {
        let audience = cx.shape.audience(&cx.peer.place);
        for (name, version) in &request.versions {
            let slot = cx.shared.store.slot(self.kind, name);
            if !self.wants(slot) {
                continue;
            }
            let ours = cx.shared.store.entry(slot).map(|entry| version_for(entry, &audience));
            self.inherit(slot, cx);
            if ours.is_some() && ours == *version {
                self.current.insert(slot);
                self.dirty.remove(slot);
            }
            if self.supplies_clusters(cx) {
                cx.peer.warming.forget(slot);
                cx.peer.warming.inherit(slot);
            }
        }
    }

    /// Envoy has listed no versions, so everything is sent again.
    fn assume_held(&mut self, cx: &mut Cx<'_>) {
        for slot in self.dirty.clone().iter() {
            self.inherit(slot, cx);
        }
        if let Some(whole) = &mut self.whole {
            whole.blind = true;
        }
    }

    fn inherit(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        self.held.insert(slot);
        self.owed.remove(slot);
        cx.peer.fresh.remove(slot);
        if self.supplies_clusters(cx) {
            cx.peer.pins.inherited.insert(slot);
        }
        if cx.shared.store.entry(slot).is_none() {
            self.dirty.remove(slot);
            if !self.keeps_secrets(cx) {
                self.doom(slot, cx);
            }
        }
    }
}
