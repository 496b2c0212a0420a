//! Redirects, both those that the proxy gives and those that it follows, and direct responses.

use std::collections::BTreeSet;
use std::fmt::Display;

use isoline_api::httpproxy as wire;
use isoline_base::Str;
use isoline_model::{
    CrossScheme, Diagnostic, DirectResponse, HeaderEdits, InternalRedirect, Reason, Redirect,
    RedirectPath, Topic,
};

use super::host::lower_case;

const STATUS_RULE: &str = "must be 301, 302, 303, 307 or 308";

pub fn external(
    written: &wire::RedirectPolicy,
    headers: HeaderEdits,
) -> Result<Redirect, Diagnostic> {
    let fault = |why: &dyn Display| {
        let message = format_args!("requestRedirectPolicy: {why}");
        Diagnostic::new(Topic::RouteError, Reason::RequestRedirectPolicy, message)
    };
    let given = |text: &Str| (!text.is_empty()).then(|| text.clone());
    if !matches!(written.scheme.as_str(), "" | "http" | "https") {
        return Err(fault(&"scheme must be http or https"));
    }
    let host = given(&written.hostname).as_ref().map(lower_case);
    if let Some(Err(error)) = host.as_deref().map(isoline_vet::server) {
        return Err(fault(&format_args!("hostname: {error}")));
    }
    let port = written.port.map(|port| u16::try_from(port).ok().filter(|&port| port > 0));
    let port = port.map(|port| port.ok_or_else(|| fault(&"port must be from 1 to 65535")));
    let path = match (given(&written.path), given(&written.prefix)) {
        (Some(_), Some(_)) => return Err(fault(&"give either path or prefix, not both")),
        (whole, prefix) => whole.map(RedirectPath::Whole).or(prefix.map(RedirectPath::Prefix)),
    };
    if let Some(RedirectPath::Whole(text) | RedirectPath::Prefix(text)) = &path {
        if !text.starts_with('/') {
            return Err(fault(&format_args!("{text:?} must start with /")));
        }
        isoline_vet::path(text).map_err(|error| fault(&format_args!("{text:?}: {error}")))?;
    }
    let status = status(written.status_code)
        .ok_or_else(|| fault(&format_args!("statusCode {STATUS_RULE}")))?;
    let scheme = given(&written.scheme);
    Ok(Redirect {
        scheme,
        host,
        port: port.transpose()?,
        port_if_named: None,
        path,
        status,
        headers,
    })
}

pub fn internal(written: &wire::InternalRedirectPolicy) -> Result<InternalRedirect, Diagnostic> {
    let fault = |why: &dyn Display| field_fault("internalRedirectPolicy", why);
    let limit = u32::try_from(written.max_internal_redirects)
        .map_err(|_| fault(&"maxInternalRedirects must be from 0 to 4294967295"))?;
    let statuses = written.redirect_response_codes.iter().map(|&code| status(code).map(u32::from));
    let statuses: BTreeSet<_> = (statuses.collect::<Option<_>>())
        .ok_or_else(|| fault(&format_args!("redirectResponseCodes {STATUS_RULE}")))?;
    let cross_scheme = match written.allow_cross_scheme_redirect.as_str() {
        "" | "Never" => CrossScheme::Never,
        "SafeOnly" => CrossScheme::SafeOnly,
        "Always" => CrossScheme::Always,
        _ => return Err(fault(&"allowCrossSchemeRedirect must be Never, SafeOnly or Always")),
    };
    Ok(InternalRedirect {
        limit: (limit > 1).then_some(limit),
        statuses: statuses.into_iter().collect(),
        cross_scheme,
        no_repeats: written.deny_repeated_route_redirect,
    })
}

pub fn direct(
    written: &wire::DirectResponsePolicy,
    headers: HeaderEdits,
) -> Result<DirectResponse, Diagnostic> {
    const LONGEST: usize = DirectResponse::LONGEST_BODY;
    let fault = |why: &dyn Display| field_fault("directResponsePolicy", why);
    let Ok(status @ 200..600) = u16::try_from(written.status_code) else {
        return Err(fault(&"statusCode must be from 200 to 599"));
    };
    if written.body.len() > LONGEST {
        return Err(fault(&format_args!("body is over {LONGEST} bytes; serve it from a backend")));
    }
    Ok(DirectResponse { status, body: written.body.clone(), headers })
}

fn status(written: i64) -> Option<u16> {
    u16::try_from(written).ok().filter(|status| matches!(status, 301..=303 | 307 | 308))
}

fn field_fault(field: &str, why: &dyn Display) -> Diagnostic {
    Diagnostic::new(Topic::RouteError, Reason::FieldNotValid, format_args!("{field}: {why}"))
}
