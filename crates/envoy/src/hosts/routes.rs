//! The routes of one host, in order and each encoded once.

use std::cmp::Ordering;
use std::mem::take;
use std::sync::Arc;

use isoline_model::{Contribution, HostPolicy, Route, TcpProxy, route_order};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::encode::Globals;
use crate::encode::route::Fragment;

/// Counts flushes. It serves to place blame, and never reaches the bytes.
pub type Round = u32;

#[derive(Default)]
pub struct Routes {
    /// In the order tried. Among equal matches, the winner is first.
    slots: Box<[Slot]>,
    /// The contributions that give TLS settings, a policy or a section.
    givers: Box<[Arc<Contribution>]>,
}

struct Slot {
    owner: Arc<Contribution>,
    index: u32,
    added: Round,
    /// Present for the routes that win their match, once the host has been encoded.
    fragment: Option<Fragment>,
}

impl Slot {
    fn route(&self) -> &Route {
        &self.owner.routes[self.index as usize]
    }

    fn order(&self, other: &Self) -> Ordering {
        route_order((&self.owner, self.index as usize), (&other.owner, other.index as usize))
    }
}

impl Routes {
    /// `removed` is sorted.
    pub fn update(
        &mut self,
        removed: &[*const Contribution],
        added: &[&Arc<Contribution>],
        round: Round,
    ) {
        let stays = |owner: &Arc<Contribution>| removed.binary_search(&Arc::as_ptr(owner)).is_err();
        let mut slots = take(&mut self.slots).into_vec();
        let mut givers = take(&mut self.givers).into_vec();
        slots.retain(|slot| stays(&slot.owner));
        givers.retain(stays);

        slots.reserve_exact(added.iter().map(|owner| owner.routes.len()).sum());
        for &owner in added {
            let slot = |index| Slot { owner: owner.clone(), index, added: round, fragment: None };
            slots.extend((0..).take(owner.routes.len()).map(slot));
            let gives = owner.tls.is_some() || owner.policy.is_some() || owner.section().is_some();
            givers.extend(gives.then(|| owner.clone()));
        }
        // The stable sort finds that the old slots are in order, and only merges the new ones in.
        slots.sort_by(Slot::order);
        (self.slots, self.givers) = (slots.into(), givers.into());
    }

    /// Takes out the contributions that are `unwanted`.
    pub fn expel(&mut self, unwanted: impl Fn(&Contribution) -> bool) -> Vec<Arc<Contribution>> {
        let owners = self.slots.iter().map(|slot| &slot.owner).chain(&self.givers);
        let mut expelled: Vec<_> = owners.filter(|owner| unwanted(owner)).cloned().collect();
        if !expelled.is_empty() {
            expelled.sort_unstable_by_key(Arc::as_ptr);
            expelled.dedup_by_key(|owner| Arc::as_ptr(owner));
            self.update(&Vec::from_iter(expelled.iter().map(Arc::as_ptr)), &[], 0);
        }
        expelled
    }

    /// Encodes the winning routes that lack a fragment, and returns a hash of them and `head`.
    pub fn encode(&mut self, head: Option<&Fragment>, globals: &Globals) -> u64 {
        let mut digest = head.map_or(0, |head| xxh3_64_with_seed(&head.bytes, 0));
        for rivals in self.slots.chunk_by_mut(|a, b| a.route().matches == b.route().matches) {
            let [winner, losers @ ..] = rivals else { continue };
            losers.iter_mut().for_each(|loser| loser.fragment = None);
            let fragment = (winner.fragment.take())
                .unwrap_or_else(|| Fragment::new(winner.route(), &winner.owner, globals));
            digest = xxh3_64_with_seed(&fragment.bytes, digest);
            winner.fragment = Some(fragment);
        }
        digest
    }

    pub fn forget_encoding(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.fragment = None);
    }

    pub fn fragments(&self) -> impl Iterator<Item = &Fragment> + Clone {
        self.slots.iter().filter_map(|slot| slot.fragment.as_ref())
    }

    /// The contribution whose TLS settings apply.
    pub fn tls_owner(&self) -> Option<&Contribution> {
        self.foremost(|owner| owner.tls.is_some())
    }

    /// The contribution whose policy applies.
    pub fn policy_owner(&self) -> Option<&Contribution> {
        self.foremost(|owner| owner.policy.is_some())
    }

    /// The same among those of HTTPProxy and Ingress.
    pub fn policy_owner_outside_sections(&self) -> Option<&Contribution> {
        self.foremost(|owner| owner.policy.is_some() && owner.role.is_none())
    }

    /// The contribution that opens a section for the host.
    pub fn section_owner(&self) -> Option<&Contribution> {
        self.foremost(|owner| owner.section().is_some())
    }

    pub fn policy(&self) -> Option<&HostPolicy> {
        self.policy_owner()?.policy.as_deref()
    }

    pub fn tcp_proxy(&self) -> Option<&TcpProxy> {
        self.policy()?.tcp_proxy.as_ref()
    }

    fn foremost(&self, gives: fn(&&Contribution) -> bool) -> Option<&Contribution> {
        self.givers.iter().map(Arc::as_ref).filter(gives).max_by_key(|owner| owner.precedence())
    }

    /// Every route, served or not.
    pub fn all(&self) -> impl Iterator<Item = &Route> {
        self.slots.iter().map(Slot::route)
    }

    /// Whether a winning route has an authorization server of its own.
    pub fn has_own_server(&self) -> bool {
        let mut winners = self.slots.iter().filter(|slot| slot.fragment.is_some());
        winners.any(|slot| slot.route().access.as_ref().is_some_and(|it| it.server.is_some()))
    }

    /// Every contribution, with repeats.
    pub fn owners(&self) -> impl Iterator<Item = &Contribution> {
        self.slots.iter().map(|slot| &slot.owner).chain(&self.givers).map(Arc::as_ref)
    }

    /// The contribution of each winning route, when it came, and its encoding.
    pub fn winners(&self) -> impl Iterator<Item = (&Contribution, Round, &Fragment)> {
        let slots = self.slots.iter();
        slots.filter_map(|slot| Some((&*slot.owner, slot.added, slot.fragment.as_ref()?)))
    }

    /// The routes that Envoy has, in its order, each as its contribution and its index there.
    pub fn tried(&self) -> impl Iterator<Item = (Arc<Contribution>, usize)> {
        let served = self.slots.iter().filter(|slot| slot.fragment.is_some());
        served.map(|slot| (slot.owner.clone(), slot.index as usize))
    }

    /// The shared form of one of its [`Self::owners`] that gives something besides routes.
    pub fn share(&self, giver: Option<&Contribution>) -> Option<Arc<Contribution>> {
        let giver = giver?;
        self.givers.iter().find(|it| std::ptr::eq(&***it, giver)).cloned()
    }

    pub fn has_any(&self) -> bool {
        !self.slots.is_empty()
    }

    /// Whether the host has anything to do with a request or a connection.
    pub fn is_routed(&self) -> bool {
        self.has_any() || self.tcp_proxy().is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.givers.is_empty()
    }
}
