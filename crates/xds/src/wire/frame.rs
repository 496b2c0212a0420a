//! Splitting a byte stream into gRPC messages.

use std::borrow::Cow;
use std::mem::take;

use super::WireError;
use super::proto::{field_head, put_field};

const PREFIX: usize = 5;
/// How much of a message is searched for the start of its node's extensions.
const HEAD: usize = 4096;
/// `Node.extensions`.
const EXTENSIONS: u64 = 9;

/// Reassembles gRPC messages from chunks of any size.
///
/// It allocates only for bytes that have arrived, and keeps nothing between messages.
#[derive(Debug)]
pub struct Deframer {
    limit: usize,
    node_field: Option<u8>,
    prefix: [u8; PREFIX],
    prefix_len: u8,
    searched: bool,
    /// Bytes of this message yet to come, and how many of the first of them to drop.
    remaining: usize,
    skip: usize,
    buffer: Vec<u8>,
}

impl Deframer {
    /// Refuses messages of more than `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            node_field: None,
            prefix: [0; PREFIX],
            prefix_len: 0,
            searched: false,
            remaining: 0,
            skip: 0,
            buffer: Vec::new(),
        }
    }

    /// Drops the 58 kB of extensions from the node in field `number` as they go by. Thousands of
    /// streams that open at once would otherwise each buffer them.
    pub(crate) fn trimming_node(self, number: u8) -> Self {
        Self { node_field: Some(number), ..self }
    }

    /// Consumes `input` up to the end of the next message, or all of it if there is none yet.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Cow<'a, [u8]>>, WireError> {
        if !self.read_prefix(input)? {
            return Ok(None);
        }
        if self.buffer.is_empty()
            && let Some(message) = input.split_off(..self.remaining)
        {
            self.prefix_len = 0;
            return Ok(Some(Cow::Borrowed(message)));
        }
        while self.remaining > 0 && !input.is_empty() {
            self.read_payload(input);
        }
        if self.remaining > 0 {
            return Ok(None);
        }
        self.prefix_len = 0;
        Ok(Some(Cow::Owned(take(&mut self.buffer))))
    }

    /// Whether a message has begun and not ended.
    pub fn is_mid_message(&self) -> bool {
        self.prefix_len > 0
    }

    /// The memory that the message that has begun takes.
    pub(crate) fn buffered(&self) -> usize {
        self.buffer.capacity()
    }

    /// The size of the message that has begun, or zero.
    pub(crate) fn message_size(&self) -> usize {
        let [_, size @ ..] = self.prefix;
        if usize::from(self.prefix_len) == PREFIX { u32::from_be_bytes(size) as usize } else { 0 }
    }

    fn read_prefix(&mut self, input: &mut &[u8]) -> Result<bool, WireError> {
        let was_complete = usize::from(self.prefix_len) == PREFIX;
        while usize::from(self.prefix_len) < PREFIX {
            let Some(&byte) = input.split_off_first() else { return Ok(false) };
            self.prefix[usize::from(self.prefix_len)] = byte;
            self.prefix_len += 1;
        }
        let [flags, size @ ..] = self.prefix;
        let size = u32::from_be_bytes(size) as usize;
        if flags != 0 {
            return Err(if flags == 1 { WireError::Compressed } else { WireError::Malformed });
        }
        if size > self.limit {
            return Err(WireError::TooLarge { size, limit: self.limit });
        }
        if !was_complete {
            (self.remaining, self.skip) = (size, 0);
            self.searched = self.node_field.is_none();
        }
        Ok(true)
    }

    fn read_payload(&mut self, input: &mut &[u8]) {
        let wanted = match (self.skip, self.searched) {
            (0, true) => self.remaining,
            (0, false) => self.remaining.min(HEAD - self.buffer.len()),
            (skip, _) => skip,
        };
        let (part, rest) = input.split_at(wanted.min(input.len()));
        *input = rest;
        self.remaining -= part.len();
        if self.skip > 0 {
            self.skip -= part.len();
            return;
        }
        if self.buffer.capacity() - self.buffer.len() < part.len() {
            // It doubles, but not past the end of the message.
            self.buffer.reserve_exact(part.len() + self.remaining.min(self.buffer.len()));
        }
        self.buffer.extend_from_slice(part);
        if !self.searched && self.buffer.len() == HEAD {
            self.searched = true;
            let trimmed = self.node_field.and_then(|number| trim_node(&self.buffer, number));
            if let Some((kept, skip)) = trimmed.filter(|(_, skip)| *skip <= self.remaining) {
                (self.buffer, self.skip) = (kept, skip);
            }
        }
    }
}

/// `head` with its node ended before the extensions, and how much of the node is yet to come.
fn trim_node(head: &[u8], node_field: u8) -> Option<(Vec<u8>, usize)> {
    let (before, node, length) = seek(head, node_field.into())?;
    let skip = length.checked_sub(node.len())?;
    let (identity, _, _) = seek(node, EXTENSIONS)?;
    let mut kept = before.to_vec();
    put_field(&mut kept, node_field, identity);
    Some((kept, skip))
}

/// Splits a truncated message at field `wanted`: what precedes, what follows its head, its length.
fn seek(message: &[u8], wanted: u64) -> Option<(&[u8], &[u8], usize)> {
    let mut rest = message;
    loop {
        let before = &message[..message.len() - rest.len()];
        let (number, length) = field_head(&mut rest).ok()?;
        if number == Some(wanted) {
            return Some((before, rest, length));
        }
        rest = rest.get(length..)?;
    }
}
