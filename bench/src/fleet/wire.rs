//! Reads and writes the few protobuf fields that the fleet needs, in place.
//!
//! Decoding whole messages would take more CPU than the server under test does.

use anyhow::{Context, Result};
use prost::encoding::{self, DecodeContext, WireType};

/// Calls `visit` with the tag and content of each string, bytes or message field.
pub fn each<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u32, &'a [u8]) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        let (tag, wire_type) = encoding::decode_key(&mut message)?;
        if wire_type == WireType::LengthDelimited {
            let length = encoding::decode_varint(&mut message)?.try_into()?;
            visit(tag, message.split_off(..length).context("a field is cut short")?)?;
        } else {
            encoding::skip_field(wire_type, tag, &mut message, DecodeContext::default())?;
        }
    }
    Ok(())
}

/// The contents of the fields with these tags. A missing one is empty.
pub fn pick<const N: usize>(message: &[u8], tags: [u32; N]) -> Result<[&[u8]; N]> {
    let mut found = [&[][..]; N];
    each(message, |tag, content| {
        if let Some(position) = tags.iter().position(|&wanted| wanted == tag) {
            found[position] = content;
        }
        Ok(())
    })?;
    Ok(found)
}

/// Every field at the end of a path of tags.
pub fn all<'a>(message: &'a [u8], path: &[u32]) -> Result<Vec<&'a [u8]>> {
    let Some((&first, rest)) = path.split_first() else { return Ok(vec![message]) };
    let mut found = Vec::new();
    each(message, |tag, content| {
        if tag == first {
            found.extend(all(content, rest)?);
        }
        Ok(())
    })?;
    Ok(found)
}

/// Appends a string, bytes or message field, unless it is empty.
pub fn put(message: &mut Vec<u8>, tag: u32, content: impl AsRef<[u8]>) {
    let content = content.as_ref();
    if !content.is_empty() {
        encoding::encode_key(tag, WireType::LengthDelimited, message);
        encoding::encode_varint(content.len() as u64, message);
        message.extend_from_slice(content);
    }
}
