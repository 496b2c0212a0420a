//! Setting and removing headers.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use isoline_api::httpproxy::HeadersPolicy;
use isoline_base::{Key, Str};
use isoline_model::{
    Diagnostic, HeaderEdits, HeaderPolicies, HeaderValue, HostRewrite, Reason, Topic, ValuePart,
};

use super::host::lower_case;
use crate::Globals;

/// The facts about a request that a value may name between percent signs, beside `REQ(...)`.
const VARIABLES: [&str; 24] = [
    "DOWNSTREAM_LOCAL_ADDRESS",
    "DOWNSTREAM_LOCAL_ADDRESS_WITHOUT_PORT",
    "DOWNSTREAM_LOCAL_PORT",
    "DOWNSTREAM_LOCAL_SUBJECT",
    "DOWNSTREAM_LOCAL_URI_SAN",
    "DOWNSTREAM_PEER_CERT",
    "DOWNSTREAM_PEER_CERT_V_END",
    "DOWNSTREAM_PEER_CERT_V_START",
    "DOWNSTREAM_PEER_FINGERPRINT_1",
    "DOWNSTREAM_PEER_FINGERPRINT_256",
    "DOWNSTREAM_PEER_ISSUER",
    "DOWNSTREAM_PEER_SERIAL",
    "DOWNSTREAM_PEER_SUBJECT",
    "DOWNSTREAM_PEER_URI_SAN",
    "DOWNSTREAM_REMOTE_ADDRESS",
    "DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT",
    "DOWNSTREAM_TLS_CIPHER",
    "DOWNSTREAM_TLS_SESSION_ID",
    "DOWNSTREAM_TLS_VERSION",
    "HOSTNAME",
    "PROTOCOL",
    "RESPONSE_CODE_DETAILS",
    "RESPONSE_FLAGS",
    "UPSTREAM_REMOTE_ADDRESS",
];

/// Envoy's limit on the headers that one policy sets.
const MOST_SET: usize = 1000;
/// Envoy's limit on a value once its percent signs are escaped.
const LONGEST_VALUE: usize = 16_384;
/// Envoy's limit on a server name, which a rewritten host becomes.
const LONGEST_HOST: usize = 255;

#[derive(Debug, thiserror::Error)]
pub enum HeaderError {
    #[error("header {0:?} is listed twice")]
    Repeated(Str),
    #[error("header {0:?}: {1}")]
    Refused(Str, String),
    #[error("the Host header can be set on requests, but not removed or set on responses")]
    Host,
    #[error("the new Host must be 1 to {LONGEST_HOST} bytes long")]
    HostLength,
    #[error("more than {MOST_SET} headers are set")]
    TooMany,
}

/// Names that stand for text known at compile time.
pub type Constants<'a> = &'a [(&'a str, &'a str)];

/// A request's policy and a response's.
pub type Written<'a> = [Option<&'a HeadersPolicy>; 2];

pub fn of_route(written: Written<'_>, namespace: &Str) -> Result<HeaderPolicies, Diagnostic> {
    let constants = [("CONTOUR_NAMESPACE", namespace.as_str())];
    both(written, &constants, Topic::RouteError, Reason::ResponseHeaderPolicyInvalid)
}

/// A backend's own changes, laid over those of `globals`.
pub fn of_backend(
    written: Written<'_>,
    globals: Option<&Globals>,
    service: &Key,
    port: u16,
) -> Result<HeaderPolicies, Diagnostic> {
    let defaults = globals.map(|globals| [&globals.request_headers, &globals.response_headers]);
    let [request, response] = [0, 1].map(|side| match defaults.map(|defaults| defaults[side]) {
        Some(default) if !(default.set.is_empty() && default.remove.is_empty()) => {
            Some(Cow::Owned(overlay(default, written[side])))
        }
        _ => written[side].map(Cow::Borrowed),
    });
    if request.is_none() && response.is_none() {
        return Ok(HeaderPolicies::default());
    }
    let constants = [
        ("CONTOUR_NAMESPACE", service.namespace.as_str()),
        ("CONTOUR_SERVICE_NAME", &service.name),
        ("CONTOUR_SERVICE_PORT", &port.to_string()),
    ];
    let merged = [request.as_deref(), response.as_deref()];
    both(merged, &constants, Topic::ServiceError, Reason::ResponseHeadersPolicyInvalid)
}

/// `own`, and what `default` says of the headers that `own` does not set or remove likewise.
fn overlay(default: &HeadersPolicy, own: Option<&HeadersPolicy>) -> HeadersPolicy {
    let Some(own) = own else { return default.clone() };
    let unset = |name: &Str| !own.set.iter().any(|set| set.name.eq_ignore_ascii_case(name));
    let kept = |name: &Str| !own.remove.iter().any(|removed| removed.eq_ignore_ascii_case(name));
    let set = default.set.iter().filter(|header| unset(&header.name)).chain(&own.set);
    let remove = default.remove.iter().filter(|name| kept(name)).chain(&own.remove);
    HeadersPolicy { set: set.cloned().collect(), remove: remove.cloned().collect() }
}

/// Contour spells the reason for a response policy differently on routes and on services.
fn both(
    [for_request, for_response]: Written<'_>,
    constants: Constants<'_>,
    topic: Topic,
    response_reason: Reason,
) -> Result<HeaderPolicies, Diagnostic> {
    let (request, host_rewrite) = request(for_request, constants).map_err(|error| {
        let message = format_args!("requestHeadersPolicy: {error}");
        Diagnostic::new(topic, Reason::RequestHeadersPolicyInvalid, message)
    })?;
    let response = response(for_response, constants).map_err(|error| {
        Diagnostic::new(topic, response_reason, format_args!("responseHeadersPolicy: {error}"))
    })?;
    Ok(HeaderPolicies { request, response, host_rewrite, cookies: Box::default() })
}

pub fn request(
    policy: Option<&HeadersPolicy>,
    constants: Constants<'_>,
) -> Result<(HeaderEdits, Option<HostRewrite>), HeaderError> {
    let Some(policy) = policy else { return Ok(Default::default()) };
    if policy.set.len() > MOST_SET {
        return Err(HeaderError::TooMany);
    }
    let mut host = None;
    let mut set = BTreeMap::new();
    for entry in &policy.set {
        let name = lower_case(&entry.name);
        let refused = |why: String| HeaderError::Refused(entry.name.clone(), why);
        isoline_vet::header_value(&entry.value).map_err(|error| refused(error.to_string()))?;
        if name == "host" {
            host = Some(host_rewrite(&entry.value)?);
            continue;
        }
        check_name(&name)?;
        let value = parse_value(&entry.value, constants);
        if escaped_length(&value) > LONGEST_VALUE {
            return Err(refused(format!("its value is over {LONGEST_VALUE} bytes")));
        }
        if set.insert(name, value).is_some() {
            return Err(HeaderError::Repeated(entry.name.clone()));
        }
    }
    let mut remove = BTreeSet::new();
    for written in &policy.remove {
        let name = lower_case(written);
        check_name(&name)?;
        if !remove.insert(name) {
            return Err(HeaderError::Repeated(written.clone()));
        }
    }
    let (set, remove) = (set.into_iter().collect(), remove.into_iter().collect());
    Ok((HeaderEdits { set, add: Box::default(), remove }, host))
}

pub fn response(
    policy: Option<&HeadersPolicy>,
    constants: Constants<'_>,
) -> Result<HeaderEdits, HeaderError> {
    match request(policy, constants)? {
        (edits, None) => Ok(edits),
        (_, Some(_)) => Err(HeaderError::Host),
    }
}

pub fn check_name(name: &Str) -> Result<(), HeaderError> {
    if *name == "host" {
        return Err(HeaderError::Host);
    }
    isoline_vet::header_name(name)
        .map_err(|error| HeaderError::Refused(name.clone(), error.to_string()))
}

fn host_rewrite(value: &Str) -> Result<HostRewrite, HeaderError> {
    let source = value.split_once("%REQ(").and_then(|(_, rest)| rest.split_once(")%"));
    match source {
        Some((header, _)) if is_word(header) => {
            Ok(HostRewrite::FromHeader(header.to_ascii_lowercase().into()))
        }
        _ => literal_host(value),
    }
}

pub fn literal_host(value: &Str) -> Result<HostRewrite, HeaderError> {
    let fits = (1..=LONGEST_HOST).contains(&value.len());
    fits.then(|| HostRewrite::Literal(value.clone())).ok_or(HeaderError::HostLength)
}

/// A percent sign is literal unless it opens the name of a constant or of a variable.
fn parse_value(text: &str, constants: Constants<'_>) -> HeaderValue {
    let mut parts = Vec::new();
    let mut literal = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once('%') {
        literal.push_str(before);
        let (name, after) = opened.split_once('%').unwrap_or_default();
        if let Some((_, value)) = constants.iter().find(|(known, _)| *known == name) {
            literal.push_str(value);
            rest = after;
        } else if VARIABLES.contains(&name) || names_request_header(name) {
            parts.push(ValuePart::Literal(std::mem::take(&mut literal).into()));
            parts.push(ValuePart::Variable(name.into()));
            rest = after;
        } else {
            literal.push('%');
            rest = opened;
        }
    }
    parts.push(ValuePart::Literal((literal + rest).into()));
    parts.retain(|part| !matches!(part, ValuePart::Literal(text) if text.is_empty()));
    HeaderValue(parts.into())
}

/// `REQ(name)`, with an optional `?alternative` inside and `:length` behind.
fn names_request_header(variable: &str) -> bool {
    let Some((names, tail)) = variable.strip_prefix("REQ(").and_then(|rest| rest.split_once(')'))
    else {
        return false;
    };
    let is_length = |digits: &str| !digits.starts_with('+') && digits.parse::<u32>().is_ok();
    names.splitn(2, '?').all(|name| is_word(name.strip_prefix(':').unwrap_or(name)))
        && (tail.is_empty() || tail.strip_prefix(':').is_some_and(is_length))
}

pub fn is_word(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    !text.is_empty() && text.bytes().all(allowed)
}

fn escaped_length(value: &HeaderValue) -> usize {
    let length = |part: &ValuePart| match part {
        ValuePart::Literal(text) => text.len() + text.matches('%').count(),
        ValuePart::Variable(name) => name.len() + "%%".len(),
    };
    value.0.iter().map(length).sum()
}
