//! The queue before the compiler. It keeps each object's latest state only, which bounds it by the
//! number of objects and lets a source add to it without ever waiting for a compile.

use std::mem;

use hashbrown::HashMap;
use isoline_api::record::Secret;
use isoline_api::{Event, Record};
use isoline_base::{Key, ObjectRef};
use isoline_xds::Rejection;
use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct Inbox {
    batch: Mutex<Option<Batch>>,
    filled: Condvar,
}

#[derive(Default)]
pub(super) struct Batch {
    /// `None` is a deletion.
    latest: HashMap<ObjectRef, Option<Record>>,
    /// By content too, since a stale answer must not displace the one that is awaited.
    fetched: HashMap<(Key, u64), Secret>,
    synced: bool,
    pub rejections_changed: bool,
    /// All that the other replicas' Envoys now reject, if that has changed.
    pub hearsay: Option<Vec<Rejection>>,
}

impl Inbox {
    pub fn push(&self, events: Vec<Event>) {
        self.edit(|batch| events.into_iter().for_each(|event| batch.add(event)));
    }

    pub fn note_rejections(&self) {
        self.edit(|batch| batch.rejections_changed = true);
    }

    pub fn note_hearsay(&self, rejections: Vec<Rejection>) {
        self.edit(|batch| (batch.hearsay, batch.rejections_changed) = (Some(rejections), true));
    }

    pub fn wait(&self) {
        self.filled.wait_while(&mut self.batch.lock(), |batch| batch.is_none());
    }

    pub fn take(&self) -> Batch {
        mem::take(&mut *self.batch.lock()).unwrap_or_default()
    }

    fn edit(&self, change: impl FnOnce(&mut Batch)) {
        change(self.batch.lock().get_or_insert_default());
        self.filled.notify_one();
    }
}

impl Batch {
    fn add(&mut self, event: Event) {
        match event {
            Event::Apply(key, record) => {
                self.latest.insert(ObjectRef::new(record.kind(), key), Some(record));
            }
            Event::Delete(object) => _ = self.latest.insert(object, None),
            Event::Fetched(key, secret) => _ = self.fetched.insert((key, secret.digest()), secret),
            Event::Synced => self.synced = true,
        }
    }

    /// Objects come in no particular order, which the compiler's output does not depend on.
    pub fn into_events(self) -> impl Iterator<Item = Event> {
        let latest = self.latest.into_iter().map(|(object, record)| match record {
            Some(record) => Event::Apply(object.key, record),
            None => Event::Delete(object),
        });
        let fetched =
            self.fetched.into_iter().map(|((key, _), secret)| Event::Fetched(key, secret));
        latest.chain(fetched).chain(self.synced.then_some(Event::Synced))
    }
}
