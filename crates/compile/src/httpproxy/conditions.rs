//! Match conditions, and how an include's combine with those below it.

use std::fmt::Display;

use hashbrown::HashSet;
use isoline_api::httpproxy::{Condition, HeaderCondition, QueryCondition};
use isoline_base::Str;
use isoline_model::{
    Diagnostic, HeaderMatch, PathMatch, QueryMatch, Reason, RouteMatch, Text, Topic, ValueMatch,
};

use crate::policy::host::lower_case;
use crate::policy::ignored;

/// The match for `written` under the conditions `inherited`, whose path is a prefix.
pub(super) fn narrow(
    inherited: &RouteMatch,
    written: &[Condition],
    warnings: &mut Vec<Diagnostic>,
) -> Result<RouteMatch, Diagnostic> {
    let path = path(&inherited.path, written)?;

    let mut headers = inherited.headers.to_vec();
    for condition in written.iter().filter_map(|condition| condition.header.as_deref()) {
        headers.extend(header(condition, warnings)?);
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

/// The path condition of `written`, behind the prefix `inherited`.
pub(super) fn path(inherited: &PathMatch, written: &[Condition]) -> Result<PathMatch, Diagnostic> {
    type Make = fn(Str) -> PathMatch;
    let mut given = written.iter().flat_map(|condition| {
        let kinds: [(_, Make); 3] = [
            (&condition.prefix, PathMatch::Prefix),
            (&condition.exact, PathMatch::Exact),
            (&condition.regex, PathMatch::Regex),
        ];
        kinds.into_iter().filter(|(text, _)| !text.is_empty())
    });
    let Some((text, make)) = given.next() else { return Ok(inherited.clone()) };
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
    if !matches!(make(Str::default()), PathMatch::Regex(_)) {
        let joined = format!("{above}{own}");
        isoline_vet::path(&joined).map_err(|error| refused(&error))?;
        return Ok(make(joined.into()));
    }
    isoline_vet::regex(&own).map_err(|error| refused(&error))?;
    if above.is_empty() {
        return Ok(make(own.into()));
    }
    // The group keeps an alternation from reaching outside the prefix that was delegated.
    let joined = format!("{}(?:{own})", isoline_vet::escape(above));
    isoline_vet::regex(&joined).map_err(|error| refused(&error))?;
    Ok(make(joined.into()))
}

fn collapse_slashes(text: &str) -> String {
    let mut previous = None;
    text.chars().filter(|&next| previous.replace(next) != Some('/') || next != '/').collect()
}

fn header(
    written: &HeaderCondition,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Option<HeaderMatch>, Diagnostic> {
    let name = lower_case(&written.name);
    isoline_vet::match_header_name(&name).map_err(|error| header_fault(&name, error))?;
    let text = |text: &Str| non_empty(text, written.ignore_case);
    let mut tests = [
        (written.present.then_some(ValueMatch::Present), false),
        (written.notpresent.then_some(ValueMatch::Present), true),
        (text(&written.contains).map(ValueMatch::Contains), false),
        (text(&written.notcontains).map(ValueMatch::Contains), true),
        (text(&written.exact).map(ValueMatch::Exact), false),
        (text(&written.notexact).map(ValueMatch::Exact), true),
        (text(&written.regex).map(|regex| ValueMatch::Regex(regex.text)), false),
    ]
    .into_iter()
    .filter_map(|(value, invert)| Some((value?, invert)));

    let Some((value, invert)) = tests.next() else {
        let why = "it tests nothing; for an absent header use notpresent: true";
        warnings.push(ignored(format_args!("the condition on header {name:?}"), why));
        return Ok(None);
    };
    if tests.next().is_some() {
        let why = "give each test a condition of its own";
        warnings.push(ignored(format_args!("all but one test of header {name:?}"), why));
    }
    if let ValueMatch::Regex(regex) = &value {
        isoline_vet::regex(regex).map_err(|error| header_fault(&name, error))?;
    }
    let missing_as_empty = written.treat_missing_as_empty && invert && value != ValueMatch::Present;
    Ok(Some(HeaderMatch { name, value, invert, missing_as_empty }))
}

/// Refuses conditions that no request could meet together.
fn check_headers_agree(headers: &[HeaderMatch]) -> Result<(), Diagnostic> {
    let required: HashSet<_> =
        headers.iter().filter(|each| !each.invert).map(|each| (&each.name, &each.value)).collect();
    let mut exact = HashSet::new();
    for HeaderMatch { name, value, invert, .. } in headers {
        if *invert && required.contains(&(name, value)) {
            return Err(header_fault(name, "its conditions, counting inherited ones, contradict"));
        }
        if !invert && matches!(value, ValueMatch::Exact(_)) && !exact.insert(name) {
            return Err(header_fault(name, "it has two exact conditions, counting inherited ones"));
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

fn non_empty(text: &Str, ignore_case: bool) -> Option<Text> {
    (!text.is_empty()).then(|| Text { text: text.clone(), ignore_case })
}

fn path_fault(why: impl Display) -> Diagnostic {
    let message = format_args!("path condition: {why}");
    Diagnostic::new(Topic::RouteError, Reason::PathMatchConditionsNotValid, message)
}

fn header_fault(name: &str, why: impl Display) -> Diagnostic {
    let message = format_args!("header {name:?}: {why}");
    Diagnostic::new(Topic::RouteError, Reason::HeaderMatchConditionsNotValid, message)
}

fn query_fault(name: &str, why: impl Display) -> Diagnostic {
    let message = format_args!("query parameter {name:?}: {why}");
    Diagnostic::new(Topic::RouteError, Reason::QueryParameterMatchConditionsNotValid, message)
}
