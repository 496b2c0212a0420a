//! The endpoint lane: from an EndpointSlice to the cache, on the thread that received it.

use std::sync::Arc;
use std::time::Instant;

use isoline_api::Event;
use isoline_base::{Key, Kind};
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
    index: Mutex<EndpointIndex>,
    /// Locked only under `index`.
    extensions: Mutex<Extensions>,
    cache: Cache,
    metrics: Metrics,
}

impl Lane {
    pub fn new(settings: &Settings, cache: Cache, metrics: Metrics) -> Self {
        Self {
            index: Mutex::new(EndpointIndex::new(settings)),
            extensions: Mutex::default(),
            cache,
            metrics,
        }
    }

    pub fn apply(&self, events: &[Event], since: Instant) {
        let mut index = self.index.lock();
        let changed: Vec<_> = events.iter().flat_map(|event| index.apply(event)).collect();
        let own = changed.iter().map(|endpoints| Change::Put(assignment(endpoints)));
        let of_extensions = self.extensions.lock().follow(&changed, &mut index);
        self.publish(own.chain(of_extensions).collect(), since);
        self.metrics.set_held(Kind::EndpointSlice, index.held());
    }

    pub fn want(&self, ports: &[ServicePort], since: Instant) {
        self.in_turns(ports, since, |index, port| {
            Change::Put(assignment(&index.want(port.clone())))
        });
    }

    pub fn release(&self, ports: &[ServicePort], since: Instant) {
        self.in_turns(ports, since, |index, port| {
            index.release(port);
            Change::Remove(assignment_id(port))
        });
    }

    /// Their ports must be wanted already.
    pub fn want_extensions(&self, extensions: &[Arc<Extension>], since: Instant) {
        for extension in extensions {
            let mut index = self.index.lock();
            self.publish(vec![self.extensions.lock().insert(extension, &mut index)], since);
        }
    }

    pub fn release_extensions(&self, keys: &[Key], since: Instant) {
        for key in keys {
            let _index = self.index.lock();
            self.publish(vec![self.extensions.lock().remove(key)], since);
        }
    }

    fn in_turns(
        &self,
        ports: &[ServicePort],
        since: Instant,
        change: impl Fn(&mut EndpointIndex, &ServicePort) -> Change,
    ) {
        for turn in ports.chunks(PORTS_PER_TURN) {
            let mut index = self.index.lock();
            self.publish(turn.iter().map(|port| change(&mut index, port)).collect(), since);
            MutexGuard::unlock_fair(index);
        }
    }

    fn publish(&self, changes: Vec<Change>, since: Instant) {
        if !changes.is_empty() {
            self.cache.publish_since(changes, since);
        }
    }
}
