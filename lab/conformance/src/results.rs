//! What became of each of the suite's top-level gateway tests.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

/// The runner adds a line as each test ends: its name, its outcome and a reason, between tabs.
pub const FILE: &str = "results.tsv";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Passed,
    Skipped(String),
    Failed,
    /// The suite ended without a word about it, which counts as a failure.
    Missing,
}

pub struct Results(Vec<(String, Outcome)>);

impl Results {
    pub fn read(folder: &Path) -> Self {
        Self::parse(&fs::read_to_string(folder.join(FILE)).unwrap_or_default())
    }

    fn parse(text: &str) -> Self {
        let result = |line: &str| {
            let (name, rest) = line.strip_suffix('\n')?.split_once('\t')?;
            let outcome = match rest.split_once('\t')? {
                ("passed", _) => Outcome::Passed,
                ("skipped", reason) => Outcome::Skipped(reason.into()),
                _ => Outcome::Failed,
            };
            Some((name.to_owned(), outcome))
        };
        Self(text.split_inclusive('\n').filter_map(result).collect())
    }

    /// With an entry for each of `names`.
    pub fn completed(mut self, names: &[String]) -> Self {
        for name in names {
            if self.0.iter().all(|(known, _)| known != name) {
                self.0.push((name.clone(), Outcome::Missing));
            }
        }
        self
    }

    pub fn has_failure(&self) -> bool {
        self.failed() > 0
    }

    pub fn are_good(&self) -> bool {
        self.passed() > 0 && !self.has_failure()
    }

    /// Prints the tests that ran after the first `shown` entries, and returns the next such count.
    pub fn show_progress(&self, shown: usize) -> usize {
        for (name, outcome) in self.0.iter().skip(shown) {
            match outcome {
                Outcome::Passed => println!("ok      {name}"),
                Outcome::Failed => println!("FAILED  {name}"),
                Outcome::Skipped(_) | Outcome::Missing => {}
            }
        }
        self.0.len()
    }

    /// Prints the last that each failed test wrote to the suite's log.
    pub fn explain_failures(&self, log: &str) {
        for (name, _) in self.0.iter().filter(|(_, outcome)| *outcome == Outcome::Failed) {
            println!("\n---- the end of {name}\n{}", end_of(&failing_output(log, name)));
        }
    }

    fn passed(&self) -> usize {
        self.0.iter().filter(|(_, it)| *it == Outcome::Passed).count()
    }

    fn failed(&self) -> usize {
        self.0.iter().filter(|(_, it)| matches!(it, Outcome::Failed | Outcome::Missing)).count()
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut groups = BTreeMap::<_, Vec<&str>>::new();
        for (name, outcome) in &self.0 {
            groups.entry(outcome).or_default().push(name);
        }
        for (outcome, names) in groups {
            let names = names.join(", ");
            match outcome {
                Outcome::Passed => {}
                Outcome::Skipped(reason) => writeln!(f, "Skipped, {reason}: {names}")?,
                Outcome::Failed => writeln!(f, "Failed: {names}")?,
                Outcome::Missing => writeln!(f, "Failed, never finished: {names}")?,
            }
        }
        let (passed, failed) = (self.passed(), self.failed());
        writeln!(f, "{passed} passed, {failed} failed, {} skipped", self.0.len() - passed - failed)
    }
}

/// What the failed parts of a test logged. Go heads each stretch with `=== WORD  TEST/SUBTEST`.
fn failing_output(log: &str, name: &str) -> String {
    let failed = log.lines().filter_map(|line| line.trim().strip_prefix("--- FAIL: "));
    let failed = failed.filter_map(|line| line.split(' ').next());
    let parts: Vec<_> = failed.filter(|part| part.split('/').nth(1) == Some(name)).collect();
    let (mut output, mut wanted) = (Vec::new(), false);
    for line in log.lines() {
        if line.starts_with("=== ") || line.starts_with("--- ") {
            wanted = line.split_whitespace().nth(2).is_some_and(|part| parts.contains(&part));
        } else if wanted && !line.contains(": Deleting ") {
            output.push(line);
        }
    }
    output.join("\n")
}

/// The last lines, each cut to a readable length.
pub fn end_of(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    let last = lines[lines.len().saturating_sub(15)..].iter();
    last.map(|line| line.chars().take(500).collect()).collect::<Vec<String>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str, names: &[&str]) -> Results {
        Results::parse(text).completed(&names.iter().map(|&it| it.into()).collect::<Vec<_>>())
    }

    #[test]
    fn every_test_is_counted_and_only_passes_go_unlisted() {
        let lines = "A\tpassed\t\nB\tskipped\tno X\nC\tfailed\t\nD\tskipped\tno X\nE\tpassed\t";
        assert_eq!(
            of(lines, &["A", "B", "C", "D", "E"]).to_string(),
            "Skipped, no X: B, D\nFailed: C\nFailed, never finished: E\n\
             1 passed, 2 failed, 2 skipped\n"
        );
    }

    #[test]
    fn a_good_run_has_a_pass_and_neither_a_failure_nor_a_gap() {
        assert!(of("A\tpassed\t\nB\tskipped\tx\n", &["A", "B"]).are_good());
        assert!(!of("A\tskipped\tx\n", &["A"]).are_good());
        assert!(!of("A\tpassed\t\nB\tfailed\t\n", &["A", "B"]).are_good());
        assert!(!of("A\tpassed\t\n", &["A", "B"]).are_good());
    }

    #[test]
    fn a_failure_is_explained_by_its_own_failed_parts() {
        let log = "=== RUN   C/A/good\nfine\n=== RUN   C/A/bad\none\n=== RUN   C/AB\nother\n\
                   === NAME  C/A/bad\ntwo\n--- FAIL: C (1s)\n  --- FAIL: C/A (1s)\n\
                   \t--- FAIL: C/A/bad (1s)\n  --- FAIL: C/AB (1s)\n";
        assert_eq!(failing_output(log, "A"), "one\ntwo");
    }
}
