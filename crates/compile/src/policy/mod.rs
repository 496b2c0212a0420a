//! Translations that the front ends share, one module for each policy.

pub mod authorization;
pub mod balancing;
pub mod client_validation;
pub mod cookies;
pub mod cors;
pub mod header_match;
pub mod headers;
pub mod health_check;
pub mod host;
pub mod ip_filter;
pub mod jwt;
pub mod rate_limit;
pub mod redirect;
pub mod regex;
pub mod retry;
pub mod secret;
pub mod service;
pub mod timeout;
pub mod tls;
pub mod upstream_tls;

use std::fmt::Display;

use isoline_api::record::FieldFault;
use isoline_model::{Diagnostic, Reason, Topic};

/// What a route answers that has nowhere to send a request, or may send it nowhere.
pub const UNAVAILABLE: u16 = 503;

/// The warning that a setting has no effect. The object stays valid.
pub fn ignored(what: impl Display, why: impl Display) -> Diagnostic {
    Diagnostic::new(Topic::SpecError, Reason::IgnoredField, format_args!("ignoring {what}: {why}"))
}

/// A warning for each of `fields` that is used.
pub fn ignored_fields<const N: usize>(
    fields: [(&str, bool); N],
    why: &str,
) -> impl Iterator<Item = Diagnostic> {
    fields.into_iter().filter(|(_, used)| *used).map(move |(field, _)| ignored(field, why))
}

/// Says where in its object a diagnostic arose.
pub fn at(place: impl Display, found: Diagnostic) -> Diagnostic {
    Diagnostic::new(found.topic, found.reason, format_args!("{place}: {}", found.message))
}

pub fn unreadable_fields(faults: &[FieldFault]) -> impl Iterator<Item = Diagnostic> {
    faults.iter().map(|fault| Diagnostic::new(Topic::SpecError, Reason::FieldNotValid, fault))
}

/// The entries of a comma-separated annotation.
pub fn comma_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Boxes `value` unless it is the default, which most are.
pub fn unless_default<T: Default + PartialEq>(value: T) -> Option<Box<T>> {
    (value != T::default()).then(|| Box::new(value))
}
