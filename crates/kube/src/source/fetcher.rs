//! Reads again the Secrets whose data the pipeline dropped.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use hashbrown::HashSet;
use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind, Str};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::list::Selection;
use super::{Identity, Scope, covers};
use crate::api::{Api, Fault, Resource};
use crate::backoff::Backoff;

const CONCURRENCY: usize = 8;
/// From this many wanted Secrets on, one list replaces their requests.
const LIST_FROM: usize = 200;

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
    fn take_crowd(&mut self, scope: &Scope) -> Option<Errand> {
        let part = scope.parts().find(|part| {
            self.order.iter().filter(|key| covers(part.as_ref(), key)).count() >= LIST_FROM
        })?;
        self.order.retain(|key| !covers(part.as_ref(), key));
        let keys = self.keys.extract_if(|key| covers(part.as_ref(), key)).collect();
        Some(Errand::Many(part, keys))
    }
}

enum Errand {
    One(Key),
    Many(Option<Str>, HashSet<Key>),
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
        let mut errands = JoinSet::new();
        loop {
            while errands.len() < CONCURRENCY
                && let Some(errand) = self.next_errand()
            {
                errands.spawn(self.clone().carry_out(errand, sink.clone()));
            }
            tokio::select! {
                () = self.more.notified() => {}
                Some(_) = errands.join_next() => {}
            }
        }
    }

    fn next_errand(&self) -> Option<Errand> {
        let mut wanted = self.wanted.lock();
        if wanted.grown {
            if let Some(errand) = wanted.take_crowd(&self.scope) {
                return Some(errand);
            }
            wanted.grown = false;
        }
        let Some(key) = wanted.order.pop_front() else {
            *wanted = Wanted::default();
            return None;
        };
        wanted.keys.remove(&key);
        Some(Errand::One(key))
    }

    async fn carry_out(self: Arc<Self>, errand: Errand, sink: Arc<dyn Sink>) {
        let (verb, resource, outcome, left) = match errand {
            Errand::One(key) => {
                let resource = Resource::of(Kind::Secret, Some(key.namespace.clone()));
                let outcome = self.api.get(&resource.object(&key.name)).await;
                let outcome = outcome.map(|json| deliver(&json, &*sink));
                ("get", resource, outcome, HashSet::from([key]))
            }
            Errand::Many(namespace, mut keys) => {
                let resource = Resource::of(Kind::Secret, namespace);
                let selection = Selection { resource, name: None };
                let listing = selection.list(&self.api, |json| {
                    if Identity::read(json).is_some_and(|identity| keys.remove(&identity.key())) {
                        deliver(json, &*sink);
                    }
                });
                let outcome = listing.await.map(drop);
                ("list", selection.resource, outcome, keys)
            }
        };
        match outcome {
            // The watch reports those that are gone.
            Ok(()) | Err(Fault::NoObject) => self.backoff.lock().reset(),
            Err(fault) => {
                self.api.complain(verb, &resource, &fault);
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
