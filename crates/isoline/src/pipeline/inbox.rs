//! The queue before the compiler. It keeps each object's latest state only, which bounds it by the
//! number of objects and lets a source add to it without ever waiting for a compile.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use isoline_api::record::Secret;
use isoline_api::{Event, Record};
use isoline_base::{Key, ObjectRef};
use isoline_model::GatewayId;
use parking_lot::{Condvar, Mutex};

use super::blame::Hearsay;
use super::inquiry::{Busy, Question};

/// Only a compile can say which Secrets are used, and a list may bring hundreds of MB meanwhile.
const MOST_SECRET_BYTES: usize = 4 << 20;
const MOST_QUESTIONS: usize = 32;

#[derive(Default)]
pub(super) struct Inbox {
    queued: Mutex<Queued>,
    filled: Condvar,
    /// In the queue, and in the batch that is being compiled.
    secret_bytes: AtomicUsize,
}

#[derive(Default)]
struct Queued {
    batch: Option<Batch>,
    questions: VecDeque<Question>,
}

#[derive(Default)]
pub(super) struct Batch {
    /// `None` is a deletion.
    latest: HashMap<ObjectRef, Option<Record>>,
    /// By content too, since a stale answer must not displace the one that is awaited.
    fetched: HashMap<(Key, u64), Secret>,
    synced: bool,
    /// When its first event came.
    pub since: Option<Instant>,
    pub secret_bytes: usize,
    pub rejections_changed: BTreeSet<GatewayId>,
    /// All that the other replicas' Envoys now reject, if that has changed.
    pub hearsay: Option<Hearsay>,
}

impl Inbox {
    pub fn push(&self, events: Vec<Event>, arrived: Instant) {
        let secret_bytes = events.iter().map(secret_bytes).sum();
        self.secret_bytes.fetch_add(secret_bytes, Ordering::Relaxed);
        self.edit(|batch| {
            batch.since.get_or_insert(arrived);
            batch.secret_bytes += secret_bytes;
            events.into_iter().for_each(|event| batch.add(event));
        });
    }

    pub fn has_room_for_secrets(&self) -> bool {
        self.secret_bytes.load(Ordering::Relaxed) < MOST_SECRET_BYTES
    }

    /// Notes that a batch's Secrets have each been kept or dropped.
    pub fn release_secrets(&self, bytes: usize) {
        self.secret_bytes.fetch_sub(bytes, Ordering::Relaxed);
    }

    pub fn note_rejections(&self, gateway: &GatewayId) {
        self.edit(|batch| _ = batch.rejections_changed.insert(gateway.clone()));
    }

    pub fn note_hearsay(&self, hearsay: Hearsay) {
        self.edit(|batch| batch.hearsay = Some(hearsay));
    }

    pub fn ask(&self, question: Question) -> Result<(), Busy> {
        let questions = &mut self.queued.lock().questions;
        if questions.len() >= MOST_QUESTIONS {
            return Err(Busy);
        }
        questions.push_back(question);
        self.filled.notify_one();
        Ok(())
    }

    /// Waits for a question or a batch. Gives the first question, and whether there is a batch.
    pub fn wait(&self) -> (Option<Question>, bool) {
        let mut queued = self.queued.lock();
        self.filled.wait_while(&mut queued, |it| it.batch.is_none() && it.questions.is_empty());
        (queued.questions.pop_front(), queued.batch.is_some())
    }

    pub fn backlog(&self) -> Duration {
        let since = self.queued.lock().batch.as_ref().and_then(|batch| batch.since);
        since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub fn take(&self) -> Batch {
        self.queued.lock().batch.take().unwrap_or_default()
    }

    fn edit(&self, change: impl FnOnce(&mut Batch)) {
        change(self.queued.lock().batch.get_or_insert_default());
        self.filled.notify_one();
    }
}

fn secret_bytes(event: &Event) -> usize {
    match event {
        Event::Apply(_, Record::Secret(secret)) | Event::Fetched(_, secret) => secret.size(),
        _ => 0,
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
