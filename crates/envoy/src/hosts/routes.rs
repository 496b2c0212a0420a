//! The routes of one host, in order and each encoded once.

use std::cmp::Ordering;
use std::sync::Arc;

use isoline_model::{Contribution, Route};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::encode::route::Fragment;

/// Counts flushes. It serves to place blame, and never reaches the bytes.
pub type Round = u32;

#[derive(Default)]
pub struct Routes {
    /// In the order tried. Among equal matches, the winner is first.
    slots: Vec<Slot>,
    /// The contributions that give TLS settings.
    secured: Vec<Arc<Contribution>>,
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
        (self.route().matches.cmp(&other.route().matches))
            .then_with(|| other.owner.precedence().cmp(&self.owner.precedence()))
            .then_with(|| other.index.cmp(&self.index))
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
        self.slots.retain(|slot| stays(&slot.owner));
        self.secured.retain(stays);

        self.slots.reserve_exact(added.iter().map(|owner| owner.routes.len()).sum());
        for &owner in added {
            let slot = |index| Slot { owner: owner.clone(), index, added: round, fragment: None };
            self.slots.extend((0..).take(owner.routes.len()).map(slot));
            self.secured.extend(owner.tls.is_some().then(|| owner.clone()));
        }
        // The stable sort finds that the old slots are in order, and only merges the new ones in.
        self.slots.sort_by(Slot::order);
        self.slots.shrink_to_fit();
        self.secured.shrink_to_fit();
    }

    /// Encodes the winning routes that lack a fragment, and returns a hash of all the fragments.
    pub fn encode(&mut self) -> u64 {
        let mut digest = 0;
        for rivals in self.slots.chunk_by_mut(|a, b| a.route().matches == b.route().matches) {
            let [winner, losers @ ..] = rivals else { continue };
            losers.iter_mut().for_each(|loser| loser.fragment = None);
            let fragment = (winner.fragment.take())
                .unwrap_or_else(|| Fragment::new(winner.route(), &winner.owner.origin));
            digest = xxh3_64_with_seed(&fragment.bytes, digest);
            winner.fragment = Some(fragment);
        }
        digest
    }

    pub fn fragments(&self) -> impl Iterator<Item = &Fragment> + Clone {
        self.slots.iter().filter_map(|slot| slot.fragment.as_ref())
    }

    /// The contribution whose TLS settings apply.
    pub fn tls_owner(&self) -> Option<&Contribution> {
        self.secured.iter().map(Arc::as_ref).max_by_key(|owner| owner.precedence())
    }

    /// Every route, served or not, with its contribution.
    pub fn all(&self) -> impl Iterator<Item = (&Contribution, &Route)> {
        self.slots.iter().map(|slot| (&*slot.owner, slot.route()))
    }

    /// The contribution of each winning route, when it came, and its encoding.
    pub fn winners(&self) -> impl Iterator<Item = (&Contribution, Round, &Fragment)> {
        let slots = self.slots.iter();
        slots.filter_map(|slot| Some((&*slot.owner, slot.added, slot.fragment.as_ref()?)))
    }

    pub fn is_routed(&self) -> bool {
        !self.slots.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.secured.is_empty()
    }
}
