//! Just enough DER, as strict as BoringSSL's. `x509-parser` lets many malformed encodings pass.

use num_bigint::BigUint;

pub(super) const BOOLEAN: u8 = 0x01;
pub(super) const INTEGER: u8 = 0x02;
pub(super) const BIT_STRING: u8 = 0x03;
pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const NULL: u8 = 0x05;
pub(super) const OID: u8 = 0x06;
pub(super) const UTF8_STRING: u8 = 0x0c;
pub(super) const NUMERIC_STRING: u8 = 0x12;
pub(super) const PRINTABLE_STRING: u8 = 0x13;
pub(super) const T61_STRING: u8 = 0x14;
pub(super) const IA5_STRING: u8 = 0x16;
pub(super) const UTC_TIME: u8 = 0x17;
pub(super) const GENERALIZED_TIME: u8 = 0x18;
pub(super) const UNIVERSAL_STRING: u8 = 0x1c;
pub(super) const BMP_STRING: u8 = 0x1e;
pub(super) const SEQUENCE: u8 = 0x30;
pub(super) const SET: u8 = 0x31;
/// The constructed, context-specific tag `[0]`.
pub(super) const CONTEXT: u8 = 0xa0;

/// A run of elements.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Consumes any element, and returns its tag and its content.
    pub fn any(&mut self) -> Option<(u8, &'a [u8])> {
        let (tag, length, rest) = match *self.0 {
            [tag, length @ 0..=0x7f, ref rest @ ..] => (tag, [0, 0, length], rest),
            [tag, 0x81, length @ 0x80..=0xff, ref rest @ ..] => (tag, [0, 0, length], rest),
            [tag, 0x82, a @ 1..=0xff, b, ref rest @ ..] => (tag, [0, a, b], rest),
            [tag, 0x83, a @ 1..=0xff, b, c, ref rest @ ..] => (tag, [a, b, c], rest),
            _ => return None,
        };
        let length = length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (content, rest) = rest.split_at_checked(length)?;
        require(tag & 0x1f != 0x1f && well_formed(tag, content))?;
        self.0 = rest;
        Some((tag, content))
    }

    /// Consumes the next element only if it has this tag.
    pub fn take(&mut self, tag: u8) -> Option<&'a [u8]> {
        require(self.0.first() == Some(&tag))?;
        self.any().map(|(_, content)| content)
    }

    pub fn enter(&mut self, tag: u8) -> Option<Self> {
        self.take(tag).map(Self)
    }

    /// Enters an element that must be the last.
    pub fn only(mut self, tag: u8) -> Option<Self> {
        self.enter(tag).filter(|_| self.is_empty())
    }

    pub fn unsigned(&mut self) -> Option<BigUint> {
        self.take(INTEGER).filter(|bytes| bytes[0] < 0x80).map(BigUint::from_bytes_be)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(super) fn well_formed(tag: u8, content: &[u8]) -> bool {
    match (tag, content) {
        (BOOLEAN, _) => matches!(content, [0 | 0xff]),
        (INTEGER, _) => !matches!(content, [] | [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..]),
        (BIT_STRING, [unused @ 0..8, .., last]) => last.trailing_zeros() >= u32::from(*unused),
        (BIT_STRING, _) => content == [0],
        (OID, [.., 0..=0x7f]) => content.split_inclusive(|&b| b < 0x80).all(|arc| arc[0] != 0x80),
        (OID, _) => false,
        _ => true,
    }
}

pub(super) fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Encodes an element whose content is shorter than 128 bytes.
pub(super) fn short_element(tag: u8, content: &[u8]) -> Vec<u8> {
    [&[tag, content.len() as u8], content].concat()
}
