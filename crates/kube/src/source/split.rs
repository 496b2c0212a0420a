//! Cuts responses into objects as they arrive, holding no more than the one that is incomplete.

use std::mem;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::{Fault, LARGEST_OBJECT};

/// Spare room kept between objects; a larger buffer goes back to the allocator.
const KEPT_CAPACITY: usize = 16 << 10;

/// The start of an object whose end has not arrived.
#[derive(Default)]
struct Partial {
    bytes: Vec<u8>,
    lent: bool,
}

impl Partial {
    fn extend(&mut self, more: &[u8]) -> Result<(), Fault> {
        self.reclaim();
        if self.bytes.len() + more.len() > LARGEST_OBJECT {
            return Err(Fault::Garbled("an oversized object"));
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    /// The whole object. One that arrived in a single piece is not copied.
    fn complete<'a>(&'a mut self, end: &'a [u8]) -> Result<&'a [u8], Fault> {
        self.reclaim();
        if self.bytes.is_empty() {
            return Ok(end);
        }
        self.extend(end)?;
        self.lent = true;
        Ok(&self.bytes)
    }

    fn reclaim(&mut self) {
        if mem::take(&mut self.lent) {
            self.bytes.clear();
            self.bytes.shrink_to(KEPT_CAPACITY);
        }
    }
}

/// Splits a watch into its events, one on each line.
#[derive(Default)]
pub(super) struct Lines(Partial);

impl Lines {
    /// Takes the next line from `input`, or all of `input` if no line ends in it.
    pub(super) fn next<'a, 'i: 'a>(
        &'a mut self,
        input: &mut &'i [u8],
    ) -> Result<Option<&'a [u8]>, Fault> {
        let Some(end) = memchr::memchr(b'\n', input) else {
            return self.0.extend(mem::take(input)).map(|()| None);
        };
        let line = &input[..end];
        *input = &input[end + 1..];
        self.0.complete(line).map(Some)
    }
}

/// Splits one page of a list into its items.
///
/// It follows only strings and brackets. Each item is parsed by itself later, so a bad one cannot
/// fail the page.
#[derive(Default)]
pub(super) struct Items {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Within the page's only top-level array.
    in_items: bool,
    item: Partial,
    /// The page without its items. `metadata` comes after them in a list of custom resources.
    frame: Partial,
}

/// Where a page leaves off.
#[derive(Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageEnd {
    pub(super) resource_version: String,
    /// Empty on the last page.
    #[serde(rename = "continue")]
    pub(super) next: String,
}

impl Items {
    /// The depth between the items: inside the page and its array.
    const BETWEEN: usize = 2;

    /// Takes the next item from `input`, or all of `input` if no item ends in it.
    pub(super) fn next<'a, 'i: 'a>(
        &'a mut self,
        input: &mut &'i [u8],
    ) -> Result<Option<&'a [u8]>, Fault> {
        let bytes = mem::take(input);
        let mut start = 0;
        while !self.in_item() {
            let Some(&byte) = bytes.get(start) else { return Ok(None) };
            let was_in_items = self.in_items;
            self.advance(byte);
            if !(was_in_items && self.in_items) {
                self.frame.extend(&[byte])?;
            }
            if self.in_item() {
                return self.rest_of_item(&bytes[start..], 1, input);
            }
            start += 1;
        }
        self.rest_of_item(bytes, 0, input)
    }

    /// Fails unless a whole page has been taken.
    pub(super) fn finish(self) -> Result<PageEnd, Fault> {
        #[derive(Deserialize)]
        struct Frame {
            metadata: PageEnd,
            #[serde(rename = "items")]
            _items: IgnoredAny,
        }
        serde_json::from_slice::<Frame>(&self.frame.bytes)
            .ok()
            .map(|frame| frame.metadata)
            .filter(|end| !end.resource_version.is_empty())
            .ok_or(Fault::Garbled("an incomplete list"))
    }

    fn rest_of_item<'a, 'i: 'a>(
        &'a mut self,
        bytes: &'i [u8],
        mut at: usize,
        rest: &mut &'i [u8],
    ) -> Result<Option<&'a [u8]>, Fault> {
        while at < bytes.len() {
            // Most bytes are inside strings.
            if self.in_string && !self.escaped {
                let plain = bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\'));
                let Some(plain) = plain else { break };
                at += plain;
            }
            self.advance(bytes[at]);
            at += 1;
            if self.depth == Self::BETWEEN {
                *rest = &bytes[at..];
                return self.item.complete(&bytes[..at]).map(Some);
            }
        }
        self.item.extend(bytes).map(|()| None)
    }

    fn in_item(&self) -> bool {
        self.in_items && self.depth > Self::BETWEEN
    }

    fn advance(&mut self, byte: u8) {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return;
        }
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => {
                self.depth += 1;
                self.in_items |= byte == b'[' && self.depth == Self::BETWEEN;
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.in_items &= self.depth >= Self::BETWEEN;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
