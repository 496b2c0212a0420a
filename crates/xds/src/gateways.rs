//! The caches that a server may answer from.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use hashbrown::HashMap;
use isoline_base::Str;
use parking_lot::RwLock;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::server::Gate;
use crate::{Cache, Rejection};

/// The most connections that the Envoys of one provisioned gateway have to one replica.
pub(crate) const MOST_CONNECTIONS: usize = 1024;

/// The default gateway, and the provisioned ones that are being served. Clones share them.
#[derive(Clone, Default)]
pub struct Gateways(Arc<Inner>);

#[derive(Default)]
struct Inner {
    /// Apart from the others, so that no UID can stand for it.
    default: Arc<Gateway>,
    by_uid: RwLock<HashMap<Str, Arc<Gateway>>>,
}

/// All that the connections of one gateway share with each other, and with nobody else.
pub(crate) struct Gateway {
    pub cache: Cache,
    pub gate: Gate,
    /// A permit for each connection. The default gateway has no limit.
    pub places: Option<Arc<Semaphore>>,
    pub closed: CancellationToken,
    /// The bytes that its streams hold of requests that have begun.
    pub unfinished: AtomicUsize,
}

impl Default for Gateway {
    fn default() -> Self {
        let (cache, gate, closed, unfinished) = Default::default();
        Self { cache, gate, places: None, closed, unfinished }
    }
}

impl Gateways {
    /// The default gateway's cache.
    pub fn default_cache(&self) -> &Cache {
        &self.0.default.cache
    }

    /// Starts serving a cache from [`Cache::of_gateway`], which must be complete, to the clients
    /// that prove its UID.
    pub fn open(&self, cache: Cache) {
        let Some(uid) = cache.uid().cloned() else { return };
        // The protocol's clock has stood still while nobody served it.
        cache.tick();
        let places = Some(Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        let (gate, closed, unfinished) = Default::default();
        let gateway = Arc::new(Gateway { cache, gate, places, closed, unfinished });
        let replaced = self.0.by_uid.write().insert(uid, gateway);
        replaced.inspect(|old| old.closed.cancel());
    }

    /// Ends a gateway's connections and refuses new ones. Its Envoys keep what they hold.
    pub fn close(&self, uid: &Str) {
        let removed = self.0.by_uid.write().remove(uid);
        removed.inspect(|old| old.closed.cancel());
    }

    /// The cache of a provisioned gateway, while it is served.
    pub fn cache(&self, uid: &Str) -> Option<Cache> {
        self.find(uid).map(|gateway| gateway.cache.clone())
    }

    /// The caches of the provisioned gateways that are served, sorted by UID.
    pub fn provisioned(&self) -> Vec<Cache> {
        let mut caches = self.unsorted();
        caches.sort_unstable_by(|a, b| a.uid().cmp(&b.uid()));
        caches
    }

    /// What the Envoys of each provisioned gateway reject, if anything, sorted by UID.
    pub fn provisioned_rejections(&self) -> Vec<(Str, Vec<Rejection>)> {
        let of = |cache: Cache| Some((cache.uid()?.clone(), cache.rejections()));
        let mut all: Vec<_> =
            self.unsorted().into_iter().filter_map(of).filter(|(_, it)| !it.is_empty()).collect();
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        all
    }

    pub(crate) fn of_default(&self) -> Arc<Gateway> {
        self.0.default.clone()
    }

    pub(crate) fn find(&self, uid: &Str) -> Option<Arc<Gateway>> {
        self.0.by_uid.read().get(uid).cloned()
    }

    /// Advances every clock. Counts the provisioned gateways, and the clusters stuck warming.
    pub(crate) fn tick(&self) -> (usize, usize) {
        let others = self.unsorted();
        (others.len(), others.iter().chain([self.default_cache()]).map(Cache::tick).sum())
    }

    /// A copy, so that no cache is locked under the table's lock.
    fn unsorted(&self) -> Vec<Cache> {
        self.0.by_uid.read().values().map(|gateway| gateway.cache.clone()).collect()
    }
}
