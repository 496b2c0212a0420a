//! The endpoint lane: from an EndpointSlice to the cache, on the thread that received it.

use isoline_api::Event;
use isoline_compile::{EndpointIndex, Settings};
use isoline_envoy::{assignment, assignment_id};
use isoline_model::ServicePort;
use isoline_resource::Change;
use isoline_xds::Cache;
use parking_lot::{Mutex, MutexGuard};

/// How many ports the compiler handles before it lets a waiting endpoint change through.
const PORTS_PER_TURN: usize = 64;

/// Publishes under its lock, so that two threads cannot publish one assignment out of order.
pub(super) struct Lane {
    index: Mutex<EndpointIndex>,
    cache: Cache,
}

impl Lane {
    pub fn new(settings: &Settings, cache: Cache) -> Self {
        Self { index: Mutex::new(EndpointIndex::new(settings)), cache }
    }

    pub fn apply(&self, events: &[Event]) {
        let mut index = self.index.lock();
        let changed = events.iter().flat_map(|event| index.apply(event));
        self.publish(changed.map(|endpoints| Change::Put(assignment(&endpoints))).collect());
    }

    pub fn want(&self, ports: &[ServicePort]) {
        self.in_turns(ports, |index, port| Change::Put(assignment(&index.want(port.clone()))));
    }

    pub fn release(&self, ports: &[ServicePort]) {
        self.in_turns(ports, |index, port| {
            index.release(port);
            Change::Remove(assignment_id(port))
        });
    }

    fn in_turns(
        &self,
        ports: &[ServicePort],
        change: impl Fn(&mut EndpointIndex, &ServicePort) -> Change,
    ) {
        for turn in ports.chunks(PORTS_PER_TURN) {
            let mut index = self.index.lock();
            self.publish(turn.iter().map(|port| change(&mut index, port)).collect());
            MutexGuard::unlock_fair(index);
        }
    }

    fn publish(&self, changes: Vec<Change>) {
        if !changes.is_empty() {
            self.cache.publish(changes);
        }
    }
}
