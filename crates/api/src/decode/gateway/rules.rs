//! The defaults of a route's rules, and what they must meet beyond their schema.

use std::fmt::Arguments;

use isoline_base::{Kind, duration};
use serde_json::Value;

use super::{Faults, check_union, formats, rename};
use crate::gateway::{
    AuthProtocol, CookieLifetime, ExternalAuth, Filter, FilterType, GrpcMethod, Match, MatchType,
    Mirror, PathMatch, PathMatchType, PathModifier, PathModifierType, Rule, ServiceRef,
    SessionPersistence, SessionType,
};

const NEEDS_PORT: &str = "is required for a Service";

/// A match's `method` is an object in a GRPCRoute and a string in an HTTPRoute.
pub fn rename_grpc_methods(spec: &mut Value) {
    fn items<'a>(
        object: &'a mut Value,
        list: &str,
    ) -> impl Iterator<Item = &'a mut Value> + use<'a> {
        object.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
    }

    for each in items(spec, "rules").flat_map(|rule| items(rule, "matches")) {
        rename(each, "method", "grpcMethod");
    }
}

pub fn with_defaults(kind: Kind, rules: Option<Box<[Rule]>>) -> Box<[Rule]> {
    let mut rules = match rules {
        None if kind == Kind::HttpRoute => Box::from([Rule::default()]),
        rules => rules.unwrap_or_default(),
    };
    if matches!(kind, Kind::HttpRoute | Kind::GrpcRoute) {
        for rule in rules.iter_mut().filter(|rule| rule.matches.is_empty()) {
            rule.matches = [Match { path: PathMatch::any(), ..Match::default() }].into();
        }
    }
    rules
}

pub(super) fn check(rules: &[Rule], faults: &mut Faults) {
    for (index, rule) in rules.iter().enumerate() {
        check_rule(format_args!("spec.rules[{index}]"), rule, faults);
    }
}

fn check_rule(at: Arguments, rule: &Rule, faults: &mut Faults) {
    for (index, each) in rule.matches.iter().enumerate() {
        if let Some(problem) = path_problem(&each.path) {
            faults.add(format_args!("{at}.matches[{index}].path.value"), problem);
        }
        if let Some(problem) = each.grpc_method.as_ref().and_then(method_problem) {
            faults.add(format_args!("{at}.matches[{index}].method"), problem);
        }
    }
    check_filters(at, &rule.filters, rule, faults);
    let redirects = rule.filters.iter().any(|filter| filter.request_redirect.is_some());
    if redirects && !rule.backend_refs.is_empty() {
        faults
            .add(format_args!("{at}.backendRefs"), "may not be set with a RequestRedirect filter");
    }
    for (index, backend) in rule.backend_refs.iter().enumerate() {
        if backend.is(Kind::Service) && backend.port.is_none() {
            faults.add(format_args!("{at}.backendRefs[{index}].port"), NEEDS_PORT);
        }
        check_filters(format_args!("{at}.backendRefs[{index}]"), &backend.filters, rule, faults);
    }
    if let Some(timeouts) = &rule.timeouts
        && let Ok(whole) = duration::parse(&timeouts.request)
        && duration::parse(&timeouts.backend_request).is_ok_and(|each| each > whole)
        && !whole.is_zero()
    {
        faults.add(format_args!("{at}.timeouts.backendRequest"), "may not be longer than request");
    }
    if let Some(session) = &rule.session_persistence {
        check_session(format_args!("{at}.sessionPersistence"), session, faults);
    }
}

fn path_problem(PathMatch { r#type, value }: &PathMatch) -> Option<&'static str> {
    if !matches!(r#type, PathMatchType::Exact | PathMatchType::PathPrefix) {
        None
    } else if !value.starts_with('/') {
        Some("must start with /")
    } else if !formats::is_path(value) {
        Some("must be made of the characters of a URL's path")
    } else if ["//", "%2f", "%2F"].iter().any(|part| value.contains(part)) {
        Some("may not have two slashes in a row, or an escaped one")
    } else {
        value
            .split('/')
            .any(|it| it == "." || it == "..")
            .then_some("may not have a . or .. segment")
    }
}

fn method_problem(GrpcMethod { r#type, service, method }: &GrpcMethod) -> Option<&'static str> {
    let mut service_parts = service.strip_prefix('.').unwrap_or(service).split('.');
    if service.is_empty() && method.is_empty() {
        Some("must set service or method")
    } else if *r#type != MatchType::Exact {
        None
    } else if !service.is_empty() && !service_parts.all(formats::is_identifier) {
        Some("its service must be a name such as shop.v1.Orders")
    } else if !method.is_empty() && !formats::is_identifier(method) {
        Some("its method must be a name such as GetOrder")
    } else {
        None
    }
}

fn check_filters(at: Arguments, filters: &[Filter], rule: &Rule, faults: &mut Faults) {
    use FilterType::{ExtensionRef, ExternalAuth, RequestMirror, RequestRedirect, UrlRewrite};

    let mut earlier = Vec::new();
    for (index, filter) in filters.iter().enumerate() {
        let mut add = |message: String| faults.add(format_args!("{at}.filters[{index}]"), message);
        match filter.r#type {
            RequestMirror | ExtensionRef | ExternalAuth | FilterType::Unknown => {}
            repeated if earlier.contains(&repeated) => add(format!("repeats {repeated}")),
            RequestRedirect | UrlRewrite
                if earlier.contains(&RequestRedirect) || earlier.contains(&UrlRewrite) =>
            {
                add("RequestRedirect and URLRewrite exclude each other".into());
            }
            first => earlier.push(first),
        }
        check_filter(format_args!("{at}.filters[{index}]"), filter, rule, faults);
    }
}

fn check_filter(at: Arguments, filter: &Filter, rule: &Rule, faults: &mut Faults) {
    let (request, response) = (&filter.request_header_modifier, &filter.response_header_modifier);
    let members = [
        (FilterType::RequestHeaderModifier, "requestHeaderModifier", request.is_some()),
        (FilterType::ResponseHeaderModifier, "responseHeaderModifier", response.is_some()),
        (FilterType::RequestMirror, "requestMirror", filter.request_mirror.is_some()),
        (FilterType::RequestRedirect, "requestRedirect", filter.request_redirect.is_some()),
        (FilterType::UrlRewrite, "urlRewrite", filter.url_rewrite.is_some()),
        (FilterType::Cors, "cors", filter.cors.is_some()),
        (FilterType::ExternalAuth, "externalAuth", filter.external_auth.is_some()),
        (FilterType::ExtensionRef, "extensionRef", filter.extension_ref.is_some()),
    ];
    check_union(at, filter.r#type, &members, faults);
    if let Some(path) = filter.request_redirect.as_ref().and_then(|it| it.path.as_ref()) {
        check_new_path(format_args!("{at}.requestRedirect.path"), path, rule, faults);
    }
    if let Some(path) = filter.url_rewrite.as_ref().and_then(|it| it.path.as_ref()) {
        check_new_path(format_args!("{at}.urlRewrite.path"), path, rule, faults);
    }
    if let Some(mirror) = &filter.request_mirror {
        check_mirror(format_args!("{at}.requestMirror"), mirror, faults);
    }
    if let Some(auth) = &filter.external_auth {
        check_auth(format_args!("{at}.externalAuth"), auth, faults);
    }
}

fn check_new_path(at: Arguments, path: &PathModifier, rule: &Rule, faults: &mut Faults) {
    let replaces_prefix = path.replace_prefix_match.is_some();
    let members = [
        (PathModifierType::ReplaceFullPath, "replaceFullPath", path.replace_full_path.is_some()),
        (PathModifierType::ReplacePrefixMatch, "replacePrefixMatch", replaces_prefix),
    ];
    check_union(at, path.r#type, &members, faults);
    if replaces_prefix && rule.matches.iter().any(|it| it.path.r#type != PathMatchType::PathPrefix)
    {
        faults.add(format_args!("{at}.replacePrefixMatch"), "needs a match of type PathPrefix");
    }
}

fn check_mirror(at: Arguments, mirror: &Mirror, faults: &mut Faults) {
    check_port(at, &mirror.backend_ref, faults);
    let Some(fraction) = &mirror.fraction else { return };
    if mirror.percent.is_some() {
        faults.add(format_args!("{at}.fraction"), "may not be set with percent");
    } else if fraction.numerator > fraction.denominator {
        faults.add(format_args!("{at}.fraction.numerator"), "may not exceed the denominator");
    }
}

fn check_auth(at: Arguments, auth: &ExternalAuth, faults: &mut Faults) {
    check_port(at, &auth.backend_ref, faults);
    let members = [
        (AuthProtocol::Http, "http", auth.http.is_some()),
        (AuthProtocol::Grpc, "grpc", auth.grpc.is_some()),
    ];
    check_union(at, auth.protocol, &members, faults);
}

fn check_port(at: Arguments, backend: &ServiceRef, faults: &mut Faults) {
    if backend.is(Kind::Service) && backend.port.is_none() {
        faults.add(format_args!("{at}.backendRef.port"), NEEDS_PORT);
    }
}

fn check_session(at: Arguments, session: &SessionPersistence, faults: &mut Faults) {
    let Some(cookie) = &session.cookie_config else { return };
    if session.r#type == SessionType::Header {
        faults.add(format_args!("{at}.cookieConfig"), "may not be set when the type is Header");
    }
    if cookie.lifetime_type == CookieLifetime::Permanent && session.absolute_timeout.is_empty() {
        faults.add(format_args!("{at}.absoluteTimeout"), "is required for a Permanent cookie");
    }
}
