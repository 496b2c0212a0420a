//! Reads again the Secrets whose data the pipeline dropped.
//!
//! A few are read singly and at once. Single reads are rationed, so that many, even if they are
//! asked for one by one, gather until a list takes them all.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashSet;
use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::list::{Filter, Reader, Selection};
use super::{Identity, Scope, covers};
use crate::api::{Api, Fault, Resource};
use crate::backoff::Backoff;
use crate::rate::Rate;

const CONCURRENCY: usize = 8;
const READS_A_SECOND: f64 = 25.0;
const READS_AT_ONCE: u32 = 100;
/// From this many wanted Secrets on, one list replaces their requests.
const LIST_FROM: usize = 100;
/// After a list, the next waits this long, or as long as that one took.
const BETWEEN_LISTS: Duration = Duration::from_secs(1);

/// The Secrets that wait to be read.
pub(crate) struct Fetcher {
    api: Api,
    scope: Scope,
    wanted: Mutex<Wanted>,
    more: Notify,
    backoff: Mutex<Backoff>,
}

/// A queue without repeats, so that a Secret that keeps failing goes behind the others.
#[derive(Default)]
struct Wanted {
    order: VecDeque<Key>,
    keys: HashSet<Key>,
    /// Whether a list may have become worthwhile since that was last ruled out.
    grown: bool,
}

impl Wanted {
    /// Takes the Secrets that one list would cover, if they are enough to justify it.
    fn take_crowd(&mut self, scope: &Scope) -> Option<HashSet<Key>> {
        if !self.grown {
            return None;
        }
        let part = scope.parts().find(|part| {
            self.order.iter().filter(|key| covers(part.as_ref(), key)).count() >= LIST_FROM
        });
        self.grown = part.is_some();
        let part = part?;
        self.order.retain(|key| !covers(part.as_ref(), key));
        Some(self.keys.extract_if(|key| covers(part.as_ref(), key)).collect())
    }
}

/// Picks the wanted Secrets out of a list.
struct Sieve<'a> {
    keys: HashSet<Key>,
    sink: &'a dyn Sink,
}

impl Reader for Sieve<'_> {
    fn begin_list(&mut self) {}

    fn listed(&mut self, json: &[u8]) {
        if Identity::read(json).is_some_and(|identity| self.keys.remove(&identity.key())) {
            deliver(json, self.sink);
        }
    }
}

impl Fetcher {
    pub(crate) fn new(api: Api, scope: Scope) -> Self {
        Self {
            api,
            scope,
            wanted: Mutex::default(),
            more: Notify::new(),
            backoff: Mutex::default(),
        }
    }

    pub(crate) fn request(&self, keys: impl IntoIterator<Item = Key>) {
        let mut wanted = self.wanted.lock();
        for key in keys {
            let in_scope = self.scope.parts().any(|part| covers(part.as_ref(), &key));
            if in_scope && wanted.keys.insert(key.clone()) {
                wanted.order.push_back(key);
                wanted.grown = true;
            }
        }
        self.more.notify_one();
    }

    pub(crate) async fn run(self: Arc<Self>, sink: Arc<dyn Sink>) -> Infallible {
        let (mut reads, mut list) = (JoinSet::new(), JoinSet::new());
        let mut rate = Rate::new(Some(READS_A_SECOND), Some(READS_AT_ONCE));
        loop {
            // A list that failed has put its keys back, and they are owed a list again.
            list.try_join_next();
            let may_read = {
                let mut wanted = self.wanted.lock();
                if list.is_empty()
                    && let Some(keys) = wanted.take_crowd(&self.scope)
                {
                    list.spawn(self.clone().read_many(keys, sink.clone()));
                }
                while reads.len() < CONCURRENCY
                    && rate.wait().is_zero()
                    && let Some(key) = wanted.order.pop_front()
                {
                    wanted.keys.remove(&key);
                    rate.spend();
                    reads.spawn(self.clone().read_one(key, sink.clone()));
                }
                if wanted.order.is_empty() {
                    *wanted = Wanted::default();
                }
                reads.len() < CONCURRENCY && !wanted.order.is_empty()
            };
            tokio::select! {
                () = self.more.notified() => {}
                () = rate.ready(), if may_read => {}
                Some(_) = reads.join_next() => {}
                Some(_) = list.join_next() => {}
            }
        }
    }

    async fn read_one(self: Arc<Self>, key: Key, sink: Arc<dyn Sink>) {
        let resource = Resource::of(Kind::Secret, Some(key.namespace.clone()));
        let outcome = self.api.get(&resource.object(&key.name)).await;
        self.conclude("get", &resource, outcome.map(|json| deliver(&json, &*sink)), [key]).await;
    }

    /// Takes no Secret that is asked for later: the list may be older than the content awaited.
    async fn read_many(self: Arc<Self>, keys: HashSet<Key>, sink: Arc<dyn Sink>) {
        let began = Instant::now();
        let namespace = keys.iter().next().map(|key| key.namespace.clone());
        let shared = namespace.filter(|one| keys.iter().all(|key| key.namespace == *one));
        let selection =
            Selection { resource: Resource::of(Kind::Secret, shared), filter: Filter::None };
        let mut sieve = Sieve { keys, sink: &*sink };
        let outcome = selection.list(&self.api, &mut sieve).await.map(drop);
        if outcome.is_ok() {
            sleep(began.elapsed().max(BETWEEN_LISTS)).await;
        }
        self.conclude("list", &selection.resource, outcome, sieve.keys).await;
    }

    /// After a failure, asks again for those that are `left`.
    async fn conclude(
        &self,
        verb: &'static str,
        resource: &Resource,
        outcome: Result<(), Fault>,
        left: impl IntoIterator<Item = Key>,
    ) {
        match outcome {
            // The watch reports those that are gone.
            Ok(()) | Err(Fault::NoObject) => self.backoff.lock().reset(),
            Err(fault) => {
                self.api.complain(verb, resource, &fault);
                let wait = self.backoff.lock().after(&fault);
                sleep(wait).await;
                self.request(left);
            }
        }
    }
}

/// A Secret that has become unreadable has changed, which the watch reports too.
fn deliver(json: &[u8], sink: &dyn Sink) {
    if let Ok(decoded) = isoline_api::decode(Kind::Secret, json)
        && let Record::Secret(secret) = decoded.record
    {
        sink.send(vec![Event::Fetched(decoded.key, secret)]);
    }
}
