//! The xDS client of a model Envoy, and the queues between it and a replica.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::task::Waker;

use fastrand::Rng;
use isoline_base::Str;
use isoline_resource::ResourceType::{self, Cluster, Endpoints, Listener, Routes, Scopes, Secret};

use super::envoy::{ALL_SCOPES, Envoy};
use super::world::{Id, Spec};
use crate::protocol::tests::rig::summary;
use crate::protocol::{Hub, PeerId, Request, Response, Shape, StreamId, Version};

/// Tells a separate stream from the others; ADS has the one key `None`.
type LinkKey = Option<Id>;

struct Link {
    id: StreamId,
    up: VecDeque<Request>,
    down: VecDeque<Response>,
    /// The names that the server was told, for each type that was opened.
    told: BTreeMap<ResourceType, BTreeSet<String>>,
}

#[derive(Default)]
pub struct Client {
    number: usize,
    pub delta: bool,
    pub aggregated: bool,
    pub replica: usize,
    pub envoy: Envoy,
    /// Envoy was put in a position where no server could keep the order.
    pub excused: bool,
    /// A state-of-the-world stream was resumed, so the server knows no accepted state.
    pub blind: bool,
    /// Clusters and listeners that were applied from a rejected batch, and so are never listed.
    pub unlisted: BTreeSet<Id>,
    connection: Option<PeerId>,
    links: BTreeMap<LinkKey, Link>,
    versions: BTreeMap<Id, Version>,
    accepted_types: BTreeSet<ResourceType>,
    withheld: Vec<Request>,
}

impl Client {
    pub fn new(number: usize, delta: bool, aggregated: bool) -> Self {
        Self { number, delta, aggregated, ..Self::default() }
    }

    pub fn disconnect(&mut self, hub: &mut Hub) {
        take(&mut self.links).into_values().for_each(|link| hub.close(link.id));
        self.connection.take().into_iter().for_each(|connection| hub.disconnect(connection));
        self.withheld.clear();
        // The known gap of a cut between a listener and its scopes.
        if self.envoy.watched().contains(&ALL_SCOPES) {
            self.versions.retain(|id, _| id.0 != Scopes || self.envoy.active.contains_key(id));
        }
        self.blind |= !self.delta;
        self.excused |= !self.delta;
    }

    /// Whether it has yet to ask this replica for clusters.
    pub fn puts_off_clusters(&self) -> bool {
        self.links.get(&None).is_some_and(|link| !link.told.contains_key(&Cluster))
    }

    fn is_paused(&self) -> bool {
        self.aggregated && self.envoy.started && self.envoy.has_warming_cluster()
    }

    /// Opens and closes streams and queues requests, to match what Envoy watches.
    pub fn sync(&mut self, hub: &mut Hub) {
        let watched = self.envoy.watched();
        let has_scopes = watched.contains(&ALL_SCOPES);
        self.versions.retain(|id, _| match id.0 {
            Cluster | Listener => true,
            // On ADS it goes on listing those that it has dropped.
            Scopes => has_scopes || self.aggregated,
            _ => watched.contains(id),
        });
        // Each cluster has an assignment stream of its own.
        let rewatched = take(&mut self.envoy.rewatched);
        let is_over = |id: &Id| {
            !matches!(id.0, Cluster | Listener) && (!watched.contains(id) || rewatched.contains(id))
        };
        for (key, link) in self.links.extract_if(.., |key, _| key.as_ref().is_some_and(is_over)) {
            hub.close(link.id);
            key.iter().for_each(|id| _ = self.versions.remove(id));
        }
        if !self.aggregated {
            rewatched.iter().for_each(|id| _ = self.versions.remove(id));
        }
        for kind in [Cluster, Endpoints, Listener, Scopes, Routes, Secret] {
            let names = watched.iter().filter(|id| id.0 == kind).map(|id| id.1.clone());
            if kind == Cluster && self.is_paused() || kind == Listener && !self.envoy.started {
                continue;
            } else if kind == Scopes {
                if has_scopes
                    || self.aggregated && self.delta && self.accepted_types.contains(&kind)
                {
                    self.tell((!self.aggregated).then_some(ALL_SCOPES), kind, BTreeSet::new(), hub);
                }
            } else if self.aggregated {
                self.tell(None, kind, names.collect(), hub);
            } else if matches!(kind, Cluster | Listener) {
                self.tell(Some((kind, String::new())), kind, BTreeSet::new(), hub);
            } else {
                names.for_each(|name| {
                    self.tell(Some((kind, name.clone())), kind, [name].into(), hub)
                });
            }
        }
        if !self.is_paused()
            && let Some(link) = self.links.get_mut(&None)
        {
            link.up.extend(take(&mut self.withheld));
        }
    }

    fn tell(&mut self, key: LinkKey, kind: ResourceType, names: BTreeSet<String>, hub: &mut Hub) {
        let connection = *self.connection.get_or_insert_with(|| hub.connect());
        let shape = Shape { delta: self.delta, only: key.as_ref().map(|id| id.0) };
        let link = self.links.entry(key).or_insert_with(|| Link {
            id: hub.open(connection, shape),
            up: VecDeque::new(),
            down: VecDeque::new(),
            told: BTreeMap::new(),
        });
        let is_root = matches!(kind, Cluster | Listener | Scopes);
        let intern = |name: &String| Str::new(name);
        let mut request = Request::new(kind);
        request.names = Some(names.iter().map(intern).collect());
        match link.told.get(&kind) {
            Some(told) if *told == names => return,
            Some(told) if self.delta => {
                request.names = Some(names.difference(told).map(intern).collect());
                request.unsubscribe = told.difference(&names).map(intern).collect();
            }
            Some(_) => {}
            None if !is_root && names.is_empty() && !self.accepted_types.contains(&kind) => return,
            None => {
                let is_listed = |id: &Id| id.0 == kind && (is_root || names.contains(&id.1));
                let listed = self.versions.iter().filter(|(id, _)| is_listed(id));
                let listed: Vec<_> = listed.map(|(id, v)| (intern(&id.1), Some(*v))).collect();
                let has_version =
                    !self.delta && self.aggregated && self.accepted_types.contains(&kind);
                request.resumed = !listed.is_empty() || has_version;
                request.versions = if self.delta { listed } else { Vec::new() };
            }
        }
        link.told.insert(kind, names);
        link.up.push_back(request);
    }

    /// Moves one message on one stream, if any can move.
    pub fn step(&mut self, hub: &mut Hub, rng: &mut Rng) -> bool {
        let mut moves: Vec<_> =
            self.links.keys().flat_map(|key| [0, 1, 2].map(|n| (key.clone(), n))).collect();
        rng.shuffle(&mut moves);
        moves.into_iter().any(|(key, which)| {
            let link = self.links.get_mut(&key).unwrap();
            match which {
                0 => {
                    let Some(request) = link.up.pop_front() else { return false };
                    trace!("client {} is heard: {request:?}", self.number);
                    hub.request(link.id, &request, 1000).unwrap();
                    true
                }
                1 if link.down.len() < 4 => {
                    let responses = hub.poll(link.id, Waker::noop());
                    let woke_itself = !hub.take_effects().wakers.is_empty();
                    let moved = !responses.is_empty() || woke_itself;
                    for response in &responses {
                        trace!(
                            "client {} is sent {} {}",
                            self.number,
                            response.nonce,
                            summary(response)
                        );
                    }
                    link.down.extend(responses);
                    moved
                }
                1 => false,
                _ => link.down.pop_front().map(|r| self.receive(&key, &r, hub, rng)).is_some(),
            }
        })
    }

    fn receive(&mut self, key: &LinkKey, response: &Response, hub: &mut Hub, rng: &mut Rng) {
        let kind = response.kind;
        let items = response.items.iter();
        let mut puts: Vec<_> =
            items.map(|i| (i.name().to_string(), Spec::decode(&i.body().to_vec()))).collect();
        let mut removed: Vec<_> = response.absent.iter().map(Str::to_string).collect();
        if !self.delta && matches!(kind, Cluster | Listener | Scopes) {
            removed = self.envoy.names(kind);
            removed.retain(|name| puts.iter().all(|put| put.0 != *name));
        } else if !self.delta {
            puts.extend(removed.drain(..).map(|name| (name, Spec::default())));
        }
        let ids: Vec<_> = puts.iter().map(|put| (kind, put.0.clone())).collect();
        trace!("client {} reads {}: {puts:?}", self.number, response.nonce);
        let nack = self.envoy.apply(kind, puts, &removed, rng);
        match &nack {
            None => {
                self.accepted_types.insert(kind);
                removed.into_iter().for_each(|name| _ = self.versions.remove(&(kind, name)));
                ids.iter().for_each(|id| _ = self.unlisted.remove(id));
                self.versions
                    .extend(ids.into_iter().zip(response.items.iter().map(|i| i.version())));
            }
            Some(nack) if ids.len() > 1 && nack.applied_nothing => {
                self.excused |= kind == Cluster && self.is_paused();
            }
            Some(_) if ids.len() > 1 && matches!(kind, Cluster | Listener) => {
                // Envoy takes a state-of-the-world version from no rejected response either.
                self.unlisted.extend(ids);
            }
            Some(_) => {}
        }
        let mut answer = Request::new(kind);
        (answer.nonce, answer.error) = (Some(response.nonce), nack.map(|nack| nack.message));
        if kind == Cluster && self.aggregated && self.envoy.started {
            if !self.delta {
                // One request answers for all, with the last nonce and the last error.
                let earlier = self.withheld.pop().and_then(|earlier| earlier.error);
                answer.error = answer.error.or(earlier);
            }
            self.withheld.push(answer);
            return self.sync(hub);
        }
        self.sync(hub);
        self.links.get_mut(key).into_iter().for_each(|link| link.up.push_back(answer.clone()));
    }
}
