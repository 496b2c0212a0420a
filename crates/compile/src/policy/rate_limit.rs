//! Local and global rate limits.

use std::time::Duration;

use isoline_api::httpproxy as wire;
use isoline_base::Str;
use isoline_model::{Descriptor, DescriptorEntry, Diagnostic, LocalRateLimit, RateLimits};

use super::headers::{self, HeaderError};
use super::host::lower_case;
use super::{header_match, ignored};
use crate::Globals;

/// Envoy's limit on the headers of a local refusal.
const MOST_HEADERS: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum RateLimitError {
    #[error("local.requests is {0}; use a number from 1 to 4294967295")]
    Requests(i64),
    #[error("local.burst is {0}; use 0 or more, and at most 4294967295 together with requests")]
    Burst(i64),
    #[error("local.unit is {0:?}; use second, minute or hour")]
    Unit(Str),
    #[error("local.responseStatusCode is {0}, which Envoy does not know; use one such as 429")]
    Status(i64),
    #[error("local.responseHeadersToAdd has more than {MOST_HEADERS} headers")]
    TooManyHeaders,
    #[error("local.responseHeadersToAdd: {0}")]
    Header(#[from] HeaderError),
    #[error("descriptors[{0}]: {1}")]
    Descriptor(usize, String),
}

/// A host's limits, with the operator's default if it neither gives descriptors nor opts out.
pub fn of_host(
    written: Option<&wire::RateLimitPolicy>,
    globals: &Globals,
    warnings: &mut Vec<Diagnostic>,
) -> Result<RateLimits, RateLimitError> {
    let RateLimits { local, global } = of_route(written, globals, warnings)?;
    let global = global.map_or_else(|| default_descriptors(globals), Ok)?;
    Ok(RateLimits { local, global: (!global.is_empty()).then_some(global) })
}

pub fn of_route(
    written: Option<&wire::RateLimitPolicy>,
    globals: &Globals,
    warnings: &mut Vec<Diagnostic>,
) -> Result<RateLimits, RateLimitError> {
    let Some(written) = written else { return Ok(RateLimits::default()) };
    let local = written.local.as_deref().map(local).transpose()?;
    let Some(global) = written.global.as_deref() else {
        return Ok(RateLimits { local, global: None });
    };
    let descriptors = descriptors(global, warnings)?;
    let has_service = globals.rate_limit_service.is_some();
    if !global.descriptors.is_empty() && (global.disabled || !has_service) {
        let why = match global.disabled {
            true => "the policy is disabled",
            false => "no rateLimitService is configured",
        };
        warnings.push(ignored("rateLimitPolicy.global.descriptors", why));
    }
    let replaces = has_service && (global.disabled || !descriptors.is_empty());
    Ok(RateLimits { local, global: replaces.then_some(descriptors) })
}

pub fn default_descriptors(globals: &Globals) -> Result<Box<[Descriptor]>, RateLimitError> {
    let policy = globals.rate_limit_service.as_ref().and_then(|it| it.default_policy.as_ref());
    policy.map_or(Ok(Box::default()), |policy| descriptors(policy, &mut Vec::new()))
}

fn local(written: &wire::LocalRateLimit) -> Result<LocalRateLimit, RateLimitError> {
    let refill = (u32::try_from(written.requests).ok().filter(|&requests| requests > 0))
        .ok_or(RateLimitError::Requests(written.requests))?;
    let capacity = (u32::try_from(written.burst).ok().and_then(|burst| burst.checked_add(refill)))
        .ok_or(RateLimitError::Burst(written.burst))?;
    let seconds = match written.unit.as_str() {
        "second" => 1,
        "minute" => 60,
        "hour" => 3600,
        _ => return Err(RateLimitError::Unit(written.unit.clone())),
    };
    let status = match u16::try_from(written.response_status_code) {
        Ok(0) => None,
        Ok(known @ (400..=417 | 421..=424 | 426 | 428 | 429 | 431 | 500..=508 | 510 | 511)) => {
            Some(known)
        }
        _ => return Err(RateLimitError::Status(written.response_status_code)),
    };
    if written.response_headers_to_add.len() > MOST_HEADERS {
        return Err(RateLimitError::TooManyHeaders);
    }
    let set = written.response_headers_to_add.clone();
    let edits = headers::response(Some(&wire::HeadersPolicy { set, remove: [].into() }), &[])?;
    let interval = Duration::from_secs(seconds);
    Ok(LocalRateLimit { capacity, refill, interval, status, headers: edits.set })
}

fn descriptors(
    written: &wire::GlobalRateLimit,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Box<[Descriptor]>, RateLimitError> {
    let compile = |(index, descriptor): (usize, &wire::Descriptor)| {
        if descriptor.entries.is_empty() {
            return Err(RateLimitError::Descriptor(index, "it needs at least one entry".into()));
        }
        let entries = descriptor.entries.iter().map(|written| entry(written, warnings));
        let entries: Result<_, _> = entries.collect();
        entries.map(Descriptor).map_err(|why| RateLimitError::Descriptor(index, why))
    };
    written.descriptors.iter().filter(|_| !written.disabled).enumerate().map(compile).collect()
}

fn entry(
    written: &wire::DescriptorEntry,
    warnings: &mut Vec<Diagnostic>,
) -> Result<DescriptorEntry, String> {
    let given = |text: &Str, field: &str| match text.is_empty() {
        true => Err(format!("{field} must be given")),
        false => Ok(text.clone()),
    };
    let wire::DescriptorEntry {
        generic_key,
        request_header,
        request_header_value_match,
        remote_address,
    } = written;
    match (generic_key, request_header, request_header_value_match, remote_address) {
        (Some(fixed), None, None, None) => {
            let value = given(&fixed.value, "genericKey.value")?;
            Ok(DescriptorEntry::Fixed { key: fixed.key.clone(), value })
        }
        (None, Some(header), None, None) => {
            let name = lower_case(&header.header_name);
            isoline_vet::match_header_name(&name)
                .map_err(|error| format!("requestHeader.headerName: {error}"))?;
            let key = given(&header.descriptor_key, "requestHeader.descriptorKey")?;
            Ok(DescriptorEntry::Header { name, key })
        }
        (None, None, Some(test), None) => {
            let headers = test.headers.iter().map(|each| header_match::compile(each, warnings));
            let headers: Result<Box<_>, _> = headers.filter_map(Result::transpose).collect();
            let headers = headers.map_err(|fault| fault.message)?;
            if headers.is_empty() {
                return Err("requestHeaderValueMatch needs at least one test of a header".into());
            }
            let value = given(&test.value, "requestHeaderValueMatch.value")?;
            Ok(DescriptorEntry::HeaderMatch { headers, expected: test.expect_match, value })
        }
        (None, None, None, Some(_)) => Ok(DescriptorEntry::RemoteAddress),
        _ => Err("each entry needs exactly one of genericKey, requestHeader, \
                  requestHeaderValueMatch and remoteAddress"
            .into()),
    }
}
