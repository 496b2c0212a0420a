//! Cross-origin resource sharing.

use std::fmt::Display;
use std::time::Duration;

use isoline_api::httpproxy::CorsPolicy;
use isoline_base::Str;
use isoline_model::{Cors, Diagnostic, Origin, Reason, Timeout, Topic};

use super::{ignored, timeout};

pub fn compile(written: &CorsPolicy, warnings: &mut Vec<Diagnostic>) -> Result<Cors, Diagnostic> {
    if written.allow_origin.is_empty() || written.allow_methods.is_empty() {
        return Err(fault("give at least one of allowOrigin and one of allowMethods"));
    }
    let origins = written.allow_origin.iter().map(|text| origin(text, warnings));
    let max_age = match written.max_age.as_str() {
        "" => Timeout::Default,
        text => match timeout::span(text).map_err(|error| fault(format!("maxAge: {error}")))? {
            Duration::ZERO => Timeout::Disabled,
            age => Timeout::After(age),
        },
    };
    Ok(Cors {
        origins: origins.collect::<Result<_, _>>()?,
        methods: tokens("allowMethods", &written.allow_methods)?,
        allowed_headers: tokens("allowHeaders", &written.allow_headers)?,
        exposed_headers: tokens("exposeHeaders", &written.expose_headers)?,
        max_age,
        allow_credentials: written.allow_credentials,
        allow_private_network: written.allow_private_network,
        answers_every_preflight: false,
    })
}

fn origin(text: &Str, warnings: &mut Vec<Diagnostic>) -> Result<Origin, Diagnostic> {
    if text.is_empty() {
        return Err(fault("an entry of allowOrigin is empty"));
    }
    if *text == "*" {
        return Ok(Origin::Exact(text.clone()));
    }
    if !is_scheme_and_host(text) {
        isoline_vet::regex(text).map_err(|error| {
            fault(format_args!("origin {text:?} is neither scheme://host nor a regex: {error}"))
        })?;
        return Ok(Origin::Regex(text.clone()));
    }
    if text.contains(['*', '(', '$']) {
        let why = r"it is compared as plain text; write a pattern as https://.*\.example\.com";
        warnings.push(ignored(format_args!("the pattern in origin {text:?}"), why));
    }
    Ok(Origin::Exact(text.clone()))
}

/// Takes whatever a URL's host may hold, as Contour does, so that no text which it compares
/// literally becomes a pattern here and lets more origins in.
fn is_scheme_and_host(text: &str) -> bool {
    let Some((scheme, authority)) = text.split_once("://") else { return false };
    let in_scheme = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
    let in_host = |c: char| {
        c.is_ascii_alphanumeric() || !c.is_ascii() || "-._~!$&'()*+,;=:[]<>\"".contains(c)
    };
    let after_host = match authority.starts_with('[') {
        true => authority.rsplit_once(']').map(|(_, rest)| rest),
        false => Some(authority.rfind(':').map_or("", |colon| &authority[colon..])),
    };
    let is_port = |rest: &str| {
        rest.strip_prefix(':').is_some_and(|port| port.bytes().all(|byte| byte.is_ascii_digit()))
    };
    scheme.starts_with(|c: char| c.is_ascii_lowercase())
        && scheme.chars().all(in_scheme)
        && !authority.is_empty()
        && authority.chars().all(in_host)
        && after_host.is_some_and(|rest| rest.is_empty() || is_port(rest))
}

fn tokens(field: &str, written: &[Str]) -> Result<Box<[Str]>, Diagnostic> {
    for token in written {
        isoline_vet::match_header_name(token)
            .map_err(|error| fault(format_args!("{field}: {token:?}: {error}")))?;
    }
    Ok(written.into())
}

fn fault(why: impl Display) -> Diagnostic {
    Diagnostic::new(Topic::CORSError, Reason::PolicyDidNotParse, format_args!("corsPolicy: {why}"))
}

#[cfg(test)]
mod tests {
    use super::is_scheme_and_host;

    #[test]
    fn only_what_could_be_an_origin_is_compared_as_text() {
        for text in ["https://a.test", "http://a.test:80", "http://[::1]:80", "https://*.a.test"] {
            assert!(is_scheme_and_host(text), "{text}");
        }
        for pattern in [
            r"https://.*\.a\.test",
            "https?://a.test",
            "https://[a-z]+.a.test",
            "http://a.test:[0-9]+",
            "https://a.test/",
            "a.test",
        ] {
            assert!(!is_scheme_and_host(pattern), "{pattern}");
        }
    }
}
