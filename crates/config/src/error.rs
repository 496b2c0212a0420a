//! Why there is no configuration.

use std::io;
use std::path::PathBuf;

/// A mistake in the configuration, as one line. A `place` is a flag, or a key with its line.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    /// The file is missing or unreadable.
    #[error("cannot read the configuration file {0}: {1}")]
    Read(PathBuf, #[source] io::Error),
    /// The text is not YAML, or not of the right shape.
    #[error("{place}: {problem}")]
    Syntax { place: String, problem: String },
    /// There is no such key.
    #[error("{place}: unknown key{}", suggestion(nearest.as_deref()))]
    UnknownKey { place: String, nearest: Option<String> },
    /// A value cannot work.
    #[error("{place}: {problem}")]
    Value { place: String, problem: String },
}

pub(crate) fn suggestion(nearest: Option<&str>) -> String {
    nearest.map(|nearest| format!("; the nearest valid one is `{nearest}`")).unwrap_or_default()
}

/// The one of `valid` that is spelt most like `written`.
pub(crate) fn nearest<'a>(
    written: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let written = letters(written);
    valid.into_iter().min_by_key(|name| strsim::osa_distance(&written, &letters(name)))
}

/// The keys mix `camelCase` with `kebab-case`, so that is the first thing to overlook.
pub(crate) fn letters(name: &str) -> String {
    const LONGEST: usize = 100;
    name.chars().filter(|c| !"-_".contains(*c)).take(LONGEST).flat_map(char::to_lowercase).collect()
}
