//! Cuts a manifest into documents without parsing them, so that unchanged ones can be skipped.

use std::borrow::Cow;
use std::iter;
use std::ops::Range;

use serde::de::IgnoredAny;

use super::object::Reader;
use super::{ParseError, Parsed, Reason, compose, json};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text that `bytes` encode.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, ParseError> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => Cow::Owned(utf16(bytes, u16::from_le_bytes)?),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => Cow::Owned(utf16(bytes, u16::from_be_bytes)?),
        _ => Cow::Borrowed(
            str::from_utf8(bytes).map_err(|error| bad_text(&bytes[..error.valid_up_to()]))?,
        ),
    };
    // A crash can leave a file padded with zeros in place of its last objects.
    match text.find('\0') {
        Some(offset) => Err(bad_text(&text.as_bytes()[..offset])),
        // YAML takes a lone CR for a line's end, and all else here looks for LF.
        None if !text.contains('\n') && text.contains('\r') => Ok(text.replace('\r', "\n").into()),
        None => Ok(text),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, ParseError> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| bad_text(text.as_bytes()))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(bad_text(text.as_bytes())) }
}

fn bad_text(before: &[u8]) -> ParseError {
    Reason::Encoding.at(1 + line_breaks(before))
}

fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// A stretch of a manifest that means the same wherever it stands.
pub struct Document<'a> {
    pub(super) text: &'a str,
    pub(super) lines_before: usize,
    pub(super) bytes_before: usize,
}

impl Document<'_> {
    /// Its bytes in the manifest.
    pub fn range(&self) -> Range<usize> {
        self.bytes_before..self.bytes_before + self.text.len()
    }

    pub fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.text.as_bytes())
    }

    /// What it holds. Only its warnings are sure to have their lines.
    pub fn read(&self) -> Result<Parsed, ParseError> {
        json::read(self.text).map(Ok).unwrap_or_else(|| {
            let mut parsed = Parsed::default();
            self.parse(&mut parsed).map(|()| parsed)
        })
    }

    /// Adds what it holds to `parsed`.
    pub fn parse(&self, parsed: &mut Parsed) -> Result<(), ParseError> {
        compose::read(self, &mut Reader::new(parsed)).map_err(|error| {
            if matches!(error.reason, Reason::TooDeep | Reason::TooManyAliases) {
                return error;
            }
            let index = error.line.saturating_sub(self.lines_before + 1);
            let cause = self.text.lines().nth(index).and_then(likely_cause);
            cause.map_or(error.clone(), |cause| Reason::Syntax(cause.into()).at(error.line))
        })
    }
}

/// Names what was pasted into a broken `line`, where the parser's own complaint would mislead.
fn likely_cause(line: &str) -> Option<&'static str> {
    let start = line.trim_start();
    if line.contains('\u{a0}') {
        Some("the line has a no-break space (U+00A0); replace it with an ordinary one")
    } else if start.starts_with("//") || start.starts_with("/*") {
        Some("JSON has no comments, and YAML's start with `#`")
    } else if start.starts_with("```") {
        Some("this is a Markdown fence; remove it")
    } else if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| line.starts_with(mark)) {
        Some("this is the mark of a merge conflict; resolve it")
    } else if start.starts_with("{{") || start.contains(": {{") {
        Some("this is a template, yet to be filled in; render it first, as with `helm template`")
    } else if line[..line.len() - start.len()].contains('\t') && !start.starts_with('"') {
        Some("the line is indented with a tab; YAML takes only spaces")
    } else {
        None
    }
}

/// The documents of `text`, in order.
pub fn documents(text: &str) -> impl Iterator<Item = Document<'_>> {
    let mut rest = text;
    let mut lines_before = 0;
    iter::from_fn(move || {
        // Files that were joined end to end each bring their mark.
        rest = rest.trim_start_matches(BYTE_ORDER_MARK);
        if rest.is_empty() {
            return None;
        }
        let bytes_before = text.len() - rest.len();
        let text;
        (text, rest) = rest.split_at(json_length(rest).unwrap_or_else(|| yaml_length(rest)));
        let document = Document { text, lines_before, bytes_before };
        lines_before += line_breaks(text.as_bytes());
        Some(document)
    })
}

/// The bytes of each document of `text`, in order.
pub fn document_ranges(text: &str) -> Vec<Range<usize>> {
    documents(text).map(|document| document.range()).collect()
}

/// The length of the JSON object that starts `text`, if it does. YAML would want `---` after it.
fn json_length(text: &str) -> Option<usize> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let after = text[values.byte_offset()..].trim_start_matches([' ', '\t', '\r', '\n']);
    let another = after.trim_start_matches(BYTE_ORDER_MARK).starts_with('{');
    another.then_some(text.len() - after.len())
}

/// The distance to the next line that starts with `---`, which in YAML always starts a document.
fn yaml_length(text: &str) -> usize {
    let mut length = 0;
    let mut in_directives = false;
    for line in text.split_inclusive('\n') {
        let marker = line.trim_start_matches(BYTE_ORDER_MARK).strip_prefix("---");
        if marker.is_some_and(|after| after.chars().next().is_none_or(|c| " \t\r\n".contains(c))) {
            // Directives such as `%YAML 1.1` belong to the document after them.
            if length > 0 && !in_directives {
                break;
            }
            in_directives = false;
        }
        in_directives |= line.starts_with('%');
        length += line.len();
    }
    length
}
