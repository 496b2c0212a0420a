//! Match conditions, and how an include's combine with those below it.

use std::fmt::Display;

use hashbrown::HashSet;
use isoline_api::httpproxy::{Condition, QueryCondition};
use isoline_base::Str;
use isoline_model::{
    Diagnostic, HeaderMatch, PathMatch, QueryMatch, Reason, RouteMatch, Topic, ValueMatch,
};

use crate::policy::header_match::{self, non_empty};
use crate::policy::regex;

/// Envoy refuses a request whose head is longer, so no longer path could match.
const LONGEST_PATH: usize = 60 * 1024;
/// Each route below an include repeats the include's conditions.
const MOST_CONDITIONS: usize = 256;

/// The match for `written` under the conditions `inherited`, whose path is a prefix.
pub(super) fn narrow(
    inherited: &RouteMatch,
    written: &[Condition],
    warnings: &mut Vec<Diagnostic>,
) -> Result<RouteMatch, Diagnostic> {
    let path = path(&inherited.path, written)?;
    if inherited.headers.len() + inherited.query.len() + written.len() > MOST_CONDITIONS {
        let message = format_args!("over {MOST_CONDITIONS} conditions, counting inherited ones");
        return Err(Diagnostic::new(Topic::RouteError, Reason::FieldNotValid, message));
    }

    let mut headers = inherited.headers.to_vec();
    for condition in written.iter().filter_map(|condition| condition.header.as_deref()) {
        headers.extend(header_match::compile(condition, warnings)?);
    }
    check_headers_agree(&headers)?;

    let mut query = inherited.query.to_vec();
    for condition in written.iter().filter_map(|condition| condition.query_parameter.as_deref()) {
        query.push(parameter(condition)?);
    }
    let mut exact = HashSet::new();
    let repeated = |each: &&QueryMatch| {
        matches!(each.value, ValueMatch::Exact(_)) && !exact.insert(each.name.clone())
    };
    if let Some(twice) = query.iter().find(repeated) {
        return Err(query_fault(
            &twice.name,
            "it has two exact conditions, counting inherited ones",
        ));
    }
    Ok(RouteMatch::new(path, headers, query))
}

/// What is left of `written` without the conditions that are at fault. It may take more requests
/// than its author meant, but no fewer.
pub(super) fn widest(inherited: &RouteMatch, written: &[Condition]) -> RouteMatch {
    narrow(inherited, written, &mut Vec::new()).unwrap_or_else(|_| {
        let path =
            path(&inherited.path, written).unwrap_or_else(|_| prefix_meant(inherited, written));
        RouteMatch { path, ..inherited.clone() }
    })
}

/// The literal start of the first path in `written`, whatever its kind, behind `inherited`.
pub(super) fn prefix_meant(inherited: &RouteMatch, written: &[Condition]) -> PathMatch {
    let literal = paths(written).next().map_or("", |(kind, text)| match kind {
        PathKind::Regex if text.contains('|') => "",
        PathKind::Regex => {
            let text = text.trim_start_matches('^');
            let end = text.find(|c| r"\.+*?()[{$".contains(c)).unwrap_or(text.len());
            let optional_last = text[end..].starts_with(['*', '?', '{']);
            &text[..text.floor_char_boundary(end.saturating_sub(optional_last.into()))]
        }
        PathKind::Prefix | PathKind::Exact => text,
    });
    let repaired = Condition { prefix: format!("/{literal}").into(), ..Condition::default() };
    let narrower = (!literal.is_empty()).then(|| path(&inherited.path, &[repaired]).ok());
    narrower.flatten().unwrap_or_else(|| inherited.path.clone())
}

#[derive(Clone, Copy)]
enum PathKind {
    Prefix,
    Exact,
    Regex,
}

fn paths(written: &[Condition]) -> impl Iterator<Item = (PathKind, &Str)> {
    let all = written.iter().flat_map(|Condition { prefix, exact, regex, .. }| {
        [(PathKind::Prefix, prefix), (PathKind::Exact, exact), (PathKind::Regex, regex)]
    });
    all.filter(|(_, text)| !text.is_empty())
}

/// The path condition of `written`, behind the prefix `inherited`.
fn path(inherited: &PathMatch, written: &[Condition]) -> Result<PathMatch, Diagnostic> {
    let mut given = paths(written);
    let Some((kind, text)) = given.next() else { return Ok(inherited.clone()) };
    if given.next().is_some() {
        return Err(path_fault("give at most one of prefix, exact and regex"));
    }
    if !text.starts_with('/') {
        return Err(path_fault(format_args!("{text:?} must start with /")));
    }
    let above = match inherited {
        PathMatch::Prefix(prefix) => prefix.trim_end_matches('/'),
        _ => "",
    };
    let own = collapse_slashes(text);
    let refused = |error: &dyn Display| path_fault(format_args!("{text:?}: {error}"));
    let literal = || {
        let joined = format!("{above}{own}");
        if joined.len() > LONGEST_PATH {
            return Err(path_fault(format_args!("it is over {LONGEST_PATH} bytes long")));
        }
        isoline_vet::path(&joined).map(|()| joined.into()).map_err(|error| refused(&error))
    };
    match kind {
        PathKind::Prefix => literal().map(PathMatch::Prefix),
        PathKind::Exact => literal().map(PathMatch::Exact),
        PathKind::Regex => {
            let joined = regex::behind_prefix(above, &own);
            // Alone too, or an unmatched parenthesis could close the group around it.
            let checked = isoline_vet::regex(&own).and_then(|()| isoline_vet::regex(&joined));
            checked.map(|()| PathMatch::Regex(joined.into())).map_err(|error| refused(&error))
        }
    }
}

fn collapse_slashes(text: &str) -> String {
    let mut previous = None;
    text.chars().filter(|&next| previous.replace(next) != Some('/') || next != '/').collect()
}

/// Refuses conditions that no request could meet together.
fn check_headers_agree(headers: &[HeaderMatch]) -> Result<(), Diagnostic> {
    let required: HashSet<_> =
        headers.iter().filter(|each| !each.invert).map(|each| (&each.name, &each.value)).collect();
    let mut exact = HashSet::new();
    for HeaderMatch { name, value, invert, .. } in headers {
        if *invert && required.contains(&(name, value)) {
            return Err(header_match::fault(
                name,
                "its conditions, counting inherited ones, contradict",
            ));
        }
        if !invert && matches!(value, ValueMatch::Exact(_)) && !exact.insert(name) {
            return Err(header_match::fault(
                name,
                "it has two exact conditions, counting inherited ones",
            ));
        }
    }
    Ok(())
}

fn parameter(written: &QueryCondition) -> Result<QueryMatch, Diagnostic> {
    let name = written.name.clone();
    isoline_vet::query_name(&name).map_err(|error| query_fault(&name, error))?;
    let text = |text: &Str| non_empty(text, written.ignore_case);
    let mut tests = [
        text(&written.exact).map(ValueMatch::Exact),
        text(&written.prefix).map(ValueMatch::Prefix),
        text(&written.suffix).map(ValueMatch::Suffix),
        text(&written.contains).map(ValueMatch::Contains),
        text(&written.regex).map(|regex| ValueMatch::Regex(regex.text)),
        written.present.then_some(ValueMatch::Present),
    ]
    .into_iter()
    .flatten();
    let (Some(value), None) = (tests.next(), tests.next()) else {
        let why = "give exactly one of exact, prefix, suffix, contains, regex and present";
        return Err(query_fault(&name, why));
    };
    if let ValueMatch::Regex(regex) = &value {
        isoline_vet::regex(regex).map_err(|error| query_fault(&name, error))?;
    }
    Ok(QueryMatch { name, value })
}

fn path_fault(why: impl Display) -> Diagnostic {
    let message = format_args!("path condition: {why}");
    Diagnostic::new(Topic::RouteError, Reason::PathMatchConditionsNotValid, message)
}

fn query_fault(name: &str, why: impl Display) -> Diagnostic {
    let message = format_args!("query parameter {name:?}: {why}");
    Diagnostic::new(Topic::RouteError, Reason::QueryParameterMatchConditionsNotValid, message)
}
