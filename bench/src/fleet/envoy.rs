//! Envoy's side of xDS, as a state machine without I/O.

use std::mem;

use hashbrown::HashSet;

use super::catalog::{Catalog, Edition, Name};
use super::request::{Action, Turn};
use super::response::Response;
use super::subscription::Subscription;
use super::{Protocol, Type};

/// One simulated Envoy.
pub struct Envoy {
    protocol: Protocol,
    by_type: [Subscription; Type::ALL.len()],
    /// Whether any listener has had scoped routes.
    needs_scopes: bool,
}

impl Envoy {
    /// An Envoy whose bootstrap names these runtime layers.
    pub fn new(protocol: Protocol, runtime_layers: &[Name]) -> Self {
        let mut envoy = Self { protocol, by_type: Default::default(), needs_scopes: false };
        runtime_layers.iter().for_each(|&layer| envoy.of_mut(Type::Runtime).want(layer));
        envoy
    }

    pub fn of(&self, kind: Type) -> &Subscription {
        &self.by_type[kind as usize]
    }

    /// Whether it has everything that it asked for.
    pub fn is_synced(&self) -> bool {
        self.of(Type::Listener).opened && self.by_type.iter().all(Subscription::is_settled)
    }

    /// The first requests of a new connection. With `strict`, it is not in sync until the server has
    /// answered for what it holds already.
    pub fn connect(&mut self, strict: bool, catalog: &Catalog) -> Vec<Action> {
        let mut actions = Vec::new();
        for kind in Type::ALL {
            let (by_name, subscription) = (self.streams_by_name(kind), self.of_mut(kind));
            subscription.disconnect();
            if !subscription.opened || !(kind.is_wildcard() || subscription.wants_any()) {
                (subscription.opened, subscription.unanswered) = (false, false);
                continue;
            }
            subscription.unanswered |= strict;
            if strict && by_name {
                let names: Vec<_> = subscription.wanted().collect();
                names.into_iter().for_each(|name| subscription.set_missing(name, true));
            }
            self.speak(kind, true, catalog, &mut actions);
        }
        self.flush(catalog, &mut actions);
        actions
    }

    /// Applies a response, and gives the requests that follow from it.
    pub fn receive(&mut self, response: Response<'_>, catalog: &Catalog) -> Vec<Action> {
        let Response { kind, resources, mut removed, receipt } = response;
        for &(edition, _) in &resources {
            self.put(kind, edition, catalog);
        }
        if self.protocol != Protocol::Delta && kind.is_wildcard() {
            let sent: HashSet<_> = resources.iter().map(|&(sent, _)| catalog[sent].name).collect();
            let held = self.of(kind).held().map(|held| catalog[held].name);
            removed.extend(held.filter(|name| !sent.contains(name)));
        }
        for name in removed {
            let old = self.of_mut(kind).replace(name, None);
            self.release(old, catalog);
        }
        let subscription = self.of_mut(kind);
        if let Some(name) = receipt.stream {
            subscription.set_missing(name, false);
        }
        subscription.unanswered = false;
        subscription.to_ack.push(receipt);
        let mut actions = Vec::new();
        self.flush(catalog, &mut actions);
        actions
    }

    fn put(&mut self, kind: Type, edition: Edition, catalog: &Catalog) {
        let (known, subscription) = (&catalog[edition], self.of_mut(kind));
        if !kind.is_wildcard() && !subscription.wants(known.name) {
            return;
        }
        let old = subscription.replace(known.name, Some(edition));
        if old == Some(edition) {
            return;
        }
        for &(needed, name) in &known.needs {
            if needed == Type::Scopes {
                self.needs_scopes = true;
                continue;
            }
            self.of_mut(needed).want(name);
            // A changed cluster warms until its endpoints come again. On ADS it does not ask.
            if needed == Type::Endpoints {
                self.of_mut(needed).set_missing(name, true);
                if self.streams_by_name(needed) {
                    self.of_mut(needed).ask_again(name);
                }
            }
        }
        self.release(old, catalog);
    }

    fn release(&mut self, edition: Option<Edition>, catalog: &Catalog) {
        let needs = edition.iter().flat_map(|&edition| &catalog[edition].needs);
        for &(needed, name) in needs.filter(|(needed, _)| *needed != Type::Scopes) {
            self.of_mut(needed).unwant(name);
        }
    }

    fn flush(&mut self, catalog: &Catalog, actions: &mut Vec<Action>) {
        // Envoy starts in steps: the runtime, then clusters until they are warm, then listeners.
        let warming = self.of(Type::Endpoints).is_warming();
        let clusters = self.of(Type::Cluster);
        let clusters_warm = clusters.opened && clusters.is_settled() && !warming;
        let withholds = warming && self.protocol != Protocol::PerCluster;
        for kind in Type::ALL {
            let may_open = match kind {
                Type::Cluster => self.of(Type::Runtime).is_settled(),
                Type::Listener => clusters_warm,
                Type::Scopes => self.needs_scopes,
                _ => self.of(kind).wants_any(),
            };
            let subscription = self.of_mut(kind);
            if subscription.opened {
                if !(kind == Type::Cluster && withholds) {
                    self.speak(kind, false, catalog, actions);
                }
            } else if may_open {
                (subscription.opened, subscription.unanswered) = (true, true);
                self.speak(kind, true, catalog, actions);
            }
        }
    }

    fn speak(&mut self, kind: Type, first: bool, catalog: &Catalog, actions: &mut Vec<Action>) {
        let subscription = &mut self.by_type[kind as usize];
        let (acks, interest) = (mem::take(&mut subscription.to_ack), subscription.take_interest());
        if let Some(last) = acks.last() {
            subscription.accepted.clone_from(last);
        }
        Turn { kind, subscription, first, acks, interest, catalog }.say(self.protocol, actions);
    }

    fn streams_by_name(&self, kind: Type) -> bool {
        self.protocol == Protocol::PerCluster && !kind.is_wildcard()
    }

    fn of_mut(&mut self, kind: Type) -> &mut Subscription {
        &mut self.by_type[kind as usize]
    }
}
