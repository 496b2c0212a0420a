//! Turns what a watcher reads into events, remembering just enough to compare two lists.

use std::hash::{DefaultHasher, Hasher};
use std::mem;
use std::sync::Arc;

use hashbrown::HashMap;
use isoline_api::{Event, Sink};
use isoline_base::{Key, Kind, ObjectRef};
use tokio::sync::oneshot;

use super::{Consumer, Identity};
use crate::metrics::Metrics;
use crate::status::Board;

/// The most events held back, which bounds both memory and the time that the sink takes.
const BATCH: usize = 32;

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

/// The objects of one watch, as far as the sink has been told of them.
pub(crate) struct Mirror {
    kind: Kind,
    known: HashMap<Key, Stamp>,
    batch: Vec<Event>,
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
        let (known, batch, on_complete) = (HashMap::new(), Vec::new(), Some(sender));
        (Self { kind, known, batch, sink, board, metrics, on_complete, warned: false }, complete)
    }

    fn push(&mut self, event: Event) {
        self.batch.push(event);
        if self.batch.len() >= BATCH {
            self.flush();
        }
    }

    fn announce_deletion(&mut self, key: Key) {
        let object = ObjectRef::new(self.kind, key);
        self.board.forget(&object);
        self.push(Event::Delete(object));
    }

    fn release_spare_room(&mut self) {
        if self.known.capacity() > 4 * self.known.len().max(BATCH) {
            self.known.shrink_to(2 * self.known.len());
        }
    }
}

impl Consumer for Mirror {
    fn begin_list(&mut self) {
        self.known.values_mut().for_each(|stamp| stamp.set_seen(false));
    }

    fn listed(&mut self, json: &[u8]) {
        // In a first list nearly everything is new, so looking first would only cost time.
        if self.on_complete.is_none()
            && let Some(identity) = Identity::read(json)
            && let Some(stamp) = self.known.get_mut(&identity.key())
        {
            stamp.set_seen(true);
            if *stamp == Stamp::seen(&identity.resource_version) {
                return;
            }
        }
        self.changed(json);
    }

    fn end_list(&mut self) {
        let gone = self.known.extract_if(|_, stamp| !stamp.is_seen());
        for key in gone.map(|(key, _)| key).collect::<Vec<_>>() {
            self.announce_deletion(key);
        }
        self.release_spare_room();
        self.flush();
        self.metrics.count_list(self.kind);
        if let Some(on_complete) = self.on_complete.take() {
            // Nobody listens after a shutdown.
            let _ = on_complete.send(());
        }
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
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
        self.known.insert(decoded.key.clone(), Stamp::seen(&decoded.resource_version));
        // The board must know the object before a verdict on it can come back.
        let object = ObjectRef::new(self.kind, decoded.key);
        self.board.observe(&object, decoded.revision, json, self.on_complete.is_none());
        self.push(Event::Apply(object.key, decoded.record));
        Some(decoded.resource_version)
    }

    fn deleted(&mut self, key: Key) {
        if self.known.remove(&key).is_some() {
            self.announce_deletion(key);
            self.release_spare_room();
        }
    }

    fn flush(&mut self) {
        if !self.batch.is_empty() {
            self.sink.send(mem::take(&mut self.batch));
        }
    }

    fn holds_objects(&self) -> bool {
        !self.known.is_empty()
    }
}
