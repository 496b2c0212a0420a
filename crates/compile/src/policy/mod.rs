//! Translations that the front ends share, one module for each policy.

pub mod authorization;
pub mod header_match;
pub mod headers;
pub mod host;
pub mod rate_limit;
pub mod regex;
pub mod retry;
pub mod service;
pub mod timeout;
pub mod tls;

use std::fmt::Display;

use isoline_model::{Diagnostic, Reason, Topic};

/// The warning that a setting has no effect. The object stays valid.
pub fn ignored(what: impl Display, why: impl Display) -> Diagnostic {
    Diagnostic::new(Topic::SpecError, Reason::IgnoredField, format_args!("ignoring {what}: {why}"))
}

/// The entries of a comma-separated annotation.
pub fn comma_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Boxes `value` unless it is the default, which most are.
pub fn unless_default<T: Default + PartialEq>(value: T) -> Option<Box<T>> {
    (value != T::default()).then(|| Box::new(value))
}
