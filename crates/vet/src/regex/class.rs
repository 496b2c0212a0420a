//! Items that match one character: literals, `.`, named classes and classes in brackets.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use regex_syntax::utf8::{Utf8Range, Utf8Sequences};

use super::{RegexError, cursor::Cursor, unicode};

/// How many ranges one pattern may make us handle. A `\pL` has about 700.
const MAX_WORK: usize = 1_000_000;
/// What RE2 spends on `.`: the ASCII ranges and a loose form of the other encodings.
const DOT_INSTRUCTIONS: u64 = 14;

/// Reads classes and bounds their size.
#[derive(Default)]
pub(super) struct Classes {
    work: usize,
    /// Set once no `:]` is left, so that a run of `[:` does not search again and again.
    no_posix_end: bool,
}

impl Classes {
    /// Consumes an item that matches one character, and returns its size in instructions.
    pub fn one_character(&mut self, cursor: &mut Cursor, fold: bool) -> Result<u64, RegexError> {
        if cursor.eat(".") {
            Ok(DOT_INSTRUCTIONS)
        } else if cursor.eat("[") {
            let class = self.bracketed(cursor, fold)?;
            Ok(instructions(&class))
        } else if let Some(class) = self.named(cursor, fold)? {
            Ok(instructions(&class))
        } else {
            self.literal(cursor.character()?, fold)
        }
    }

    /// Consumes an item that matches one character, other than `.`, and returns those it matches.
    pub fn members(&mut self, cursor: &mut Cursor, fold: bool) -> Result<ClassUnicode, RegexError> {
        if cursor.eat("[") {
            self.bracketed(cursor, fold)
        } else if let Some(class) = self.named(cursor, fold)? {
            Ok(class)
        } else {
            self.cases(cursor.character()?, fold)
        }
    }

    /// What one literal character matches.
    pub fn cases(&mut self, c: char, fold: bool) -> Result<ClassUnicode, RegexError> {
        self.finish(ClassUnicode::new([ClassUnicodeRange::new(c, c)]), fold, false)
    }

    /// The size of one literal character.
    pub fn literal(&mut self, c: char, fold: bool) -> Result<u64, RegexError> {
        if !fold {
            return Ok(c.len_utf8() as u64);
        }
        Ok(instructions(&self.cases(c, true)?))
    }

    fn bracketed(&mut self, cursor: &mut Cursor, fold: bool) -> Result<ClassUnicode, RegexError> {
        let negated = cursor.eat("^");
        let mut ranges = Vec::new();
        let mut first = true;
        while std::mem::take(&mut first) || !cursor.eat("]") {
            if cursor.rest.is_empty() {
                return Err(RegexError::Unmatched('['));
            } else if let Some(class) = self.posix(cursor, fold)? {
                ranges.extend(class.iter());
            } else if let Some(class) = self.named(cursor, fold)? {
                ranges.extend(class.iter());
            } else {
                let start = *cursor;
                let low = cursor.character()?;
                let is_range = cursor.rest.len() > 1 && !cursor.rest.starts_with("-]");
                let high = if is_range && cursor.eat("-") { cursor.character()? } else { low };
                if high < low {
                    return Err(RegexError::Range(cursor.since(start)));
                }
                ranges.push(ClassUnicodeRange::new(low, high));
            }
        }
        self.finish(ClassUnicode::new(ranges), fold, negated)
    }

    /// Consumes `[:name:]`. RE2 takes all up to the next `:]` for the name, however far that is.
    fn posix(&mut self, at: &mut Cursor, fold: bool) -> Result<Option<ClassUnicode>, RegexError> {
        let mut ahead = *at;
        if self.no_posix_end || !ahead.eat("[:") {
            return Ok(None);
        }
        let Some(name) = ahead.until(":]") else {
            self.no_posix_end = true;
            return Ok(None);
        };
        let class = unicode::posix(name.strip_prefix('^').unwrap_or(name))
            .ok_or_else(|| RegexError::ClassName(ahead.since(*at)))?;
        *at = ahead;
        self.finish(class, fold, name.starts_with('^')).map(Some)
    }

    /// Consumes `\d`, `\s`, `\w`, `\pN`, `\p{Name}` or one of their negations.
    fn named(&mut self, at: &mut Cursor, fold: bool) -> Result<Option<ClassUnicode>, RegexError> {
        let mut ahead = *at;
        let (Some('\\'), Some(letter)) = (ahead.next(), ahead.next()) else { return Ok(None) };
        let mut negated = letter.is_ascii_uppercase();
        let class = match letter.to_ascii_lowercase() {
            'd' => unicode::posix("digit"),
            'w' => unicode::posix("word"),
            's' => Some(unicode::ascii(&["\t\n", "\x0c\r", "  "])),
            'p' if ahead.eat("{") => ahead.until("}").and_then(|name| {
                negated ^= name.starts_with('^');
                unicode::property(name.strip_prefix('^').unwrap_or(name))
            }),
            'p' => ahead.next().and_then(|name| unicode::property(name.encode_utf8(&mut [0; 4]))),
            _ => return Ok(None),
        };
        let class = class.ok_or_else(|| RegexError::ClassName(ahead.since(*at)))?;
        *at = ahead;
        self.finish(class, fold, negated).map(Some)
    }

    fn finish(
        &mut self,
        mut class: ClassUnicode,
        fold: bool,
        negate: bool,
    ) -> Result<ClassUnicode, RegexError> {
        self.work += class.ranges().len();
        if fold {
            let mut ranges = class.ranges().to_vec();
            for range in class.iter() {
                let pairs = unicode::other_cases(range);
                self.work += pairs.len();
                let outside =
                    pairs.iter().filter(|p| !(range.start()..=range.end()).contains(&p.1));
                ranges.extend(outside.map(|&(_, other)| ClassUnicodeRange::new(other, other)));
            }
            class = ClassUnicode::new(ranges);
        }
        if negate {
            class.negate();
        }
        if self.work > MAX_WORK { Err(RegexError::TooLarge) } else { Ok(class) }
    }
}

/// RE2 compiles a class to a trie of byte ranges, with a branch for each UTF-8 sequence after
/// the first. It also shares suffixes, which this bound leaves out.
fn instructions(class: &ClassUnicode) -> u64 {
    let mut previous: Vec<Utf8Range> = Vec::new();
    let mut count = 0;
    for sequence in class.iter().flat_map(|r| Utf8Sequences::new(r.start(), r.end())) {
        let bytes = sequence.as_slice();
        let shared = bytes.iter().zip(&previous).take_while(|(a, b)| a == b).count();
        count += bytes.len() - shared + usize::from(!previous.is_empty());
        bytes.clone_into(&mut previous);
    }
    count.max(1) as u64
}
