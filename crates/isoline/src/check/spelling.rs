//! Which name was meant.

/// Searches end after this many comparisons in all, so that time stays linear when thousands of
/// names are missing among thousands.
const MOST_COMPARISONS: usize = 1_000_000;
const MOST_TYPOS: usize = 3;
/// The most names that a suggestion lists.
const MOST_LISTED: usize = 8;

pub struct Speller {
    comparisons_left: usize,
}

impl Speller {
    pub fn new() -> Self {
        Self { comparisons_left: MOST_COMPARISONS }
    }

    /// The one of `known` that `written` is most likely a slip for, if any is close.
    pub fn nearest<'a>(
        &mut self,
        written: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        let written = written.to_lowercase();
        let allowed = (written.len() / 3).clamp(1, MOST_TYPOS);
        let within_budget = known.into_iter().take(self.comparisons_left);
        let distances = within_budget.filter_map(|name| {
            self.comparisons_left -= 1;
            let is_possible = name.len().abs_diff(written.len()) <= allowed;
            is_possible.then(|| (strsim::osa_distance(&written, &name.to_lowercase()), name))
        });
        distances.filter(|(distance, _)| *distance <= allowed).min().map(|(_, name)| name)
    }
}

/// The names with commas between them, unless there are none or too many to be of help.
pub fn few<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names: Vec<_> = names.into_iter().take(MOST_LISTED + 1).collect();
    (1..=MOST_LISTED).contains(&names.len()).then(|| names.join(", "))
}
