//! The shared handle on one gateway's resources and the streams that watch them.

mod inspect;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use isoline_base::Str;
use isoline_resource::{Body, Change, ResourceId};
use parking_lot::Mutex;

pub use self::inspect::{Holding, Tracing};
use crate::protocol::{Event, Hub, Ledger, Rejection, Stamp, Version};

/// The lines that a provisioned gateway's Envoys may cause at once. Each tick allows another.
const LOG_BURST: usize = 64;

type Callback = Arc<dyn Fn() + Send + Sync>;

/// One gateway's resources. Clones share them.
#[derive(Clone)]
pub struct Cache(Arc<Inner>);

struct Inner {
    /// The UID and the name of a provisioned gateway.
    gateway: Option<(Str, Str)>,
    hub: Mutex<Hub>,
    ledger: Ledger,
    born: Instant,
    on_rejections: Mutex<Option<Callback>>,
    /// A tenant's Envoys can change their minds at will, and each call costs the compiler's time
    /// and writes of status. So theirs waits for the next tick.
    is_call_due: AtomicBool,
    log_allowance: AtomicUsize,
}

impl Cache {
    /// An empty cache for the default gateway.
    pub fn new() -> Self {
        Self::of(None)
    }

    /// An empty cache for the provisioned gateway with this UID. `name` is for people.
    pub fn of_gateway(uid: Str, name: Str) -> Self {
        Self::of(Some((uid, name)))
    }

    /// The UID of its gateway, unless that is the default one.
    pub fn uid(&self) -> Option<&Str> {
        self.0.gateway.as_ref().map(|(uid, _)| uid)
    }

    /// The name of its gateway, unless that is the default one.
    pub fn name(&self) -> Option<&str> {
        self.0.gateway.as_ref().map(|(_, name)| &**name)
    }

    fn of(gateway: Option<(Str, Str)>) -> Self {
        // An Envoy may repeat a nonce of another replica, which must not pass for one of ours.
        let first_nonce = RandomState::new().hash_one(()) >> 2;
        Self(Arc::new(Inner {
            gateway,
            hub: Mutex::new(Hub::new(first_nonce)),
            ledger: Ledger::default(),
            born: Instant::now(),
            on_rejections: Mutex::default(),
            is_call_due: AtomicBool::new(false),
            log_allowance: AtomicUsize::new(LOG_BURST),
        }))
    }

    /// Applies `changes` in order and as one: no stream sees a part of them.
    pub fn publish(&self, changes: Vec<Change>) {
        self.apply(changes, None);
    }

    /// The same for changes whose cause arrived at `since`. The time from then to each Envoy's ACK
    /// is measured.
    pub fn publish_since(&self, changes: Vec<Change>, since: Instant) {
        self.apply(changes, Some(self.stamp(since)));
    }

    fn stamp(&self, time: Instant) -> Stamp {
        Stamp::new(time.saturating_duration_since(self.0.born))
    }

    /// The time that has passed since `stamp`.
    pub(crate) fn age(&self, stamp: Stamp) -> Duration {
        self.0.born.elapsed().saturating_sub(stamp.time())
    }

    fn apply(&self, changes: Vec<Change>, since: Option<Stamp>) {
        let prepared: Vec<_> =
            changes.into_iter().map(|change| self.0.ledger.prepare(change)).collect();
        // Large bodies are freed here, once the lock is released.
        let _replaced = self.with(|hub| hub.publish(prepared, since));
    }

    /// Every resource with its version and body, sorted. The bodies of secrets hold private keys.
    pub fn snapshot(&self) -> Vec<(ResourceId, Version, Body)> {
        let items = self.with(|hub| hub.items());
        let mut all: Vec<_> = items
            .into_iter()
            .map(|(kind, item)| {
                let id = ResourceId { kind, name: item.name().clone() };
                (id, item.version(), item.body().clone())
            })
            .collect();
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        all
    }

    /// The resources that some connected Envoy has refused and not accepted since, sorted.
    pub fn rejections(&self) -> Vec<Rejection> {
        self.with(|hub| hub.rejections())
    }

    /// Sets the function that is called whenever [`Self::rejections`] has changed.
    ///
    /// It runs on any thread, with no lock held, and must not block. For a provisioned gateway it
    /// runs at most twice a second, and only while that is served.
    pub fn on_rejections_changed(&self, callback: impl Fn() + Send + Sync + 'static) {
        *self.0.on_rejections.lock() = Some(Arc::new(callback));
    }

    /// Frees the names that nothing mentions any more, as a server does every few seconds.
    pub fn sweep(&self) {
        self.with(Hub::sweep);
    }

    /// Advances the protocol's clock, and counts the clusters that are stuck warming.
    pub(crate) fn tick(&self) -> usize {
        let Inner { born, is_call_due, log_allowance, .. } = &*self.0;
        _ = log_allowance.fetch_update(Relaxed, Relaxed, |it| (it < LOG_BURST).then_some(it + 1));
        if is_call_due.swap(false, Relaxed) {
            self.call_back();
        }
        self.with(|hub| hub.tick(born.elapsed()))
    }

    /// Whether a line about one of its Envoys may be logged.
    pub(crate) fn may_log(&self) -> bool {
        let spend = || self.0.log_allowance.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1));
        self.uid().is_none() || spend().is_ok()
    }

    fn call_back(&self) {
        let callback = self.0.on_rejections.lock().clone();
        callback.inspect(|callback| callback());
    }

    /// Runs one step of the protocol under the lock, and its effects after it.
    pub(crate) fn with<T>(&self, step: impl FnOnce(&mut Hub) -> T) -> T {
        let mut hub = self.0.hub.lock();
        let result = step(&mut hub);
        let effects = hub.take_effects();
        drop(hub);
        effects.wakers.into_iter().for_each(|waker| waker.wake());
        effects.events.iter().filter(|_| self.may_log()).for_each(|event| log(self.name(), event));
        match (effects.rejections_changed, self.uid()) {
            (false, _) => {}
            (true, None) => self.call_back(),
            (true, Some(_)) => self.0.is_call_due.store(true, Relaxed),
        }
        result
    }
}

impl Default for Cache {
    fn default() -> Self {
        Self::new()
    }
}

fn log(gateway: Option<&str>, event: &Event) {
    match event {
        Event::Rejected { node, rejection: Rejection { id, message } } => {
            tracing::warn!(gateway, envoy = ?node, resource = %id, reason = ?message, "Envoy rejected a resource");
        }
        Event::RejectedUnnamed { node, kind, message } => {
            tracing::warn!(gateway, envoy = ?node, %kind, reason = ?message, "Envoy rejected a response and named no resource");
        }
        Event::Stuck { node, cluster, others } => {
            tracing::warn!(gateway, envoy = ?node, %cluster, others, "a cluster does not finish warming; its routes no longer wait");
        }
    }
}
