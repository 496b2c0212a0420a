//! Regular expressions as RE2 reads them.
//!
//! Rust's parser reads another dialect, in both directions, so this module has its own. It builds
//! no tree: one pass checks the syntax and adds up a bound on the size of the compiled program.
//!
//! Envoy 1.38 runs RE2 on UTF-8 and later versions on Latin-1, so a pattern must pass both ways.

mod class;
mod cost;
mod cursor;
mod matcher;
mod parser;
mod unicode;

use std::fmt::Write;

pub use self::matcher::Regex;

/// Keeps RE2's syntax tree under the million nodes that it is willing to visit.
const MAX_BYTES: usize = 256 * 1024;
const MAX_REPEAT: u64 = 1000;

/// Why RE2 would refuse a pattern. A variant's text is the start of the offending part.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegexError {
    /// The pattern is empty.
    #[error("a regular expression cannot be empty")]
    Empty,
    /// A lookahead or a lookbehind.
    #[error("RE2 has no lookahead or lookbehind: remove `{0}`")]
    Lookaround(String),
    /// A reference to an earlier group.
    #[error("RE2 has no backreferences: remove `{0}`")]
    Backreference(String),
    /// An unknown flag or kind of group.
    #[error("RE2 does not know `{0}`: it has (?:...), (?P<name>...) and the flags i, m, s and U")]
    Group(String),
    /// A malformed group name.
    #[error("bad group name in `{0}`: use ASCII letters, digits and underscores, then `>`")]
    GroupName(String),
    /// An unknown or malformed escape.
    #[error(r"RE2 does not know the escape `{0}`: write a byte as \x{{e9}}, a backslash as \\")]
    Escape(String),
    /// An escape for a character that Latin-1 lacks.
    #[error(r"Envoy 1.39 and later refuse `{0}`, which is above \xff: write the character itself")]
    WideEscape(String),
    /// The pattern is valid as UTF-8, but not as single bytes.
    #[error("Envoy 1.39 and later read a pattern as bytes: use only ASCII in a character class")]
    Bytewise,
    /// A bracket or a parenthesis without its partner.
    #[error(r"unmatched `{0}`: add its partner, or write \{0} for the character itself")]
    Unmatched(char),
    /// A range that ends before it starts.
    #[error("the range `{0}` runs backwards: swap its ends, or escape the hyphen")]
    Range(String),
    /// An unknown named class.
    #[error(r"RE2 does not know the class `{0}`: it has names like \pL, \p{{Greek}} and [:alpha:]")]
    ClassName(String),
    /// A repetition of nothing.
    #[error("`{0}` has nothing to repeat: put something such as `.` before it, or escape it")]
    NothingToRepeat(String),
    /// A repetition right after another, as in a possessive `a++`.
    #[error("`{0}` follows another repetition: remove it, or put the first in parentheses")]
    DoubleRepeat(String),
    /// Counts out of order or too high.
    #[error(
        "bad count `{0}`: put the minimum first and stay within {MAX_REPEAT} (nested counts multiply)"
    )]
    RepeatCount(String),
    /// The compiled program might not fit.
    #[error("the regular expression is too large: shorten it, or use fewer and lower repetitions")]
    TooLarge,
}

/// Checks that Envoy can compile `pattern`, in time proportional to its length.
pub fn regex(pattern: &str) -> Result<(), RegexError> {
    if pattern.is_empty() {
        return Err(RegexError::Empty);
    }
    if pattern.len() > MAX_BYTES || !parser::parse(pattern)?.fits() {
        return Err(RegexError::TooLarge);
    }
    if !pattern.is_ascii() {
        let latin1: String = pattern.bytes().map(char::from).collect();
        if !parser::parse(&latin1).map_err(|_| RegexError::Bytewise)?.fits() {
            return Err(RegexError::TooLarge);
        }
    }
    Ok(())
}

/// About how many instructions Envoy compiles for a `pattern` that [`regex`] accepts.
pub fn regex_size(pattern: &str) -> u64 {
    parser::parse(pattern).map_or(0, |cost| cost.instructions)
}

/// Returns a pattern that matches exactly `literal`, for use outside a character class.
pub fn escape(literal: &str) -> String {
    let mut pattern = String::with_capacity(literal.len());
    for c in literal.chars() {
        if c.is_ascii_control() {
            // Writing to a string cannot fail.
            let _ = write!(pattern, r"\x{:02x}", u32::from(c));
            continue;
        }
        if r"\.+*?()|[]{}^$".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}
