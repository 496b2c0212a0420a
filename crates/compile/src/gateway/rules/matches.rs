//! The conditions of a rule.

use isoline_api::gateway::{self as wire, GrpcMethod, MatchType, PathMatchType};
use isoline_api::record::FieldFault;
use isoline_base::Str;
use isoline_model::{HeaderMatch, PathMatch, QueryMatch, RouteMatch, Text, ValueMatch};

use super::{Place, RULES};
use crate::gateway::backend::{Fault, Resolver};
use crate::policy::host::lower_case;
use crate::policy::ignored;
use crate::policy::regex::RegexBudget;

/// The matches that can be served, and the first fault of the others. Those are left out, since
/// what remains of one could take other routes' requests.
pub(super) fn of_rule(
    place: &Place<'_>,
    faults: &[&FieldFault],
    budget: &mut RegexBudget,
    resolver: &mut Resolver<'_, '_>,
) -> (Vec<RouteMatch>, Option<Fault>) {
    let list =
        if faults.is_empty() { String::new() } else { format!("{RULES}[{}].matches", place.index) };
    let (mut matches, mut first_fault) = (Vec::new(), None);
    for (index, written) in place.rule.matches.iter().enumerate() {
        if faults.iter().any(|it| *it.path == *list || it.index_in(&list) == Some(index)) {
            continue;
        }
        if written.method == "CONNECT" {
            let what = format_args!("the method CONNECT in {}", place.name());
            resolver.warnings.push(ignored(what, "Isoline opens no tunnels"));
        }
        let compiled = compile(written).and_then(|it| {
            budget.charge_matches(&it).map_err(|found| Fault::unsupported(found.message))?;
            Ok(it)
        });
        match compiled {
            Ok(compiled) => matches.push(compiled),
            Err(fault) => _ = first_fault.get_or_insert(fault.at(format_args!("match {index}"))),
        }
    }
    (matches, first_fault)
}

fn compile(written: &wire::Match) -> Result<RouteMatch, Fault> {
    let mut headers = Vec::<HeaderMatch>::new();
    for each in &written.headers {
        let name = lower_case(&each.name);
        let name = if name == "host" { ":authority".into() } else { name };
        if headers.iter().all(|earlier| earlier.name != name) {
            headers.push(header(name, value(each)?));
        }
    }
    let mut query = Vec::<QueryMatch>::new();
    for each in &written.query_params {
        if query.iter().all(|earlier| earlier.name != each.name) {
            query.push(QueryMatch { name: each.name.clone(), value: value(each)? });
        }
    }
    if !written.method.is_empty() {
        headers.push(header(":method".into(), ValueMatch::Exact(text(&written.method))));
    }
    let path = match &written.grpc_method {
        Some(method) => call(method, &mut headers)?,
        None => path(&written.path)?,
    };
    Ok(RouteMatch::new(path, headers, query))
}

fn path(written: &wire::PathMatch) -> Result<PathMatch, Fault> {
    Ok(match (written.r#type, written.value.trim_end_matches('/')) {
        (PathMatchType::Exact, _) => PathMatch::Exact(written.value.clone()),
        (PathMatchType::RegularExpression, _) => PathMatch::Regex(regex(&written.value)?),
        (_, "") => PathMatch::Prefix("/".into()),
        (_, segments) => PathMatch::Segments(segments.into()),
    })
}

/// A call's path is `/service/method`.
fn call(written: &GrpcMethod, headers: &mut Vec<HeaderMatch>) -> Result<PathMatch, Fault> {
    if written.r#type == MatchType::RegularExpression {
        let (service, method) = (segment(&written.service)?, segment(&written.method)?);
        return regex(&format!("/{service}/{method}")).map(PathMatch::Regex);
    }
    Ok(match (written.service.trim_start_matches('.'), written.method.as_str()) {
        ("", method) => {
            // As a regex this would come before a match on a service, which must win. Every call
            // is a POST, and saying so puts it before the matches that name no method.
            headers.push(header(":method".into(), ValueMatch::Exact(text("POST"))));
            headers.push(header(":path".into(), ValueMatch::Suffix(text(&format!("/{method}")))));
            PathMatch::Prefix("/".into())
        }
        (service, "") => PathMatch::Segments(format!("/{service}").into()),
        (service, method) => PathMatch::Exact(format!("/{service}/{method}").into()),
    })
}

/// A pattern for a whole name, as part of one for a path. Its anchors could never match there.
fn segment(pattern: &str) -> Result<String, Fault> {
    if pattern.is_empty() {
        return Ok("[^/]+".into());
    }
    regex(pattern)?;
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    let is_unescaped =
        |rest: &&str| (rest.len() - rest.trim_end_matches('\\').len()).is_multiple_of(2);
    Ok(format!("(?:{})", pattern.strip_suffix('$').filter(is_unescaped).unwrap_or(pattern)))
}

fn value(written: &wire::ValueMatch) -> Result<ValueMatch, Fault> {
    match written.r#type {
        MatchType::RegularExpression => regex(&written.value).map(ValueMatch::Regex),
        _ => Ok(ValueMatch::Exact(text(&written.value))),
    }
}

pub(super) fn regex(pattern: &str) -> Result<Str, Fault> {
    match isoline_vet::regex(pattern) {
        Ok(()) => Ok(pattern.into()),
        Err(error) => Err(Fault::unsupported(format_args!("the regex `{pattern:.64}`: {error}"))),
    }
}

fn header(name: Str, value: ValueMatch) -> HeaderMatch {
    HeaderMatch { name, value, invert: false, missing_as_empty: false }
}

fn text(text: &str) -> Text {
    Text { text: text.into(), ignore_case: false }
}
