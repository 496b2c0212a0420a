//! The endpoint lane: from an EndpointSlice to the caches, on the thread that received it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use isoline_api::Event;
use isoline_base::{Key, Kind, Str, Table};
use isoline_compile::{EndpointIndex, Settings};
use isoline_envoy::{assignment, assignment_id};
use isoline_model::{Extension, ServicePort};
use isoline_resource::Change;
use isoline_xds::Cache;
use parking_lot::{Mutex, MutexGuard};

use super::extensions::Extensions;
use super::metrics::Metrics;

/// How many ports the compiler handles before it lets a waiting endpoint change through.
const PORTS_PER_TURN: usize = 64;

/// Publishes under its lock, so that two threads cannot publish one assignment out of order.
pub(super) struct Lane {
    state: Mutex<State>,
    default: Cache,
    metrics: Metrics,
}

struct State {
    index: EndpointIndex,
    extensions: Extensions,
    /// Who wants each port. One that only the default gateway wants has no entry.
    audiences: Table<ServicePort, Vec<Cache>>,
}

impl Lane {
    pub fn new(settings: &Settings, default: Cache, metrics: Metrics) -> Self {
        let (extensions, audiences) = Default::default();
        let state = State { index: EndpointIndex::new(settings), extensions, audiences };
        Self { state: Mutex::new(state), default, metrics }
    }

    pub fn apply(&self, events: &[Event], since: Instant) {
        let State { index, extensions, audiences } = &mut *self.state.lock();
        let changed: Vec<_> = events.iter().flat_map(|event| index.apply(event)).collect();
        let mut batches = BTreeMap::<Option<&Str>, (&Cache, Vec<Change>)>::new();
        let own = changed.iter().flat_map(|endpoints| {
            let only_default = std::slice::from_ref(&self.default);
            let caches = audiences.get(&endpoints.target).map_or(only_default, Vec::as_slice);
            // The copies share the encoded bytes.
            let change = Change::Put(assignment(endpoints));
            caches.iter().zip(std::iter::repeat_n(change, caches.len()))
        });
        for (cache, change) in own.chain(extensions.follow(&changed, index)) {
            batches.entry(cache.uid()).or_insert((cache, Vec::new())).1.push(change);
        }
        batches.into_values().for_each(|(cache, changes)| cache.publish_since(changes, since));
        self.metrics.set_held(Kind::EndpointSlice, index.held());
    }

    /// `cache` must not want any of them yet.
    pub fn want(&self, cache: &Cache, ports: &[ServicePort], since: Instant) {
        self.in_turns(ports, |state, turn| {
            let put = |port: &ServicePort| {
                state.join(cache, port, &self.default);
                Change::Put(assignment(&state.index.want(port.clone())))
            };
            cache.publish_since(turn.iter().map(put).collect(), since);
        });
    }

    pub fn release(&self, cache: &Cache, ports: &[ServicePort], since: Instant) {
        self.in_turns(ports, |state, turn| {
            turn.iter().for_each(|port| state.leave(cache, port));
            let removals = turn.iter().map(|port| Change::Remove(assignment_id(port)));
            cache.publish_since(removals.collect(), since);
        });
    }

    /// Their ports must be wanted already.
    pub fn want_extensions(&self, cache: &Cache, wanted: &[Arc<Extension>], since: Instant) {
        for extension in wanted {
            let State { index, extensions, .. } = &mut *self.state.lock();
            cache.publish_since(vec![extensions.insert(cache, extension, index)], since);
        }
    }

    pub fn release_extensions(&self, cache: &Cache, keys: &[Key], since: Instant) {
        for key in keys {
            let mut state = self.state.lock();
            cache.publish_since(vec![state.extensions.remove(cache, key)], since);
        }
    }

    /// Releases all that `cache` wants, and leaves it as it is: its last Envoys may still read it.
    pub fn leave(&self, cache: &Cache, extensions: &[Key], ports: &[ServicePort]) {
        for key in extensions {
            self.state.lock().extensions.remove(cache, key);
        }
        self.in_turns(ports, |state, turn| turn.iter().for_each(|port| state.leave(cache, port)));
    }

    /// Holds up every endpoint change while `look` runs.
    pub fn read<T>(&self, look: impl FnOnce(&EndpointIndex) -> T) -> T {
        let state = self.state.lock();
        let seen = look(&state.index);
        MutexGuard::unlock_fair(state);
        seen
    }

    fn in_turns(&self, ports: &[ServicePort], handle: impl Fn(&mut State, &[ServicePort])) {
        for turn in ports.chunks(PORTS_PER_TURN) {
            let mut state = self.state.lock();
            handle(&mut state, turn);
            MutexGuard::unlock_fair(state);
        }
    }
}

impl State {
    /// To be called before the index is told.
    fn join(&mut self, cache: &Cache, port: &ServicePort, default: &Cache) {
        if let Some(audience) = self.audiences.get_mut(port) {
            audience.push(cache.clone());
        } else if cache.uid().is_some() {
            let earlier = self.index.is_wanted(port).then_some(default);
            self.audiences
                .insert(port.clone(), earlier.into_iter().chain([cache]).cloned().collect());
        }
    }

    fn leave(&mut self, cache: &Cache, port: &ServicePort) {
        let Some(audience) = self.audiences.get_mut(port) else {
            return self.index.release(port);
        };
        audience.retain(|other| other.uid() != cache.uid());
        if audience.is_empty() {
            self.index.release(port);
        }
        if audience.iter().all(|other| other.uid().is_none()) {
            self.audiences.remove(port);
        }
    }
}
