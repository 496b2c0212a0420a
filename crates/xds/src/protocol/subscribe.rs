//! Opening a watch, and changing what it asks for.

use std::mem::{replace, take};

use isoline_base::Str;
use isoline_resource::ResourceType;

use super::hub::TooManyNames;
use super::message::Request;
use super::slots::{Slot, SlotSet};
use super::watch::{Cx, Watch, is_root};

const WILDCARD: &str = "*";

impl Watch {
    /// Not for secrets, whose names are whatever server name a client sends to Envoy.
    fn is_wildcard(&self, name: &Str) -> bool {
        self.kind != ResourceType::Secret && *name == WILDCARD
    }

    fn has_wildcard(&self, names: &[Str]) -> bool {
        names.iter().any(|name| self.is_wildcard(name))
    }

    pub fn open(
        request: &Request,
        max_names: usize,
        cx: &mut Cx<'_>,
    ) -> Result<Self, TooManyNames> {
        let mut names = request.names.as_deref().unwrap_or_default();
        // This is how Envoy asks for the secret `*` on a stream of its own.
        let star;
        if names.is_empty() && cx.shape.delta && cx.shape.only == Some(ResourceType::Secret) {
            star = [Str::new(WILDCARD)];
            names = &star;
        }
        if names.len().max(request.versions.len()) > max_names {
            return Err(TooManyNames);
        }
        let mut watch = Self::new(request.kind, cx.shape);
        watch.named = !names.is_empty();
        if watch.whole.is_some() {
            cx.shared.untidy.insert(cx.id);
        }
        // On ADS, a reconnecting Envoy also mentions the types of which it no longer wants any.
        let empty_means_all = is_root(watch.kind) || !cx.shape.is_aggregated();
        let wildcard = watch.has_wildcard(names) || names.is_empty() && empty_means_all;
        // An Envoy may list no version at all, but only one with clusters skips CDS like this.
        let asked = |kind: ResourceType| cx.peer.asked[kind as usize];
        let skipped_clusters = cx.shape.is_aggregated()
            && watch.kind == ResourceType::Listener
            && asked(ResourceType::Endpoints)
            && !asked(ResourceType::Cluster);
        if request.resumed || skipped_clusters {
            cx.peer.resumed.get_or_insert(cx.shared.now);
        }
        if watch.kind == ResourceType::Cluster {
            cx.shared.wake.extend(take(&mut cx.peer.early));
            if wildcard {
                cx.peer.clusters.get_or_insert(cx.id);
            }
        }
        if wildcard {
            watch.widen(cx);
        }
        for slot in watch.slots(names, cx).iter() {
            watch.subscribe(slot, cx);
        }
        watch.resume(request, cx);
        let is_first = !replace(&mut cx.peer.asked[watch.kind as usize], true);
        let is_awaited =
            watch.kind == ResourceType::Routes && !cx.peer.is_introduced(cx.shared.now);
        if is_first || is_awaited {
            cx.peer.wake_waiting(cx.shared);
        }
        Ok(watch)
    }

    /// Applies the names of a request that is not the first.
    pub fn resubscribe(
        &mut self,
        request: &Request,
        max_names: usize,
        cx: &mut Cx<'_>,
    ) -> Result<(), TooManyNames> {
        if take(&mut self.unasked) {
            self.adopt_late(request, cx);
        }
        let (added, dropped, wildcard) = if cx.shape.delta {
            let names = request.names.as_deref().unwrap_or_default();
            if names.is_empty() && request.unsubscribe.is_empty() {
                return Ok(());
            }
            let known = |name| cx.shared.store.find(self.kind, name);
            let dropped: SlotSet = request.unsubscribe.iter().filter_map(known).collect();
            let is_new = |name: &&Str| {
                cx.shared.store.find(self.kind, name).is_none_or(|slot| !self.names.contains(slot))
            };
            let kept = self.name_count - dropped.common(&self.names).count();
            if kept + names.iter().filter(is_new).count() > max_names {
                return Err(TooManyNames);
            }
            let stays = self.wildcard && !self.has_wildcard(&request.unsubscribe);
            (self.slots(names, cx), dropped, stays || self.has_wildcard(names))
        } else {
            let Some(names) = &request.names else { return Ok(()) };
            if names.len() > max_names {
                return Err(TooManyNames);
            }
            self.named |= !names.is_empty();
            let all = self.slots(names, cx);
            let wildcard = self.has_wildcard(names) || self.wildcard && !self.named;
            (all.without(&self.names).collect(), self.names.without(&all).collect(), wildcard)
        };
        if wildcard && !self.wildcard {
            self.widen(cx);
        }
        dropped.iter().for_each(|slot| self.unsubscribe(slot, cx));
        // Envoy may have dropped these unanswered while it did not want them.
        self.ground(&added);
        added.iter().for_each(|slot| self.subscribe(slot, cx));
        if self.wildcard && !wildcard {
            self.narrow(cx);
        }
        Ok(())
    }

    pub fn close(&mut self, cx: &mut Cx<'_>) {
        if self.supplies_clusters(cx) {
            cx.peer.clusters = None;
            cx.peer.warming.reset();
        }
        for slot in self.names.iter() {
            unindex(slot, cx);
        }
        cx.peer.fresh.remove_all(&self.names);
        if !cx.shared.rejections.is_empty() {
            let offered = self.held.iter().chain(self.current.without(&self.held));
            offered.for_each(|slot| cx.shared.rejections.withdraw(slot, cx.id));
        }
    }

    fn slots(&self, names: &[Str], cx: &mut Cx<'_>) -> SlotSet {
        let names = names.iter().filter(|name| !self.is_wildcard(name));
        names.map(|name| cx.shared.store.slot(self.kind, name)).collect()
    }

    pub fn widen(&mut self, cx: &mut Cx<'_>) {
        self.wildcard = true;
        if !cx.shared.wide.contains(&cx.id) {
            self.names.iter().for_each(|slot| unindex(slot, cx));
            cx.shared.wide.push(cx.id);
        }
        let mut added = cx.shared.store.present(self.kind).clone();
        added.remove_all(&self.names);
        added.iter().for_each(|slot| self.mark_dirty(slot, cx));
    }

    fn narrow(&mut self, cx: &mut Cx<'_>) {
        self.wildcard = false;
        if self.supplies_clusters(cx) {
            cx.peer.clusters = None;
            cx.peer.warming.reset();
        }
        let mut unwanted = self.held.clone();
        unwanted.add_all(&self.dirty);
        unwanted.remove_all(&self.names);
        unwanted.iter().for_each(|slot| self.forget(slot, cx));
    }

    /// A name is answered even if Envoy seems to hold it: it may have dropped it meanwhile.
    fn subscribe(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        let is_narrow = || !cx.shape.is_aggregated() && !cx.shared.wide.contains(&cx.id);
        let is_new = self.names.insert(slot);
        self.name_count += usize::from(is_new);
        if is_new && is_narrow() {
            cx.shared.by_slot.entry(slot).or_default().push((cx.id, cx.peer_id));
        }
        self.owe(slot);
        if matches!(self.kind, ResourceType::Routes | ResourceType::Secret) {
            cx.peer.fresh.insert(slot);
        }
    }

    fn unsubscribe(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        if !self.names.remove(slot) {
            return;
        }
        self.name_count -= 1;
        unindex(slot, cx);
        // A response in flight may still carry the name.
        if !cx.shape.is_aggregated() {
            cx.shared.untidy.insert(cx.id);
        }
        if cx.peer.fresh.remove(slot) {
            cx.peer.wake_waiting(cx.shared);
        }
        if !self.wildcard {
            self.forget(slot, cx);
        } else if cx.shape.delta {
            // The client cannot tell whether the wildcard still covers it.
            self.owe(slot);
        }
    }

    fn forget(&mut self, slot: Slot, cx: &mut Cx<'_>) {
        if !self.flying.contains(slot) {
            cx.unpin(slot);
        } else if self.directs_traffic()
            && self.current.contains(slot)
            && let Some(entry) = cx.shared.store.entry(slot)
        {
            // Envoy takes the flight after all if it subscribes again before reading it.
            cx.peer.pins.add((cx.id, slot), &entry.needs);
        }
        for set in [
            &mut self.held,
            &mut self.current,
            &mut self.dirty,
            &mut self.owed,
            &mut self.news,
            &mut self.suspects,
            &mut self.doomed,
            &mut self.settling,
        ] {
            set.remove(slot);
        }
        self.staged.remove(&slot);
        cx.shared.rejections.withdraw(slot, cx.id);
        if let Some(whole) = &mut self.whole {
            whole.hide(slot);
        }
    }
}

fn unindex(slot: Slot, cx: &mut Cx<'_>) {
    if let Some(streams) = cx.shared.by_slot.get_mut(&slot) {
        streams.retain(|(stream, _)| *stream != cx.id);
        if streams.is_empty() {
            cx.shared.by_slot.remove(&slot);
        }
    }
}
