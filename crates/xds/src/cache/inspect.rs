//! What a cache tells those who look into it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use isoline_base::Str;
use isoline_resource::ResourceType;
use parking_lot::MutexGuard;

use super::Cache;
use crate::protocol::{Hub, PeerId, Progress, Tally, Version, Witness};

/// All the resources of one type. Replicas that serve the same have the same digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holding {
    /// How many there are.
    pub count: usize,
    /// The sum of their versions.
    pub digest: u64,
    /// The time since the cause of the last change among them, if there was one.
    pub unchanged_for: Option<Duration>,
}

/// Ends, when it is dropped, the part of a trace in which resources join it.
pub struct Tracing {
    cache: Cache,
    witness: Arc<dyn Witness>,
}

impl Drop for Tracing {
    fn drop(&mut self) {
        self.cache.with(|hub| hub.traces().close(&self.witness));
    }
}

impl Cache {
    /// A summary of the resources of one type.
    pub fn holding(&self, kind: ResourceType) -> Holding {
        let Tally { count, digest, changed } = self.0.hub.lock().tally(kind);
        Holding { count, digest, unchanged_for: changed.map(|stamp| self.age(stamp)) }
    }

    /// Each resource of one type, with its version and the time since that was caused. They are in
    /// no order, and not all of one moment.
    pub fn versions(&self, kind: ResourceType) -> Vec<(Str, Version, Duration)> {
        let mut all = Vec::new();
        self.in_turns(|hub, first| hub.list_versions(kind, first, &mut all));
        let now = self.clock();
        let age = |since: Option<Duration>| now.saturating_sub(since.unwrap_or_default());
        all.into_iter()
            .map(|(name, it, since)| (name, it, age(since.map(|it| it.time()))))
            .collect()
    }

    /// Tells `witness` of what is published with this `since` while the result lives, and of the
    /// Envoys' answers to that for ten minutes.
    #[must_use]
    pub fn trace(&self, since: Instant, witness: Arc<dyn Witness>) -> Tracing {
        self.with(|hub| hub.traces().open(self.stamp(since), witness.clone()));
        Tracing { cache: self.clone(), witness }
    }

    /// By connection.
    pub(crate) fn progress(&self) -> BTreeMap<PeerId, Progress> {
        let mut all = BTreeMap::new();
        self.in_turns(|hub, first| hub.survey(first, &mut all));
        all
    }

    /// The time on the protocol's clock.
    pub(crate) fn clock(&self) -> Duration {
        self.0.born.elapsed()
    }

    fn in_turns(&self, mut turn: impl FnMut(&Hub, u32) -> Option<u32>) {
        let mut next = Some(0);
        while let Some(first) = next {
            let hub = self.0.hub.lock();
            next = turn(&hub, first);
            MutexGuard::unlock_fair(hub);
        }
    }
}
