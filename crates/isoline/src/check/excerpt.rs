//! The text to show for a place in a file. None of it is ever a Secret's data.
//!
//! An object's excerpt is cut from its own bytes, and only from lines on which its fields start. A
//! Secret's is made up of the field's name. Of a broken document, a line is shown only if nothing
//! there hints at a Secret.

use std::ops::Range;

use isoline_base::Kind;
use isoline_files::{Field, Outline};

/// The most bytes that are shown on either side of a field's start.
const REACH: usize = 100;
/// How many lines come before the one that is meant.
const CONTEXT: usize = 2;
const HIDDEN: &str = "<hidden>";
/// The fields of a Secret that say nothing secret.
const PUBLIC: [&str; 5] = ["apiVersion", "kind", "type", "metadata.name", "metadata.namespace"];
const BREAKS: [char; 2] = ['\n', '\r'];

#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    /// The lines just before it.
    pub before: Vec<String>,
    pub text: String,
    /// The bytes of `text` to underline.
    pub mark: Range<usize>,
}

impl Excerpt {
    fn whole(text: String) -> Self {
        let start = text.len() - text.trim_start().len();
        Self { before: Vec::new(), mark: start..text.len(), text }
    }
}

/// For the field at `index` of an object of `kind`, which is written in `text`.
pub fn of_field(text: &str, kind: Kind, outline: &Outline, index: usize) -> Excerpt {
    let field = &outline.fields[index];
    let own = (kind != Kind::Secret).then(|| line_of(text, outline, field)).flatten();
    let Some((line, start)) = own else { return made_up(kind, field) };
    let rest = &line[start..];
    let key_end = rest.find([':', ',', ']', '}']).filter(|end| *end > 0).unwrap_or(rest.len());
    let value = field.value.as_deref().filter(|it| !it.is_empty());
    let from = if field.path.ends_with(']') { 0 } else { key_end };
    let value_end = value.and_then(|it| Some(from + rest[from..].find(it)? + it.len()));
    let end = match value_end {
        Some(end) => end + usize::from(rest[end..].starts_with(['"', '\''])),
        None if field.path.ends_with(']') => rest.len(),
        None => key_end,
    };
    let earlier = (1..=CONTEXT).map_while(|back| {
        let on_line = outline.fields.iter().filter(|it| it.line + back == field.line);
        Some(line_of(text, outline, on_line.min_by_key(|it| it.offset)?)?.0)
    });
    let mut before: Vec<_> = earlier.collect();
    before.reverse();
    Excerpt { before, mark: start..start + end, text: line }
}

/// The object's part of the line of `field`, and where the field starts in that.
fn line_of(text: &str, outline: &Outline, field: &Field) -> Option<(String, usize)> {
    let (own, at) = (&outline.bytes, field.offset);
    if !own.contains(&at) {
        return None;
    }
    let near = text.ceil_char_boundary(at.saturating_sub(REACH));
    let line_start = text.get(near..at)?.rfind(BREAKS).map(|end| near + end + 1);
    let mut start = line_start.unwrap_or(near);
    let mut is_cut = line_start.is_none() && near > 0;
    if start < own.start && text.get(start..own.start)?.contains(|it| !" -\u{feff}".contains(it)) {
        (start, is_cut) = (own.start, true);
    }
    let rest = text.get(at..text.floor_char_boundary(own.end.min(at + REACH)))?;
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    let left = [ellipsis(is_cut), text.get(start..at)?.trim_start_matches('\u{feff}')].concat();
    let right = rest.split(BREAKS).next()?;
    let goes_on = text[at + right.len()..].starts_with(|it| !BREAKS.contains(&it));
    Some(([&left, right.trim_end(), ellipsis(goes_on)].concat(), left.len()))
}

fn made_up(kind: Kind, field: &Field) -> Excerpt {
    let is_public = kind != Kind::Secret || PUBLIC.contains(&field.path.as_str());
    let value = if is_public { field.value.as_deref().unwrap_or("…") } else { HIDDEN };
    let key = field.path.split_once('.').map_or(&*field.path, |(_, rest)| rest);
    Excerpt::whole(if key.is_empty() { format!("kind: {kind}") } else { format!("{key}: {value}") })
}

/// For the `line` of a `document` that could not be read as objects.
pub fn of_broken_line(document: &str, line: &str) -> Excerpt {
    let line = line.trim_start_matches('\u{feff}').trim_end();
    if may_hold_secret(document) {
        return Excerpt::whole("<hidden: the document may hold a Secret>".into());
    }
    let end = line.floor_char_boundary(2 * REACH);
    Excerpt::whole([&line[..end], if end < line.len() { "…" } else { "" }].concat())
}

/// Errs towards true: a fragment with no `kind` may be the rest of anything.
fn may_hold_secret(document: &str) -> bool {
    const HINTS: [&str; 4] = ["secret", "data", "stringData", "private"];
    let mut has_kind = false;
    for word in document.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        if HINTS.iter().any(|hint| word.eq_ignore_ascii_case(hint)) {
            return true;
        }
        has_kind |= word == "apiVersion";
    }
    !has_kind
}

/// The template that Helm made `document` from.
pub fn template(document: &str) -> Option<&str> {
    let head = &document[..document.floor_char_boundary(4 * REACH)];
    head.split(BREAKS).find_map(|line| line.strip_prefix("# Source: ")).map(str::trim)
}
