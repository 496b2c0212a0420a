//! Groups, alternatives and repetitions. The stack is explicit, since RE2 allows any depth.

use std::mem;

use super::{MAX_INSTRUCTIONS, MAX_REPEAT, RegexError, class::Classes, cursor::Cursor, unicode};

/// What a part of a pattern costs.
#[derive(Clone, Copy, Default)]
struct Cost {
    /// An upper bound, saturating just past the limit.
    instructions: u64,
    /// The largest product of nested counts.
    repeats: u64,
}

impl Cost {
    fn new(instructions: u64, repeats: u64) -> Self {
        Self { instructions: instructions.min(MAX_INSTRUCTIONS + 1), repeats: repeats.max(1) }
    }

    fn plus(self, other: Self) -> Self {
        Self::new(self.instructions + other.instructions, self.repeats.max(other.repeats))
    }
}

/// An open group, or the whole pattern.
#[derive(Default)]
struct Group {
    settled: Cost,
    /// The item that a repetition would apply to.
    last: Option<Cost>,
    ignore_case: bool,
}

impl Group {
    fn push(&mut self, item: Cost) {
        self.settled = self.settled.plus(self.last.replace(item).unwrap_or_default());
    }

    /// Ends an alternative. That takes a branch, and a no-op if it is empty.
    fn end_alternative(&mut self) -> Cost {
        let last = self.last.take().unwrap_or(Cost::new(1, 1));
        self.settled = self.settled.plus(last).plus(Cost::new(1, 1));
        self.settled
    }
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    group: Group,
    outer: Vec<Group>,
    classes: Classes,
}

/// Checks the syntax, and returns a bound on the instructions that RE2 would allocate.
pub(super) fn instructions(pattern: &str) -> Result<u64, RegexError> {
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
    Ok(parser.group.end_alternative().instructions)
}

impl Parser<'_> {
    fn item(&mut self) -> Result<(), RegexError> {
        let start = self.cursor;
        if self.cursor.eat("(") {
            self.open(start)?;
        } else if self.cursor.eat(")") {
            let inner = self.group.end_alternative();
            self.group = self.outer.pop().ok_or(RegexError::Unmatched(')'))?;
            // A capture takes two instructions, and the last alternative needs no branch.
            self.group.push(inner.plus(Cost::new(1, 1)));
        } else if self.cursor.eat("|") {
            self.group.end_alternative();
        } else if self.cursor.eat(r"\Q") {
            let quoted = self.cursor.until(r"\E");
            for c in quoted.unwrap_or_else(|| mem::take(&mut self.cursor.rest)).chars() {
                let size = self.classes.literal(c.into(), self.group.ignore_case)?;
                self.group.push(Cost::new(size, 1));
            }
        } else if ["^", "$", r"\A", r"\z", r"\b", r"\B", r"\C"].iter().any(|t| self.cursor.eat(t)) {
            self.group.push(Cost::new(1, 1));
        } else {
            let size = self.classes.one_character(&mut self.cursor, self.group.ignore_case)?;
            self.group.push(Cost::new(size, 1));
        }
        Ok(())
    }

    fn repeat(&mut self, min: u64, max: Option<u64>, start: Cursor) -> Result<(), RegexError> {
        let Some(item) = self.group.last else {
            return Err(RegexError::NothingToRepeat(self.cursor.since(start)));
        };
        let copies = max.unwrap_or(min).max(1);
        let repeats = item.repeats * copies;
        if max.is_some_and(|max| max < min) || repeats > MAX_REPEAT {
            return Err(RegexError::RepeatCount(self.cursor.since(start)));
        }
        let branches = max.map_or(2, |max| max - min);
        self.group.last = Some(Cost::new(item.instructions * copies + branches, repeats));
        Ok(())
    }

    /// Reads what follows `(`.
    fn open(&mut self, start: Cursor) -> Result<(), RegexError> {
        let mut ignore_case = self.group.ignore_case;
        if ["?=", "?!", "?<=", "?<!"].iter().any(|t| self.cursor.eat(t)) {
            return Err(RegexError::Lookaround(self.cursor.since(start)));
        } else if self.cursor.eat("?P=") {
            return Err(RegexError::Backreference(self.cursor.since(start)));
        } else if self.cursor.eat("?P<") || self.cursor.eat("?<") {
            if !self.cursor.until(">").is_some_and(unicode::is_group_name) {
                return Err(RegexError::GroupName(self.cursor.since(start)));
            }
        } else if self.cursor.eat("?") {
            match self.flags(&mut ignore_case) {
                Some(':') => {}
                Some(_) => {
                    self.group.ignore_case = ignore_case;
                    return Ok(());
                }
                None => return Err(RegexError::Group(self.cursor.since(start))),
            }
        }
        self.outer.push(mem::replace(&mut self.group, Group { ignore_case, ..Group::default() }));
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
