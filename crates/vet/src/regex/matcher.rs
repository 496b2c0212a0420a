//! Runs a pattern as Envoy 1.39 and later do: on bytes, each a character of Latin-1.
//!
//! The pattern is spelt out in the part of the syntax that Rust reads as RE2 does.

use std::fmt::Write;
use std::mem;

use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_syntax::hir::ClassUnicode;

use super::class::Classes;
use super::cursor::Cursor;

/// No path or header has a line break, so the flags `m` and `s` change nothing.
const TOKENS: [(&str, &str); 9] = [
    ("|", "|"),
    ("^", r"\A"),
    (r"\A", r"\A"),
    ("$", r"\z"),
    (r"\z", r"\z"),
    (r"\b", r"(?-u:\b)"),
    (r"\B", r"(?-u:\B)"),
    (".", "(?s:.)"),
    (r"\C", "(?s:.)"),
];

/// A pattern that [`regex`](super::regex) accepts, ready to run in linear time.
pub struct Regex(String);

impl Regex {
    /// `None` if RE2 would refuse the pattern.
    pub fn new(pattern: &str) -> Option<Self> {
        super::regex(pattern).ok()?;
        translate(&latin1(pattern)).map(Self)
    }

    /// Whether it matches all of `text`. `None` if it nests more than about a hundred groups.
    pub fn matches(&self, text: &str) -> Option<bool> {
        let engine = PikeVM::new(&format!(r"\A(?:{})\z", self.0)).ok()?;
        Some(engine.is_match(&mut engine.create_cache(), &latin1(text)))
    }

    /// What is left of `text` after a greedy match at its start, if there is one.
    pub fn strip<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (engine, wide) = (PikeVM::new(&format!(r"\A(?:{})", self.0)).ok()?, latin1(text));
        let end = engine.find(&mut engine.create_cache(), &wide)?.end();
        text.get(wide.get(..end)?.chars().count()..)
    }
}

fn latin1(text: &str) -> String {
    text.bytes().map(char::from).collect()
}

fn translate(pattern: &str) -> Option<String> {
    let (mut cursor, mut classes) = (Cursor { rest: pattern }, Classes::default());
    let (mut out, mut fold, mut outer_folds) = (String::new(), false, Vec::new());
    while !cursor.rest.is_empty() {
        if let Some((min, max)) = cursor.repetition() {
            write!(out, "{{{min},{}}}", max.map(|max| max.to_string()).unwrap_or_default()).ok()?;
        } else if let Some((_, token)) = TOKENS.iter().find(|(token, _)| cursor.eat(token)) {
            out.push_str(token);
        } else if cursor.eat("(") {
            let outer = fold;
            if opens_group(&mut cursor, &mut fold)? {
                outer_folds.push(outer);
                out.push_str("(?:");
            }
        } else if cursor.eat(")") {
            fold = outer_folds.pop()?;
            out.push(')');
        } else if cursor.eat(r"\Q") {
            let quoted = cursor.until(r"\E");
            for c in quoted.unwrap_or_else(|| mem::take(&mut cursor.rest)).chars() {
                out.push_str(&spell(&classes.cases(c, fold).ok()?));
            }
        } else {
            out.push_str(&spell(&classes.members(&mut cursor, fold).ok()?));
        }
    }
    Some(out)
}

/// Reads what follows `(`. It opens no group if it only sets flags.
fn opens_group(cursor: &mut Cursor, fold: &mut bool) -> Option<bool> {
    if cursor.eat("?P<") || cursor.eat("?<") {
        cursor.until(">")?;
    } else if cursor.eat("?") {
        let mut is_on = true;
        loop {
            match cursor.next()? {
                'i' => *fold = is_on,
                '-' => is_on = false,
                end @ (':' | ')') => return Some(end == ':'),
                _ => {}
            }
        }
    }
    Some(true)
}

fn spell(class: &ClassUnicode) -> String {
    let ranges = class.iter().map(|it| (u32::from(it.start()), u32::from(it.end()).min(0xff)));
    let ranges: String = (ranges.filter(|(low, high)| low <= high))
        .map(|(low, high)| format!(r"\x{{{low:x}}}-\x{{{high:x}}}"))
        .collect();
    if ranges.is_empty() { "[a&&b]".into() } else { format!("[{ranges}]") }
}
