//! A position in a pattern, and the tokens that read the same wherever they stand.

use super::RegexError;

const EXCERPT_CHARS: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Consumes up to and including `end`, and returns what came before it.
    pub fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(end)?;
        self.rest = after;
        Some(before)
    }

    /// What was consumed since `start`, short enough for a message.
    pub fn since(&self, start: Self) -> String {
        start.rest[..start.rest.len() - self.rest.len()].chars().take(EXCERPT_CHARS).collect()
    }

    fn digits(&mut self, radix: u32, most: usize) -> &'a str {
        let count = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        digits
    }

    /// Consumes `*`, `+`, `?` or counts in braces, and returns the minimum and the maximum.
    /// Braces that hold anything else are literal text.
    pub fn repetition(&mut self) -> Option<(u64, Option<u64>)> {
        let mut ahead = *self;
        let counts = match ahead.next()? {
            '*' => (0, None),
            '+' => (1, None),
            '?' => (0, Some(1)),
            '{' => {
                let min = ahead.count()?;
                let max = match ahead.eat(",") {
                    false => Some(min),
                    true if ahead.rest.starts_with('}') => None,
                    true => Some(ahead.count()?),
                };
                ahead.eat("}").then_some((min, max))?
            }
            _ => return None,
        };
        ahead.eat("?");
        *self = ahead;
        Some(counts)
    }

    /// To RE2, a number with a leading zero or more than nine digits is not a count.
    fn count(&mut self) -> Option<u64> {
        let digits = self.digits(10, 9);
        if digits.len() > 1 && digits.starts_with('0') { None } else { digits.parse().ok() }
    }

    /// Consumes one character, plain or escaped.
    pub fn character(&mut self) -> Result<char, RegexError> {
        let start = *self;
        let code = if self.eat(r"\") { self.escaped() } else { self.next().map(u32::from) };
        match (code.and_then(char::from_u32), start.rest.as_bytes()) {
            (Some('\u{100}'..), [b'\\', ..]) => Err(RegexError::WideEscape(self.since(start))),
            (Some(c), _) => Ok(c),
            (None, [_, b'1'..=b'9' | b'k' | b'g', ..]) => {
                Err(RegexError::Backreference(self.since(start)))
            }
            (None, _) => Err(RegexError::Escape(self.since(start))),
        }
    }

    fn escaped(&mut self) -> Option<u32> {
        let octal = self.digits(8, 3);
        if !octal.is_empty() {
            return u32::from_str_radix(octal, 8).ok().filter(|&code| code == 0 || octal.len() > 1);
        }
        match self.next()? {
            'x' => {
                let braced = self.eat("{");
                let digits = self.digits(16, if braced { usize::MAX } else { 2 });
                let complete = if braced { self.eat("}") } else { digits.len() == 2 };
                u32::from_str_radix(digits, 16).ok().filter(|_| complete)
            }
            'a' => Some(0x07),
            't' => Some(0x09),
            'n' => Some(0x0a),
            'v' => Some(0x0b),
            'f' => Some(0x0c),
            'r' => Some(0x0d),
            c => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c.into()),
        }
    }
}
