//! Writing `DiscoveryResponse` and `DeltaDiscoveryResponse`, a bounded chunk at a time.
//!
//! A large body goes out as a slice of the cache's bytes. Small ones are copied into chunks, and
//! their framing is written on the way: stored, it would outweigh most assignments.

use std::collections::VecDeque;

use bytes::Bytes;
use isoline_resource::ResourceType;

use super::proto::{field_len, put_field, put_head};
use crate::protocol::{Item, Response};

/// A chunk ends at the first resource boundary past this size.
const CHUNK: usize = 32 * 1024;
/// Bodies from this size on are not copied.
const SHARED_FROM: usize = 8 * 1024;
const HEX_LEN: usize = 16;

const RESOURCES: u8 = 2;
const TYPE_URL: u8 = 4;
const NONCE: u8 = 5;
const REMOVED: u8 = 6;

/// The responses of one stream that are yet to be written.
pub struct Outbox {
    delta: bool,
    queue: VecDeque<Response>,
    /// How many parts of the first response are written: its head, items, and absent names.
    written: usize,
    shared: Option<Bytes>,
}

impl Outbox {
    pub fn new(delta: bool) -> Self {
        Self { delta, queue: VecDeque::new(), written: 0, shared: None }
    }

    /// Takes the next responses, once the last are written.
    pub fn refill(&mut self, responses: Vec<Response>) {
        self.queue = responses.into();
    }

    /// Drops the responses that have not begun.
    pub fn cut_short(&mut self) {
        self.queue.truncate(usize::from(self.written > 0));
    }

    /// The next bytes of the stream. `begun` is told the type, resources and size of each response.
    pub fn next(&mut self, mut begun: impl FnMut(ResourceType, usize, usize)) -> Option<Bytes> {
        if let Some(shared) = self.shared.take() {
            return Some(shared);
        }
        let mut out = Vec::new();
        while out.len() < CHUNK
            && self.shared.is_none()
            && let Some(response) = self.queue.front()
        {
            let layout = Layout { delta: self.delta, url: response.kind.type_url() };
            let (items, absent) = (&response.items, &response.absent);
            match self.written.checked_sub(1) {
                None => begun(response.kind, items.len(), layout.put_start(&mut out, response)),
                Some(at) if at < items.len() => self.shared = layout.put_item(&mut out, &items[at]),
                Some(at) => layout.put_absent(&mut out, &absent[at - items.len()]),
            }
            self.written += 1;
            if self.written > items.len() + absent.len() {
                self.written = 0;
                self.queue.pop_front();
            }
        }
        if self.queue.is_empty() {
            self.queue = VecDeque::new();
        }
        (!out.is_empty()).then(|| out.into())
    }
}

#[derive(Clone, Copy)]
struct Layout {
    delta: bool,
    url: &'static str,
}

impl Layout {
    fn any_len(self, body: usize) -> usize {
        field_len(self.url.len()) + field_len(body)
    }

    /// The size of one element of `resources`: a `Resource` in delta, a bare `Any` otherwise.
    fn item_len(self, item: &Item) -> usize {
        let any = self.any_len(item.body().len());
        if !self.delta {
            return any;
        }
        field_len(HEX_LEN) + field_len(item.name().len()) + field_len(any)
    }

    fn absent_len(self, name: &str) -> usize {
        if self.delta { name.len() } else { self.any_len(field_len(name.len())) }
    }

    /// Writes the gRPC prefix and the single fields, and returns the size of the whole message.
    fn put_start(self, out: &mut Vec<u8>, response: &Response) -> usize {
        let items = response.items.iter().map(|item| self.item_len(item));
        let absent = response.absent.iter().map(|name| self.absent_len(name));
        let size = [HEX_LEN, self.url.len(), HEX_LEN].into_iter().chain(items).chain(absent);
        let size: usize = size.map(field_len).sum();
        out.reserve((5 + size).min(CHUNK + SHARED_FROM));
        out.push(0);
        out.extend((size as u32).to_be_bytes());
        // A sum, so that it does not depend on the order of slots, which differs between replicas.
        let versions = response.items.iter().map(|item| item.version().0);
        put_field(out, 1, &hex(versions.fold(0, u64::wrapping_add)));
        put_field(out, TYPE_URL, self.url.as_bytes());
        put_field(out, NONCE, &hex(response.nonce));
        5 + size
    }

    /// Returns the body if it is too large to copy, and so must follow `out`.
    fn put_item(self, out: &mut Vec<u8>, item: &Item) -> Option<Bytes> {
        let body = item.body();
        put_head(out, RESOURCES, self.item_len(item));
        if self.delta {
            put_field(out, 1, &hex(item.version().0));
            put_field(out, 3, item.name().as_bytes());
            put_head(out, 2, self.any_len(body.len()));
        }
        put_field(out, 1, self.url.as_bytes());
        put_head(out, 2, body.len());
        if body.len() >= SHARED_FROM {
            return Some(Bytes::from_owner(item.clone()));
        }
        out.extend_from_slice(body);
        None
    }

    fn put_absent(self, out: &mut Vec<u8>, name: &str) {
        if self.delta {
            return put_field(out, REMOVED, name.as_bytes());
        }
        // Every resource type has its name in field 1, and is empty without the other fields.
        put_head(out, RESOURCES, self.absent_len(name));
        put_field(out, 1, self.url.as_bytes());
        put_head(out, 2, field_len(name.len()));
        put_field(out, 1, name.as_bytes());
    }
}

fn hex(value: u64) -> [u8; HEX_LEN] {
    std::array::from_fn(|at| b"0123456789abcdef"[(value >> (60 - 4 * at)) as usize & 15])
}
