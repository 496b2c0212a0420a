//! Upper bounds on the program that RE2 makes of a pattern.
//!
//! RE2 first allocates instructions, within a memory budget. It then flattens each web of branches
//! into lists, and Envoy limits the size of the result. Flattening usually shrinks a program, but
//! where one branch leads straight to another, RE2 may copy all that lies beyond into one more
//! list: nested optional parts can grow a program quadratically.

/// RE2's 8 MiB hold about 699,000. The margin covers other versions of Unicode.
const MAX_INSTRUCTIONS: u64 = 500_000;
/// The `re2.max_program_size.error_level` that Isoline gives Envoy.
const MAX_PROGRAM_SIZE: u64 = 1_048_576;
/// What every program has: failure, a match and the loop that looks for a start.
const OVERHEAD: u64 = 8;

/// What a part of a pattern costs. Sums saturate.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub instructions: u64,
    /// Branches that may each cost one more copy of the program.
    tangles: u64,
    /// Whether the part can be left straight from a branch.
    ends_in_branch: bool,
    /// The largest product of nested counts, or zero without any.
    pub repeats: u64,
}

impl Cost {
    /// Nothing at all, which makes the branches around it meet.
    pub const EMPTY: Self = Self { instructions: 1, tangles: 1, ends_in_branch: true, repeats: 0 };

    /// A character, a class or an assertion.
    pub fn atom(instructions: u64) -> Self {
        Self { instructions, ..Self::default() }
    }

    pub fn then(self, next: Self) -> Self {
        Self {
            instructions: self.instructions.saturating_add(next.instructions),
            tangles: self.tangles.saturating_add(next.tangles),
            ends_in_branch: next.ends_in_branch,
            repeats: self.repeats.max(next.repeats),
        }
    }

    pub fn or(self, other: Self) -> Self {
        let ends_in_branch = self.ends_in_branch || other.ends_in_branch;
        // Besides the branch, taking out a common prefix may leave a no-op.
        Self { ends_in_branch, ..self.then(other).then(Self::atom(2)) }
    }

    pub fn captured(self) -> Self {
        self.then(Self::atom(2))
    }

    /// Needs `min <= max`.
    pub fn repeated(self, min: u64, max: Option<u64>) -> Self {
        if max == Some(0) {
            return Self { repeats: self.repeats, ..Self::EMPTY };
        }
        let copies = max.unwrap_or(min).max(1);
        let branches = max.map_or(2, |max| max - min);
        let new_tangles = if self.ends_in_branch { branches } else { 0 };
        Self {
            instructions: self.instructions.saturating_mul(copies).saturating_add(branches),
            tangles: self.tangles.saturating_mul(copies).saturating_add(new_tangles),
            ends_in_branch: self.ends_in_branch || branches > 0,
            repeats: self.repeats.max(1) * copies,
        }
    }

    pub fn fits(self) -> bool {
        self.instructions <= MAX_INSTRUCTIONS && self.program_size() <= MAX_PROGRAM_SIZE
    }

    /// Untangled, flattening at most doubles a program: it turns each branch into two jumps.
    fn program_size(self) -> u64 {
        self.instructions.saturating_mul(self.tangles.saturating_add(2)).saturating_add(OVERHEAD)
    }
}
