//! What every source says to the pipeline.

use isoline_base::{Key, Kind, ObjectRef};

use crate::record::{Record, Secret};

/// One piece of news from a source.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The object at this key is now this record.
    Apply(Key, Record),
    /// The object is known to be gone. An error is never a deletion.
    Delete(ObjectRef),
    /// A Secret that the pipeline asked for again, having dropped its data while nothing used it.
    ///
    /// It may overtake or trail the source's other events. The pipeline takes it only if it is the
    /// content last applied, so a source that finds the Secret changed or gone just reports that
    /// change in the usual way.
    Fetched(Key, Secret),
    /// Every object that existed at the start has been applied, the Secrets last, so that the
    /// pipeline knew which of them to keep. Sent once.
    Synced,
}

/// Where a source sends its events.
pub trait Sink: Send + Sync {
    /// Takes `events` in order, and compiles them together. Never waits for a compile.
    fn send(&self, events: Vec<Event>);

    /// Whether the object is of any use, which depends on nothing but these arguments. A source
    /// may treat one that is not as absent, and remember nothing of it.
    fn admits(&self, _key: &Key, _record: &Record) -> bool {
        true
    }

    /// Counts an object that was not [admitted](Self::admits): once for each of its versions,
    /// however often that is read.
    fn count_refusal(&self, _kind: Kind) {}

    /// False while much Secret data waits for a compile to say which of it is used. A source then
    /// pauses its Secrets, and asks again.
    fn has_room_for_secrets(&self) -> bool {
        true
    }
}
