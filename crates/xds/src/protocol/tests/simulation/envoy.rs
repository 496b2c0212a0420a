//! How Envoy applies responses: warming, draining, and what a NACK leaves behind.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use isoline_resource::ResourceType::{self, Cluster, Endpoints, Listener, Routes, Scopes};

use super::world::{Config, Fault, Id, Spec};

/// The one subscription to scopes, which all listeners share.
pub const ALL_SCOPES: Id = (Scopes, String::new());

/// A cluster or listener that waits for an answer on each of some names.
#[derive(Debug)]
struct Warming {
    spec: Spec,
    waits: BTreeSet<Id>,
}

/// Why a response was rejected.
pub struct Nack {
    pub message: String,
    pub applied_nothing: bool,
}

#[derive(Debug, Default)]
pub struct Envoy {
    pub active: Config,
    warming: BTreeMap<Id, Warming>,
    /// Replaced listeners, whose connections still use their routes.
    pub draining: Vec<Spec>,
    /// Watched names that have had some answer.
    answered: BTreeSet<Id>,
    has_clusters: bool,
    /// Its first clusters are warm, and it has asked for listeners.
    pub started: bool,
    /// Assignments that a new cluster began to watch since this was last taken.
    pub rewatched: BTreeSet<Id>,
}

impl Envoy {
    pub fn is_warming(&self) -> bool {
        !self.warming.is_empty()
    }

    pub fn has_warming_cluster(&self) -> bool {
        self.warming.keys().any(|id| id.0 == Cluster)
    }

    pub fn watched(&self) -> BTreeSet<Id> {
        let warming = self.warming.values().map(|warming| &warming.spec);
        let specs = self.active.values().chain(warming).chain(&self.draining);
        specs.flat_map(subscriptions).collect()
    }

    pub fn names(&self, kind: ResourceType) -> Vec<String> {
        let ids = self.active.keys().chain(self.warming.keys());
        ids.filter(|id| id.0 == kind).map(|id| id.1.clone()).collect()
    }

    pub fn apply(
        &mut self,
        kind: ResourceType,
        puts: Vec<(String, Spec)>,
        removed: &[String],
        rng: &mut Rng,
    ) -> Option<Nack> {
        let is_root = matches!(kind, Cluster | Listener);
        let (watched, all_scopes) = (self.watched(), ALL_SCOPES);
        let mut puts: Vec<_> = puts.into_iter().map(|(name, spec)| ((kind, name), spec)).collect();
        puts.retain(|(id, _)| {
            is_root || watched.contains(if kind == Scopes { &all_scopes } else { id })
        });
        self.has_clusters |= kind == Cluster;
        let refused = puts.iter().filter(|put| put.1.is_refused());
        let refused: Vec<_> = refused.map(|(id, _)| format!("{}: bad", id.1)).collect();
        let applied_nothing = puts.iter().any(|put| put.1.fault == Fault::Decode);
        if !applied_nothing {
            for name in removed {
                self.remove((kind, name.clone()));
            }
            for (id, spec) in puts.into_iter().filter(|put| !put.1.is_refused()) {
                if is_root {
                    self.warm(id, spec);
                } else if refused.is_empty() || rng.bool() {
                    self.answer(&id);
                    self.active.insert(id, spec);
                }
            }
        }
        if kind == Scopes && watched.contains(&ALL_SCOPES) {
            // Listeners go on to wait for the tables of the first scopes, and of no others.
            let scopes = self.active.iter().filter(|(id, _)| id.0 == Scopes);
            let tables: BTreeSet<_> = scopes.flat_map(|(_, spec)| spec.needs.clone()).collect();
            for warming in self.warming.values_mut().filter(|it| it.waits.contains(&ALL_SCOPES)) {
                warming.waits.extend(tables.difference(&self.answered).cloned());
            }
            self.answer(&ALL_SCOPES);
        }
        if !refused.is_empty() && !is_root {
            // A failure is reported to every watch of the type, and ends its wait.
            watched.iter().filter(|id| id.0 == kind).for_each(|id| self.answer(id));
        }
        self.advance();
        let message = match is_root && !applied_nothing {
            true => format!("Error adding/updating thing(s) {}", refused.join(", ")),
            false => "something is wrong".to_owned(),
        };
        (!refused.is_empty()).then_some(Nack { message, applied_nothing })
    }

    /// Lets the hanging clusters that are no longer configured finish, as timeouts would.
    pub fn time_out(&mut self, config: &Config) {
        let forgotten = self.warming.iter_mut().filter(|(id, _)| !config.contains_key(id));
        forgotten.for_each(|(_, warming)| warming.spec.fault = Fault::None);
    }

    /// Activates what has finished warming, and drops what nothing watches.
    pub fn advance(&mut self) {
        let watched = self.watched();
        self.warming.values_mut().for_each(|it| it.waits.retain(|id| watched.contains(id)));
        let is_warm = |_: &Id, w: &mut Warming| w.waits.is_empty() && w.spec.fault != Fault::Hang;
        for (id, warming) in self.warming.extract_if(.., is_warm) {
            let is_listener = id.0 == Listener;
            self.draining.extend(self.active.insert(id, warming.spec).filter(|_| is_listener));
        }
        if !self.watched().contains(&ALL_SCOPES) {
            self.active.retain(|id, _| id.0 != Scopes);
        }
        let watched = self.watched();
        self.active
            .retain(|id, _| matches!(id.0, Cluster | Listener | Scopes) || watched.contains(id));
        self.answered.retain(|id| watched.contains(id));
        self.started |= self.has_clusters && !self.has_warming_cluster();
    }

    fn warm(&mut self, id: Id, spec: Spec) {
        let latest = self.warming.get(&id).map(|warming| &warming.spec).or(self.active.get(&id));
        if latest == Some(&spec) {
            return;
        }
        // A cluster waits even for an assignment that Envoy has; a listener shares what is there.
        let waits = subscriptions(&spec)
            .filter(|need| need.0 == Endpoints || !self.answered.contains(need));
        let waits: BTreeSet<_> = waits.collect();
        self.rewatched.extend(waits.iter().filter(|need| need.0 == Endpoints).cloned());
        self.warming.insert(id, Warming { spec, waits });
    }

    fn remove(&mut self, id: Id) {
        match id.0 {
            Cluster | Scopes => drop(self.active.remove(&id)),
            Listener => self.draining.extend(self.active.remove(&id)),
            // The removal of a resource in use is ignored, but counts as an answer.
            _ => self.answer(&id),
        }
        self.warming.remove(&id);
    }

    fn answer(&mut self, id: &Id) {
        self.answered.insert(id.clone());
        self.warming.values_mut().for_each(|warming| _ = warming.waits.remove(id));
    }
}

/// What Envoy asks for on behalf of `spec`. A listener with scopes leaves its tables to them.
fn subscriptions(spec: &Spec) -> impl Iterator<Item = Id> {
    spec.needs.iter().filter_map(|need| match need.0 {
        Cluster => None,
        Scopes => Some(ALL_SCOPES),
        Routes if spec.has_scopes() => None,
        _ => Some(need.clone()),
    })
}
