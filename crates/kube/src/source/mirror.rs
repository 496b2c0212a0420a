//! Turns what a watcher reads into events, remembering just enough to compare two lists.

use std::hash::{DefaultHasher, Hasher};
use std::mem;
use std::sync::Arc;

use isoline_api::{Event, Sink};
use isoline_base::{Key, Kind, ObjectRef, Table};
use tokio::sync::oneshot;

use super::{Consumer, Identity, Reader, is_before};
use crate::metrics::Metrics;
use crate::status::Board;

/// The most events held back, which bounds both memory and the time that the sink takes.
const BATCH: usize = 32;
/// The same for the JSON that they came from, since one Secret can have a megabyte.
const BATCH_BYTES: usize = 256 << 10;

/// A hash of a resourceVersion, whose lowest bit says whether the current list has shown it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp(u64);

impl Stamp {
    fn seen(version: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(version.as_bytes());
        Self(hasher.finish() | 1)
    }

    fn is_seen(self) -> bool {
        self.0 & 1 == 1
    }

    fn set_seen(&mut self, seen: bool) {
        self.0 = self.0 & !1 | u64::from(seen);
    }
}

/// Tells a new version of a refused object from one that a list shows again, though nothing is
/// remembered of the object itself.
#[derive(Default)]
struct Refusals {
    /// Every refused version up to this one has been counted.
    counted: String,
    /// The newest since the last list began.
    newest: String,
    /// Found by the current list, and counted only if that is completed.
    uncounted: usize,
}

impl Refusals {
    fn note(&mut self, version: &str) {
        if self.counted.is_empty() || is_before(&self.counted, version) {
            self.uncounted += 1;
        }
        if !is_before(version, &self.newest) {
            version.clone_into(&mut self.newest);
        }
    }

    /// How many are new since the last call.
    fn settle(&mut self) -> usize {
        self.counted.clone_from(&self.newest);
        mem::take(&mut self.uncounted)
    }
}

const _: () = assert!(size_of::<(Key, Stamp)>() <= 24);

/// The objects of one watch, as far as the sink has been told of them.
pub(crate) struct Mirror {
    kind: Kind,
    known: Table<Key, Stamp>,
    /// Whether a list has begun and not ended.
    listing: bool,
    /// Whether anything was known when the current list began.
    relisting: bool,
    refusals: Refusals,
    batch: Vec<Event>,
    batch_bytes: usize,
    sink: Arc<dyn Sink>,
    board: Arc<Board>,
    metrics: Metrics,
    /// Present until the first list is complete.
    on_complete: Option<oneshot::Sender<()>>,
    warned: bool,
}

impl Mirror {
    /// The receiver hears when the sink has the whole first list.
    pub(crate) fn new(
        kind: Kind,
        sink: Arc<dyn Sink>,
        board: Arc<Board>,
        metrics: Metrics,
    ) -> (Self, oneshot::Receiver<()>) {
        let (sender, complete) = oneshot::channel();
        let mirror = Self {
            kind,
            known: Table::default(),
            listing: false,
            relisting: false,
            refusals: Refusals::default(),
            batch: Vec::new(),
            batch_bytes: 0,
            sink,
            board,
            metrics,
            on_complete: Some(sender),
            warned: false,
        };
        (mirror, complete)
    }

    /// Gives the object's resourceVersion.
    fn take(&mut self, json: &[u8]) -> Option<String> {
        let decoded = match isoline_api::decode(self.kind, json) {
            Ok(decoded) => decoded,
            Err(error) => {
                self.metrics.count_unreadable(self.kind);
                if !mem::replace(&mut self.warned, true) {
                    tracing::warn!("skipping each {} that cannot be read: {error}", self.kind);
                }
                return None;
            }
        };
        // The board may need to know the controller of a class that is not ours.
        if self.kind != Kind::GatewayClass && !self.sink.admits(&decoded.key, &decoded.record) {
            self.refusals.note(&decoded.resource_version);
            self.deleted(decoded.key);
            return Some(decoded.resource_version);
        }
        let before = self.known.insert(decoded.key.clone(), Stamp::seen(&decoded.resource_version));
        let operation = if before.is_some() { "update" } else { "add" };
        self.metrics.contour.count_operation(self.kind, operation);
        // The board must know the object before a verdict on it can come back.
        let object = ObjectRef::new(self.kind, decoded.key);
        self.board.observe(&object, decoded.revision, json, self.on_complete.is_none());
        self.batch_bytes += json.len();
        self.push(Event::Apply(object.key, decoded.record));
        Some(decoded.resource_version)
    }

    fn count_refusals(&mut self) {
        (0..self.refusals.settle()).for_each(|_| self.sink.count_refusal(self.kind));
    }

    fn push(&mut self, event: Event) {
        self.batch.push(event);
        if self.batch.len() >= BATCH || self.batch_bytes >= BATCH_BYTES {
            self.flush();
        }
    }
}

impl Reader for Mirror {
    fn begin_list(&mut self) {
        self.known.iter_mut().for_each(|(_, stamp)| stamp.set_seen(false));
        self.listing = true;
        self.relisting = !self.known.is_empty();
        self.refusals.newest.clear();
        self.refusals.uncounted = 0;
    }

    fn listed(&mut self, json: &[u8]) {
        // In a first list everything is new, so looking first would only cost time.
        if self.relisting
            && let Some(identity) = Identity::read(json)
            && let Some(stamp) = self.known.get_mut(&identity.key())
        {
            stamp.set_seen(true);
            if *stamp == Stamp::seen(&identity.resource_version) {
                return;
            }
        }
        self.take(json);
    }

    fn has_room(&self) -> bool {
        self.kind != Kind::Secret || self.sink.has_room_for_secrets()
    }
}

impl Consumer for Mirror {
    fn end_list(&mut self) {
        let gone = self.known.iter().filter(|(_, stamp)| !stamp.is_seen());
        for key in gone.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.deleted(key);
        }
        (self.listing, self.relisting) = (false, false);
        self.flush();
        self.count_refusals();
        self.metrics.count_list(self.kind);
        if let Some(on_complete) = self.on_complete.take() {
            // Nobody listens after a shutdown.
            let _ = on_complete.send(());
        }
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
        let version = self.take(json);
        self.count_refusals();
        version
    }

    fn deleted(&mut self, key: Key) {
        if self.known.remove(&key).is_some() {
            let object = ObjectRef::new(self.kind, key);
            self.metrics.contour.count_operation(self.kind, "delete");
            self.board.forget(&object);
            self.push(Event::Delete(object));
        }
    }

    fn flush(&mut self) {
        // Deletions are known only at a list's end. Sent before them, an HTTPProxy that took over a
        // deleted one's host would be its duplicate, and take the host down.
        let is_partial = match self.kind {
            Kind::HttpProxy => self.relisting,
            // A fleet whose Gateway is yet to come would look like one whose Gateway is gone.
            Kind::Gateway => self.listing,
            _ => false,
        };
        if !self.batch.is_empty() && !is_partial {
            self.batch_bytes = 0;
            self.sink.send(mem::take(&mut self.batch));
        }
    }

    fn holds_objects(&self) -> bool {
        !self.known.is_empty()
    }

    fn cut_short(&mut self) {
        // Only their status has a field that older CRDs prune and that we always write.
        if self.kind == Kind::GatewayClass {
            self.board.note_new_schema(self.kind);
        }
    }
}
