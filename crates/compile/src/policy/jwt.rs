//! JSON web tokens.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashSet;
use isoline_api::httpproxy as wire;
use isoline_base::Str;
use isoline_model::{Diagnostic, DnsFamily, JwtProvider, JwtRequirement, KeyServer, Reason, Topic};

use super::secret::Blame;
use super::{at, timeout, upstream_tls};
use crate::store::Context;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
const BLAME: Blame = Blame::within(
    Topic::JWTVerificationError,
    Reason::RemoteJWKSCACertificateNotDelegated,
    Reason::RemoteJWKSUpstreamValidationInvalid,
);

pub fn providers(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &[wire::JwtProvider],
) -> Result<Box<[JwtProvider]>, Diagnostic> {
    let mut names = HashSet::new();
    if let Some(twice) = written.iter().find(|provider| !names.insert(&provider.name)) {
        let message = format_args!("two of jwtProviders are called {:?}", twice.name);
        return Err(fault(Reason::DuplicateProviderName, message));
    }
    if written.iter().filter(|provider| provider.default).count() > 1 {
        let message = "at most one of jwtProviders can be the default";
        return Err(fault(Reason::MultipleDefaultProvidersSpecified, message));
    }
    let compile = |written: &wire::JwtProvider| {
        provider(context, namespace, written)
            .map_err(|fault| at(format_args!("JWT provider {:?}", written.name), fault))
    };
    written.iter().map(compile).collect()
}

/// What a route asks for on a host with the providers `names`. `None` leaves that to the host.
pub fn requirement(
    written: Option<&wire::JwtVerificationPolicy>,
    names: &[Str],
) -> Result<Option<JwtRequirement>, Diagnostic> {
    let Some(wire::JwtVerificationPolicy { require, disabled }) = written else { return Ok(None) };
    match (require.is_empty(), disabled) {
        (true, _) => Ok((*disabled && !names.is_empty()).then_some(JwtRequirement::Skip)),
        (false, true) => {
            let message = "jwtVerificationPolicy takes either require or disabled, not both";
            Err(fault(Reason::InvalidJWTVerificationPolicy, message))
        }
        _ if names.contains(require) => Ok(Some(JwtRequirement::Provider(require.clone()))),
        _ => {
            let message = format_args!("the virtual host has no JWT provider called {require:?}");
            Err(fault(Reason::JWTProviderNotDefined, message))
        }
    }
}

fn provider(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::JwtProvider,
) -> Result<JwtProvider, Diagnostic> {
    if written.name.is_empty() {
        return Err(fault(Reason::FieldNotValid, "name must be given"));
    }
    let Some(keys) = written.remote_jwks.as_deref() else {
        return Err(fault(Reason::RemoteJWKSURIInvalid, "remoteJWKS must be given"));
    };
    let mut server = locate(&keys.uri)?;
    if let Some(validation) = &keys.validation {
        if !server.tls {
            let message = "remoteJWKS.validation needs an https URI";
            return Err(fault(Reason::RemoteJWKSUpstreamValidationInvalid, message));
        }
        server.validation = Some(upstream_tls::validation(context, namespace, validation, BLAME)?);
    }
    let span = |field: &str, text: &Str, reason| match text.as_str() {
        "" => Ok(None),
        text => timeout::span(text)
            .map(|span| Some(span).filter(|span| !span.is_zero()))
            .map_err(|error| fault(reason, format_args!("remoteJWKS.{field}: {error}"))),
    };
    let timeout = span("timeout", &keys.timeout, Reason::RemoteJWKSTimeoutInvalid)?;
    let cache_duration =
        span("cacheDuration", &keys.cache_duration, Reason::RemoteJWKSCacheDurationInvalid)?;
    server.family = match keys.dns_lookup_family.as_str() {
        "" => None,
        "auto" => Some(DnsFamily::Auto),
        "v4" => Some(DnsFamily::V4),
        "v6" => Some(DnsFamily::V6),
        "all" => Some(DnsFamily::All),
        _ => {
            let message = "remoteJWKS.dnsLookupFamily must be auto, v4 or v6";
            return Err(fault(Reason::RemoteJWKSDNSLookupFamilyInvalid, message));
        }
    };
    Ok(JwtProvider {
        name: written.name.clone(),
        is_default: written.default,
        issuer: written.issuer.clone(),
        audiences: written.audiences.clone(),
        forward: written.forward_jwt,
        keys_uri: keys.uri.clone(),
        keys_server: Arc::new(server),
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        cache_duration,
    })
}

/// The server of a URI.
fn locate(uri: &str) -> Result<KeyServer, Diagnostic> {
    let refused = |reason, why: &dyn Display| fault(reason, format_args!("remoteJWKS.uri {why}"));
    let (tls, rest) = match uri.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
        _ => {
            // Contour takes a leading colon for no URI at all.
            let reason = match uri.starts_with(':') {
                true => Reason::RemoteJWKSURIInvalid,
                false => Reason::RemoteJWKSSchemeInvalid,
            };
            return Err(refused(reason, &"must start with https:// or http://"));
        }
    };
    if !uri.bytes().all(|byte| byte.is_ascii_graphic()) {
        let why = "must have its spaces and other special characters percent-encoded";
        return Err(refused(Reason::RemoteJWKSURIInvalid, &why));
    }
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    // Not quoted, since it may hold a password.
    if authority.contains('@') {
        return Err(refused(Reason::RemoteJWKSURIInvalid, &"cannot name a user"));
    }
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => (host, Some(port)),
        _ => (authority, None),
    };
    let address = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    if address.is_some() != host.contains(':') {
        let why = "must have brackets around an IPv6 address, and around nothing else";
        return Err(refused(Reason::RemoteJWKSURIInvalid, &why));
    }
    let host = address.unwrap_or(host).to_ascii_lowercase();
    isoline_vet::server(&host).map_err(|error| {
        refused(Reason::RemoteJWKSURIInvalid, &format_args!("has a bad host: {error}"))
    })?;
    let port = match port.map(|digits| (digits.starts_with('+'), digits.parse())) {
        None if tls => 443,
        None => 80,
        Some((false, Ok(port @ 1..))) => port,
        Some(_) => {
            return Err(refused(Reason::RemoteJWKSPortInvalid, &"needs a port from 1 to 65535"));
        }
    };
    Ok(KeyServer { host: host.into(), port, tls, validation: None, family: None })
}

fn fault(reason: Reason, message: impl Display) -> Diagnostic {
    Diagnostic::new(Topic::JWTVerificationError, reason, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_gives_its_server() {
        for (uri, host, port, tls) in [
            ("https://Keys.test/a:b", "keys.test", 443, true),
            ("http://keys.test?a@b", "keys.test", 80, false),
            ("http://10.0.0.1:8080/keys", "10.0.0.1", 8080, false),
            ("https://[fd00::1]/keys", "fd00::1", 443, true),
            ("https://[fd00::1]:8443", "fd00::1", 8443, true),
        ] {
            let server = locate(uri).unwrap();
            assert_eq!((server.host.as_str(), server.port, server.tls), (host, port, tls));
        }
        for (uri, reason) in [
            ("keys.test/keys", Reason::RemoteJWKSSchemeInvalid),
            (":/keys", Reason::RemoteJWKSURIInvalid),
            ("https:///keys", Reason::RemoteJWKSURIInvalid),
            ("https://me:pw@keys.test", Reason::RemoteJWKSURIInvalid),
            ("https://keys.test/a b", Reason::RemoteJWKSURIInvalid),
            ("https://[keys.test]", Reason::RemoteJWKSURIInvalid),
            ("https://keys.test:0", Reason::RemoteJWKSPortInvalid),
            ("https://keys.test:65536", Reason::RemoteJWKSPortInvalid),
        ] {
            assert_eq!(locate(uri).unwrap_err().reason, reason, "{uri}");
        }
    }
}
