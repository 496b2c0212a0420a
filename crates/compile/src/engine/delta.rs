//! From units' contributions to the change in the model.

use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_model::{Contribution, Delta};

use super::{Compiler, NodeId};
use crate::store::Input;

impl Compiler {
    /// Unchanged contributions keep their address and stay out of the delta.
    pub(super) fn set_contributions(&mut self, id: NodeId, new: Vec<Contribution>) {
        let place =
            |each: &Contribution| (each.listener.clone(), each.host.clone(), each.rank.clone());
        let old = mem::take(&mut self.nodes[id].contributions);
        let mut old: HashMap<_, _> = old.into_iter().map(|each| (place(&each), each)).collect();
        let pairs: Vec<_> = new.into_iter().map(|new| (old.remove(&place(&new)), new)).collect();
        // Two listeners share a route, and must go on doing so when only one's contribution changes.
        let kept_routes: HashMap<_, _> = (pairs.iter())
            .filter_map(|(old, new)| Some((old.as_ref().filter(|old| ***old == *new)?, new)))
            .flat_map(|(old, new)| {
                new.routes.iter().map(Arc::as_ptr).zip(old.routes.iter().cloned())
            })
            .collect();
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        let kept_or_added = |(old, mut new): (Option<Arc<_>>, Contribution)| match old {
            Some(same) if *same == new => same,
            different => {
                for route in &mut new.routes {
                    if let Some(kept) = kept_routes.get(&Arc::as_ptr(route)) {
                        *route = kept.clone();
                    }
                }
                let new = Arc::new(new);
                removed.extend(different);
                added.push(new.clone());
                new
            }
        };
        self.nodes[id].contributions = pairs.into_iter().map(kept_or_added).collect();
        removed.extend(old.into_values());
        self.extend_delta(added, removed);
    }

    pub(super) fn extend_delta(
        &mut self,
        added: Vec<Arc<Contribution>>,
        removed: Vec<Arc<Contribution>>,
    ) {
        // Additions first, so that replacing a certificate never leaves its host without one.
        let steps =
            (added.iter().map(|each| (each, 1))).chain(removed.iter().map(|each| (each, -1)));
        for (contribution, step) in steps {
            if let Some(input) = self.store.count(contribution, step) {
                self.invalidate(&input);
            }
        }
        self.output.delta.added.extend(added);
        self.output.delta.removed.extend(removed);
    }

    /// An Ingress that was compiled before its host got a certificate, or was closed, is compiled twice.
    pub(super) fn cancel_out(&mut self) {
        let Delta { added, removed, .. } = &mut self.output.delta;
        let mut gone: HashSet<_> = removed.iter().map(Arc::as_ptr).collect();
        added.retain(|each| !gone.remove(&Arc::as_ptr(each)));
        removed.retain(|each| gone.contains(&Arc::as_ptr(each)));
    }

    /// A new object has no earlier outcome to keep while its Secret is fetched, so the deleted one
    /// that it replaces is served until then.
    pub(super) fn release_lingering(&mut self) {
        for (object, contributions) in mem::take(&mut self.lingering) {
            let is_awaited = |each: &Arc<Contribution>| {
                let inputs = [Input::Claimants(each.host.clone()), Input::Host(each.host.clone())];
                let mut readers = inputs.iter().flat_map(|input| self.readers.of(input));
                readers.any(|id| self.pending.contains(&id))
            };
            let is_gone = self.units_of(&object).all(|id| self.pending.contains(&id));
            if !self.pending.is_empty() && is_gone && contributions.iter().any(is_awaited) {
                self.lingering.push((object, contributions));
            } else {
                self.output.delta.removed.extend(contributions);
            }
        }
    }
}
