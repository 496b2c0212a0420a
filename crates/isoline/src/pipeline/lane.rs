//! The endpoint lane: from an EndpointSlice to the cache, on the thread that received it.

use std::time::Instant;

use isoline_api::Event;
use isoline_base::Kind;
use isoline_compile::{EndpointIndex, Settings};
use isoline_envoy::{assignment, assignment_id};
use isoline_model::ServicePort;
use isoline_resource::Change;
use isoline_xds::Cache;
use parking_lot::{Mutex, MutexGuard};

use super::metrics::Metrics;

/// How many ports the compiler handles before it lets a waiting endpoint change through.
const PORTS_PER_TURN: usize = 64;

/// Publishes under its lock, so that two threads cannot publish one assignment out of order.
pub(super) struct Lane {
    index: Mutex<EndpointIndex>,
    cache: Cache,
    metrics: Metrics,
}

impl Lane {
    pub fn new(settings: &Settings, cache: Cache, metrics: Metrics) -> Self {
        Self { index: Mutex::new(EndpointIndex::new(settings)), cache, metrics }
    }

    pub fn apply(&self, events: &[Event], since: Instant) {
        let mut index = self.index.lock();
        let changed = events.iter().flat_map(|event| index.apply(event));
        self.publish(changed.map(|endpoints| Change::Put(assignment(&endpoints))).collect(), since);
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
