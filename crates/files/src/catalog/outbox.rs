//! Gathers events into batches.

use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use isoline_api::{Event, Record, Sink};

/// The size of a batch during the start, and the most Secret data in it.
pub const BATCH: usize = 1000;
pub const BATCH_SECRET_BYTES: usize = 1 << 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);

/// Changes are sent together. The start comes in parts, since nothing is served before its end.
pub struct Outbox {
    pub sink: Arc<dyn Sink>,
    events: Vec<Event>,
    secret_bytes: usize,
    synced: bool,
}

impl Outbox {
    pub fn new(sink: Arc<dyn Sink>) -> Self {
        Self { sink, events: Vec::new(), secret_bytes: 0, synced: false }
    }

    pub fn is_starting(&self) -> bool {
        !self.synced
    }

    pub fn push(&mut self, event: Event) {
        match &event {
            Event::Apply(_, record) => self.secret_bytes += secret_bytes(record),
            Event::Synced => self.synced = true,
            _ => {}
        }
        self.events.push(event);
        if !self.synced && (self.events.len() >= BATCH || self.secret_bytes >= BATCH_SECRET_BYTES) {
            while self.secret_bytes > 0 && !self.sink.has_room_for_secrets() {
                thread::sleep(BETWEEN_LOOKS);
            }
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if !self.events.is_empty() {
            self.secret_bytes = 0;
            self.sink.send(mem::take(&mut self.events));
        }
    }
}

pub fn secret_bytes(record: &Record) -> usize {
    let Record::Secret(secret) = record else { return 0 };
    secret.size()
}
