//! The limits that keep a tree of includes small. A root measures its whole tree before any of it
//! is compiled.
//!
//! An object is compiled once for each chain of includes that reaches it, so a few objects can make
//! millions of routes. The first inclusion of each is free, and only repeats are counted.

use hashbrown::HashSet;
use isoline_base::Key;
use isoline_model::{Diagnostic, Reason, Topic};

use crate::store::{Context, Shape};

/// The longest chain of includes.
pub(super) const MOST_DEPTH: usize = 32;
/// The most that may be repeated through one include of a root, by weight.
const MOST_THROUGH_INCLUDE: usize = 50_000;
/// The most through all its includes together, refused ones too.
const MOST_THROUGH_ROOT: usize = 200_000;

pub(super) struct Survey {
    seen: HashSet<Key>,
    allowance: usize,
}

impl Survey {
    pub fn new() -> Self {
        Self { seen: HashSet::new(), allowance: MOST_THROUGH_ROOT }
    }

    /// Counts one include of the root, and all that is below it.
    pub fn admit(&mut self, context: &mut Context<'_>, target: &Key) -> Result<(), Diagnostic> {
        let granted = self.allowance.min(MOST_THROUGH_INCLUDE);
        let mut left = granted;
        let fits = self.walk(context, &mut Vec::new(), target, &mut left);
        self.allowance -= granted - left;
        fits.then_some(()).ok_or_else(|| {
            let message = format_args!(
                "the includes below {target} are over {MOST_DEPTH} deep, or reach the same \
                 objects too many times; flatten them"
            );
            Diagnostic::new(Topic::IncludeError, Reason::IncludeLimitExceeded, message)
        })
    }

    fn walk(
        &mut self,
        context: &mut Context<'_>,
        chain: &mut Vec<Key>,
        target: &Key,
        left: &mut usize,
    ) -> bool {
        let Shape::Child(child) = context.shape(target) else { return true };
        let cost = if self.seen.insert(target.clone()) { 0 } else { child.weight };
        if cost > *left || chain.len() == MOST_DEPTH {
            return false;
        }
        *left -= cost;
        if chain.contains(target) {
            return true;
        }
        chain.push(target.clone());
        let fits = child.includes.iter().all(|below| self.walk(context, chain, below, left));
        chain.pop();
        fits
    }
}
