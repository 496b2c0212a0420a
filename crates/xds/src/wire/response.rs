//! Writing `DiscoveryResponse` and `DeltaDiscoveryResponse`, a bounded chunk at a time.
//!
//! A large piece of a body goes out as a slice of the cache's bytes. Small ones are copied into
//! chunks, and their framing is written on the way: stored, it would outweigh most assignments.

use std::collections::VecDeque;

use bytes::Bytes;
use isoline_resource::{Body, ResourceType};

use super::proto::{field_len, put_field, put_head};
use crate::protocol::{Item, Response};

/// A chunk ends at the end of the first piece past this size.
const CHUNK: usize = 32 * 1024;
/// Pieces from this size on are not copied.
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
    /// The rest of the body that is being written.
    rest: Option<Piece>,
}

/// One of the chunks of a body.
#[derive(Clone)]
struct Piece {
    body: Body,
    index: usize,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        self.body.chunk(self.index).unwrap_or_default()
    }
}

impl Outbox {
    pub fn new(delta: bool) -> Self {
        Self { delta, queue: VecDeque::new(), written: 0, rest: None }
    }

    /// Takes the next responses, once the last are written.
    pub fn refill(&mut self, responses: Vec<Response>) {
        self.queue = responses.into();
    }

    /// Whether responses wait and secrets may go before them: none of them is about secrets.
    pub fn can_be_overtaken(&self) -> bool {
        !self.queue.is_empty() && self.queue.iter().all(|it| it.kind != ResourceType::Secret)
    }

    /// Puts `responses` before all that have not begun.
    pub fn overtake(&mut self, responses: Vec<Response>) {
        for (at, response) in (usize::from(self.written > 0)..).zip(responses) {
            self.queue.insert(at, response);
        }
    }

    /// Drops the responses that have not begun.
    pub fn cut_short(&mut self) {
        self.queue.truncate(usize::from(self.written > 0));
    }

    /// The next bytes of the stream. `begun` is told the type, resources and size of each response.
    pub fn next(&mut self, mut begun: impl FnMut(ResourceType, usize, usize)) -> Option<Bytes> {
        let mut out = Vec::new();
        while out.len() < CHUNK {
            if let Some(piece) = &mut self.rest {
                let Some(bytes) = piece.body.chunk(piece.index) else {
                    self.rest = None;
                    continue;
                };
                if bytes.len() < SHARED_FROM {
                    // A chunk that starts inside a body grows only once.
                    if out.capacity() == 0 && !bytes.is_empty() {
                        out.reserve(piece.body.len().min(CHUNK + SHARED_FROM));
                    }
                    out.extend_from_slice(bytes);
                    piece.index += 1;
                    continue;
                } else if !out.is_empty() {
                    break;
                }
                let shared = Bytes::from_owner(piece.clone());
                piece.index += 1;
                return Some(shared);
            }
            let Some(response) = self.queue.front() else { break };
            let layout = Layout { delta: self.delta, url: response.kind.type_url() };
            let (items, absent) = (&response.items, &response.absent);
            match self.written.checked_sub(1) {
                None => begun(response.kind, items.len(), layout.put_start(&mut out, response)),
                Some(at) if at < items.len() => self.rest = layout.put_item(&mut out, &items[at]),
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

    /// Returns the body if it is too large to copy at once, and so must follow `out`.
    fn put_item(self, out: &mut Vec<u8>, item: &Item) -> Option<Piece> {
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
            return Some(Piece { body: body.clone(), index: 0 });
        }
        body.chunks().for_each(|chunk| out.extend_from_slice(chunk));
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
