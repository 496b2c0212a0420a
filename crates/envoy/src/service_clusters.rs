//! The clusters of service ports, and the names that Envoy knows them by.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::{Str, Table};
use isoline_model::Cluster;
use smallvec::SmallVec;

use crate::names::{self, Clashes};
use crate::pool::{Pool, Step, Swap};

#[derive(Default)]
pub struct ServiceClusters {
    /// By full name.
    pool: Pool<Cluster>,
    /// The full names behind each shortened one.
    shortened: Table<Str, SmallVec<[Str; 1]>>,
}

impl ServiceClusters {
    pub fn count(&mut self, cluster: &Arc<Cluster>, step: Step) {
        self.pool.count(names::cluster(cluster), cluster, step);
    }

    /// The inverse of [`Clashes::resolve`].
    pub fn full_name(&self, name: &Str) -> Str {
        let behind = self.shortened.get(name).filter(|_| self.pool.served(name).is_none());
        behind.and_then(|full| full.first()).unwrap_or(name).clone()
    }

    /// The changes since the last call, by Envoy's names. Brings `clashes` up to date.
    pub fn flush(&mut self, clashes: &mut Arc<Clashes>) -> Vec<Swap<Cluster>> {
        let mut swaps = self.pool.flush();
        let touched: Vec<_> = swaps.iter().filter_map(|swap| self.note(swap)).collect();
        if touched.is_empty() {
            return swaps;
        }
        let before = clashes.clone();
        let changed: BTreeSet<_> = swaps.iter().map(|swap| swap.name.clone()).collect();
        for short in touched {
            let full = self.shortened.get(&short).map_or(&[][..], |full| full);
            let clashes_now = full.len() + usize::from(self.pool.served(&short).is_some()) > 1;
            if clashes_now == clashes.0.contains(&short) {
                continue;
            }
            for name in full.iter().filter(|name| !changed.contains(name)) {
                let same = self.pool.served(name).cloned();
                swaps.push(Swap { name: name.clone(), old: same.clone(), new: same });
            }
            let set = &mut Arc::make_mut(clashes).0;
            _ = if clashes_now { set.insert(short) } else { set.remove(&short) };
        }

        let mut renamed = BTreeMap::<Str, [Option<Arc<Cluster>>; 2]>::new();
        for Swap { name, old, new } in swaps {
            for (side, clashes, cluster) in [(0, &before, old), (1, &*clashes, new)] {
                if cluster.is_some() {
                    renamed.entry(clashes.resolve(name.clone())).or_default()[side] = cluster;
                }
            }
        }
        renamed.into_iter().map(|(name, [old, new])| Swap { name, old, new }).collect()
    }

    /// Returns the shortened name for which `swap` may start or end a clash.
    fn note(&mut self, swap: &Swap<Cluster>) -> Option<Str> {
        let Some(short) = names::shortened(&swap.name) else {
            return self.shortened.contains_key(&swap.name).then(|| swap.name.clone());
        };
        let mut full = self.shortened.remove(&short).unwrap_or_default();
        full.retain(|name| *name != swap.name);
        full.extend(swap.new.as_ref().map(|_| swap.name.clone()));
        if !full.is_empty() {
            self.shortened.insert(short.clone(), full);
        }
        Some(short)
    }
}
