//! Just enough protobuf to walk a message without copying it, and to write byte fields.

use super::WireError;

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const BYTES: u64 = 2;
const FIXED_32: u64 = 5;

fn varint(input: &mut &[u8]) -> Result<u64, WireError> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first().ok_or(WireError::Malformed)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(WireError::Malformed)
}

/// Reads up to a field's payload: its number if it holds bytes, and the payload's length.
pub fn field_head(input: &mut &[u8]) -> Result<(Option<u64>, usize), WireError> {
    let tag = varint(input)?;
    match tag & 7 {
        VARINT => varint(input).map(|_| (None, 0)),
        FIXED_64 => Ok((None, 8)),
        FIXED_32 => Ok((None, 4)),
        BYTES => {
            let length = usize::try_from(varint(input)?).map_err(|_| WireError::Malformed)?;
            Ok((Some(tag >> 3), length))
        }
        _ => Err(WireError::Malformed),
    }
}

/// The next field that holds bytes: a string or a message.
pub fn next_field<'a>(input: &mut &'a [u8]) -> Result<Option<(u64, &'a [u8])>, WireError> {
    while !input.is_empty() {
        let (number, length) = field_head(input)?;
        let payload = input.split_off(..length).ok_or(WireError::Malformed)?;
        if let Some(number) = number {
            return Ok(Some((number, payload)));
        }
    }
    Ok(None)
}

/// The first field `wanted` of `message`; empty if absent.
pub fn field(mut message: &[u8], wanted: u64) -> Result<&[u8], WireError> {
    while let Some((number, payload)) = next_field(&mut message)? {
        if number == wanted {
            return Ok(payload);
        }
    }
    Ok(&[])
}

/// The first integer field `wanted` of `message`; zero if absent.
pub fn integer(mut message: &[u8], wanted: u64) -> Result<u64, WireError> {
    while !message.is_empty() {
        let mut payload = message;
        if varint(&mut payload)? == wanted << 3 | VARINT {
            return varint(&mut payload);
        }
        let (_, length) = field_head(&mut message)?;
        message = message.get(length..).ok_or(WireError::Malformed)?;
    }
    Ok(0)
}

/// The encoded size of a field numbered below 16.
pub fn field_len(payload: usize) -> usize {
    1 + (payload | 1).ilog2() as usize / 7 + 1 + payload
}

pub fn put_head(out: &mut Vec<u8>, number: u8, mut length: usize) {
    out.push(number << 3 | BYTES as u8);
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

pub fn put_field(out: &mut Vec<u8>, number: u8, payload: &[u8]) {
    put_head(out, number, payload.len());
    out.extend_from_slice(payload);
}
