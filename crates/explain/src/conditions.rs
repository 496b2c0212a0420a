//! Tests a route's conditions as Envoy does, and puts them into words.

use std::fmt::Debug;

use isoline_model::{HeaderMatch, PathMatch, QueryMatch, RouteMatch, Text, ValueMatch};
use isoline_vet::Regex;

use crate::Request;

/// Envoy sets these before it routes, to values that only it knows.
const SET_BY_ENVOY: [&str; 4] =
    ["x-forwarded-for", "x-request-id", "x-envoy-external-address", "x-envoy-internal"];

/// How a request fares against one route's conditions.
#[derive(Default)]
pub struct Trial {
    pub path_fails: bool,
    /// What the request lacks besides, in words.
    pub others: Vec<String>,
    /// Why the result may be wrong.
    pub doubts: Vec<String>,
}

impl Trial {
    pub fn new(matches: &RouteMatch, request: &Request) -> Self {
        let mut trial = Self::default();
        trial.path_fails = !trial.takes_path(&matches.path, &request.path);
        for header in &matches.headers {
            let (name, values) = (&header.name, request.values(&header.name));
            let is_taken = trial.takes_header(header, &values);
            if !is_taken {
                trial.others.push(lack(&header_name(header), &values));
            }
            if trial.path_fails {
                continue;
            }
            if SET_BY_ENVOY.contains(&name.as_str()) {
                trial.doubts.push(format!("A route tests {name}, which Envoy may set by itself."));
            }
            if values.len() > 1
                && trial.takes_header(header, request.header(name).as_slice()) != is_taken
            {
                trial.doubts.push(format!(
                    "Envoy 1.38 joins the values of {name}, and may take another route."
                ));
            }
        }
        for QueryMatch { name, value: test } in &matches.query {
            let value = request.parameter(name);
            if !value.is_some_and(|value| trial.takes_value(test, value)) {
                trial.others.push(lack(&format!("parameter {name}"), value.as_slice()));
            }
        }
        trial
    }

    pub fn passes(&self) -> bool {
        !self.path_fails && self.others.is_empty()
    }

    fn takes_path(&mut self, test: &PathMatch, path: &str) -> bool {
        match test {
            PathMatch::Exact(whole) => path == whole.as_str(),
            PathMatch::Regex(pattern) => self.runs(pattern, path),
            PathMatch::Prefix(start) => path.starts_with(start.as_str()),
            PathMatch::Segments(start) => {
                let rest = path.strip_prefix(start.trim_end_matches('/'));
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            }
        }
    }

    /// From 1.39 on, Envoy tries each value of a repeated header by itself.
    fn takes_header(&mut self, test: &HeaderMatch, values: &[String]) -> bool {
        match values {
            [] if test.missing_as_empty => self.takes_value(&test.value, "") != test.invert,
            [] => test.invert && test.value == ValueMatch::Present,
            _ => values.iter().any(|value| self.takes_value(&test.value, value)) != test.invert,
        }
    }

    fn takes_value(&mut self, test: &ValueMatch, value: &str) -> bool {
        let compare =
            |Text { text, ignore_case }: &Text, holds: fn(&str, &str) -> bool| match ignore_case {
                true => holds(&value.to_ascii_lowercase(), &text.to_ascii_lowercase()),
                false => holds(value, text),
            };
        match test {
            ValueMatch::Exact(text) => compare(text, |value, text| value == text),
            ValueMatch::Prefix(text) => compare(text, |value, text| value.starts_with(text)),
            ValueMatch::Suffix(text) => compare(text, |value, text| value.ends_with(text)),
            ValueMatch::Contains(text) => compare(text, |value, text| value.contains(text)),
            ValueMatch::Regex(pattern) => self.runs(pattern, value),
            ValueMatch::Present => true,
        }
    }

    fn runs(&mut self, pattern: &str, text: &str) -> bool {
        Regex::new(pattern).and_then(|regex| regex.matches(text)).unwrap_or_else(|| {
            self.doubts.push(format!(
                "The regex {pattern} is too complex to try, and counts as no match."
            ));
            false
        })
    }
}

fn lack(name: &str, values: &[impl Debug]) -> String {
    let quoted: Vec<_> = values.iter().map(|value| format!("{value:?}")).collect();
    match quoted.is_empty() {
        true => format!("{name} is absent"),
        false => format!("{name} is {}", quoted.join(" and ")),
    }
}

pub fn path_text(path: &PathMatch) -> &str {
    let (PathMatch::Exact(text)
    | PathMatch::Regex(text)
    | PathMatch::Segments(text)
    | PathMatch::Prefix(text)) = path;
    text
}

pub fn in_words(matches: &RouteMatch) -> Vec<String> {
    let path = match &matches.path {
        PathMatch::Exact(path) => format!("path is {path}"),
        PathMatch::Regex(pattern) => format!("path matches {pattern}"),
        PathMatch::Segments(path) if path.len() > 1 => format!("path is {path} or under it"),
        PathMatch::Segments(_) => "path starts with /".into(),
        PathMatch::Prefix(path) => format!("path starts with {path}"),
    };
    let headers = matches.headers.iter().map(|header| {
        let absence = match (&header.value, header.invert && header.missing_as_empty) {
            (ValueMatch::Present, _) | (_, false) => "",
            (_, true) => ", or is absent",
        };
        format!("{} {}{absence}", header_name(header), test_in_words(&header.value, header.invert))
    });
    let query = (matches.query.iter())
        .map(|it| format!("parameter {} {}", it.name, test_in_words(&it.value, false)));
    [path].into_iter().chain(headers).chain(query).collect()
}

fn header_name(header: &HeaderMatch) -> String {
    match header.name.as_str() {
        ":method" => "method".into(),
        ":authority" => "host".into(),
        name => format!("header {name}"),
    }
}

fn test_in_words(test: &ValueMatch, invert: bool) -> String {
    let (verbs, Text { text, ignore_case }) = match test {
        ValueMatch::Exact(text) => (["is", "is not"], text),
        ValueMatch::Prefix(text) => (["starts with", "does not start with"], text),
        ValueMatch::Suffix(text) => (["ends with", "does not end with"], text),
        ValueMatch::Contains(text) => (["contains", "does not contain"], text),
        ValueMatch::Regex(pattern) if invert => return format!("does not match {pattern}"),
        ValueMatch::Regex(pattern) => return format!("matches {pattern}"),
        ValueMatch::Present => return if invert { "is absent" } else { "is present" }.into(),
    };
    let case = if *ignore_case { " in any case" } else { "" };
    format!("{} {:?}{case}", verbs[usize::from(invert)], text.as_str())
}
