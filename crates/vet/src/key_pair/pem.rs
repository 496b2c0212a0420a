//! PEM, read so that a damaged block is an error and is never skipped.

use base64::{Engine, prelude::BASE64_STANDARD};

const BEGIN: &[u8] = b"-----BEGIN";
const END: &[u8] = b"-----END";
const DASHES: &[u8] = b"-----";

/// What is wrong with a PEM block. Blocks count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PemError {
    /// A boundary is missing, or the two name different types.
    #[error("block {0} needs matching BEGIN and END lines")]
    Boundary(usize),
    /// The body is not base64.
    #[error("block {0} is not base64")]
    Base64(usize),
    /// The block has OpenSSL's encryption headers.
    #[error("block {0} is encrypted")]
    Encrypted(usize),
}

pub(super) struct Block<'a> {
    pub label: &'a [u8],
    pub der: Vec<u8>,
}

/// Ignores text between blocks, and white space and line lengths within them.
pub(super) fn decode(mut text: &[u8]) -> Result<Vec<Block<'_>>, PemError> {
    let mut blocks = Vec::new();
    loop {
        let position = blocks.len() + 1;
        let boundary = PemError::Boundary(position);
        let begin = split(text, BEGIN);
        if split(begin.map_or(text, |(before, _)| before), END).is_some() {
            return Err(boundary);
        }
        let Some((_, rest)) = begin else { return Ok(blocks) };
        let (label, rest) = split(rest, DASHES).ok_or(boundary)?;
        let (body, rest) = split(rest, END).ok_or(boundary)?;
        text = rest.strip_prefix(label).and_then(|r| r.strip_prefix(DASHES)).ok_or(boundary)?;
        if body.trim_ascii_start().starts_with(b"Proc-Type:") {
            return Err(PemError::Encrypted(position));
        }
        let mut body = body.to_vec();
        body.retain(|byte| !byte.is_ascii_whitespace());
        let der = BASE64_STANDARD.decode(body).map_err(|_| PemError::Base64(position))?;
        blocks.push(Block { label: label.trim_ascii(), der });
    }
}

pub(super) fn encode(label: &str, der: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(format!("-----BEGIN {label}-----\n").as_bytes());
    for line in BASE64_STANDARD.encode(der).as_bytes().chunks(64) {
        out.extend_from_slice(line);
        out.push(b'\n');
    }
    out.extend_from_slice(format!("-----END {label}-----\n").as_bytes());
}

fn split<'a>(text: &'a [u8], marker: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = text.windows(marker.len()).position(|w| w[0] == b'-' && w == marker)?;
    Some((&text[..at], &text[at + marker.len()..]))
}
