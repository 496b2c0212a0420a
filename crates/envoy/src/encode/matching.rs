//! The conditions of a route.

use isoline_model::{HeaderMatch, PathMatch, QueryMatch, RouteMatch, ValueMatch};
use isoline_proto::envoy::config::route::v3::header_matcher::HeaderMatchSpecifier;
use isoline_proto::envoy::config::route::v3::query_parameter_matcher::QueryParameterMatchSpecifier;
use isoline_proto::envoy::config::route::v3::route_match::PathSpecifier;
use isoline_proto::envoy::config::route::v3::{self as wire, HeaderMatcher, QueryParameterMatcher};
use isoline_proto::envoy::r#type::matcher::v3::string_matcher::MatchPattern;
use isoline_proto::envoy::r#type::matcher::v3::{
    RegexMatchAndSubstitute, RegexMatcher, StringMatcher,
};

pub fn route_match(matches: &RouteMatch) -> wire::RouteMatch {
    let path = match &matches.path {
        PathMatch::Exact(path) => PathSpecifier::Path(path.to_string()),
        PathMatch::Regex(text) => PathSpecifier::SafeRegex(regex(text)),
        // Envoy wants at least one segment.
        PathMatch::Segments(path) if path.len() < 2 => PathSpecifier::Prefix("/".into()),
        PathMatch::Segments(path) => PathSpecifier::PathSeparatedPrefix(path.to_string()),
        PathMatch::Prefix(path) => PathSpecifier::Prefix(path.to_string()),
    };
    wire::RouteMatch {
        path_specifier: Some(path),
        headers: matches.headers.iter().map(header).collect(),
        query_parameters: matches.query.iter().map(query).collect(),
    }
}

pub fn header(header: &HeaderMatch) -> HeaderMatcher {
    let test = string_matcher(&header.value)
        .map_or(HeaderMatchSpecifier::PresentMatch(true), HeaderMatchSpecifier::StringMatch);
    HeaderMatcher {
        name: header.name.to_string(),
        header_match_specifier: Some(test),
        invert_match: header.invert,
        treat_missing_header_as_empty: header.missing_as_empty,
    }
}

fn query(query: &QueryMatch) -> QueryParameterMatcher {
    use QueryParameterMatchSpecifier::{PresentMatch, StringMatch};
    let test = string_matcher(&query.value).map_or(PresentMatch(true), StringMatch);
    QueryParameterMatcher {
        name: query.name.to_string(),
        query_parameter_match_specifier: Some(test),
    }
}

/// `None` for a test that takes any value.
fn string_matcher(value: &ValueMatch) -> Option<StringMatcher> {
    let (pattern, ignore_case) = match value {
        ValueMatch::Exact(it) => (MatchPattern::Exact(it.text.to_string()), it.ignore_case),
        ValueMatch::Prefix(it) => (MatchPattern::Prefix(it.text.to_string()), it.ignore_case),
        ValueMatch::Suffix(it) => (MatchPattern::Suffix(it.text.to_string()), it.ignore_case),
        ValueMatch::Contains(it) => (MatchPattern::Contains(it.text.to_string()), it.ignore_case),
        ValueMatch::Regex(text) => (MatchPattern::SafeRegex(regex(text)), false),
        ValueMatch::Present => return None,
    };
    Some(StringMatcher { match_pattern: Some(pattern), ignore_case })
}

/// Puts `literal` in place of what `pattern` matches.
pub fn substitution(pattern: &str, literal: &str) -> RegexMatchAndSubstitute {
    let substitution = literal.replace('\\', r"\\");
    RegexMatchAndSubstitute { pattern: Some(regex(pattern)), substitution }
}

pub fn regex(text: &str) -> RegexMatcher {
    RegexMatcher { regex: text.to_owned() }
}
