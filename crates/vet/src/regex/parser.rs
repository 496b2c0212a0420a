//! Groups, alternatives and repetitions. The stack is explicit, since RE2 allows any depth.

use std::mem;

use super::{MAX_REPEAT, RegexError, class::Classes, cost::Cost, cursor::Cursor};

/// An open group, or the whole pattern.
#[derive(Default)]
struct Group {
    /// The alternatives before the current one.
    alternatives: Option<Cost>,
    /// The current alternative, without its last item.
    sequence: Cost,
    /// The item that a repetition would apply to.
    last: Option<Cost>,
    captures: bool,
    ignore_case: bool,
}

impl Group {
    fn push(&mut self, item: Cost) {
        self.sequence = self.sequence.then(self.last.replace(item).unwrap_or_default());
    }

    /// Returns the cost of all alternatives so far.
    fn end_alternative(&mut self) -> Cost {
        let ended = mem::take(&mut self.sequence).then(self.last.take().unwrap_or(Cost::EMPTY));
        *self.alternatives.insert(self.alternatives.map_or(ended, |earlier| earlier.or(ended)))
    }
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    group: Group,
    outer: Vec<Group>,
    classes: Classes,
}

/// Checks the syntax, and adds up the cost.
pub(super) fn parse(pattern: &str) -> Result<Cost, RegexError> {
    let mut parser = Parser {
        cursor: Cursor { rest: pattern },
        group: Group::default(),
        outer: Vec::new(),
        classes: Classes::default(),
    };
    let mut after_repetition = false;
    while !parser.cursor.rest.is_empty() {
        let start = parser.cursor;
        let repetition = parser.cursor.repetition();
        match repetition {
            Some(_) if after_repetition => {
                return Err(RegexError::DoubleRepeat(parser.cursor.since(start)));
            }
            Some((min, max)) => parser.repeat(min, max, start)?,
            None => parser.item()?,
        }
        after_repetition = repetition.is_some();
    }
    if !parser.outer.is_empty() {
        return Err(RegexError::Unmatched('('));
    }
    Ok(parser.group.end_alternative())
}

impl Parser<'_> {
    fn item(&mut self) -> Result<(), RegexError> {
        let start = self.cursor;
        if self.cursor.eat("(") {
            self.open(start)?;
        } else if self.cursor.eat(")") {
            let inner = self.group.end_alternative();
            let inner = if self.group.captures { inner.captured() } else { inner };
            self.group = self.outer.pop().ok_or(RegexError::Unmatched(')'))?;
            self.group.push(inner);
        } else if self.cursor.eat("|") {
            self.group.end_alternative();
        } else if self.cursor.eat(r"\Q") {
            let quoted = self.cursor.until(r"\E");
            for c in quoted.unwrap_or_else(|| mem::take(&mut self.cursor.rest)).chars() {
                let size = self.classes.literal(c, self.group.ignore_case)?;
                self.group.push(Cost::atom(size));
            }
        } else if ["^", "$", r"\A", r"\z", r"\b", r"\B", r"\C"].iter().any(|t| self.cursor.eat(t)) {
            self.group.push(Cost::atom(1));
        } else {
            let size = self.classes.one_character(&mut self.cursor, self.group.ignore_case)?;
            self.group.push(Cost::atom(size));
        }
        Ok(())
    }

    fn repeat(&mut self, min: u64, max: Option<u64>, start: Cursor) -> Result<(), RegexError> {
        let Some(item) = self.group.last else {
            return Err(RegexError::NothingToRepeat(self.cursor.since(start)));
        };
        let in_order = max.is_none_or(|max| min <= max);
        let repeated = in_order.then(|| item.repeated(min, max));
        self.group.last = repeated.filter(|cost| cost.repeats <= MAX_REPEAT);
        self.group.last.map(drop).ok_or_else(|| RegexError::RepeatCount(self.cursor.since(start)))
    }

    /// Reads what follows `(`.
    fn open(&mut self, start: Cursor) -> Result<(), RegexError> {
        let (mut captures, mut ignore_case) = (true, self.group.ignore_case);
        if ["?=", "?!", "?<=", "?<!"].iter().any(|t| self.cursor.eat(t)) {
            return Err(RegexError::Lookaround(self.cursor.since(start)));
        } else if self.cursor.eat("?P=") {
            return Err(RegexError::Backreference(self.cursor.since(start)));
        } else if self.cursor.eat("?P<") || self.cursor.eat("?<") {
            if !self.cursor.until(">").is_some_and(is_group_name) {
                return Err(RegexError::GroupName(self.cursor.since(start)));
            }
        } else if self.cursor.eat("?") {
            match self.flags(&mut ignore_case) {
                Some(':') => captures = false,
                Some(_) => {
                    self.group.ignore_case = ignore_case;
                    return Ok(());
                }
                None => return Err(RegexError::Group(self.cursor.since(start))),
            }
        }
        let opened = Group { captures, ignore_case, ..Group::default() };
        self.outer.push(mem::replace(&mut self.group, opened));
        Ok(())
    }

    /// Reads flags such as `i-s`, and returns the `:` or `)` that ends them.
    fn flags(&mut self, ignore_case: &mut bool) -> Option<char> {
        let (mut negated, mut previous) = (false, '?');
        loop {
            let c = self.cursor.next()?;
            match c {
                'i' => *ignore_case = !negated,
                'm' | 's' | 'U' => {}
                '-' if !negated => negated = true,
                ':' | ')' if previous != '-' => return Some(c),
                _ => return None,
            }
            previous = c;
        }
    }
}

/// RE2 takes some other letters too, but not the same ones in Latin-1 as in UTF-8.
fn is_group_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
