//! TLS termination.

use std::sync::Arc;

use isoline_base::{Key, Str};
use isoline_model::{Certificate, Diagnostic, HostTls, Reason, TlsVersion, Topic};

use super::ignored;
use super::secret::{self, Blame};
use crate::store::Context;

const OWN: Blame =
    Blame::within(Topic::TLSError, Reason::DelegationNotPermitted, Reason::SecretNotValid);
const FALLBACK: Blame =
    Blame::within(Topic::TLSError, Reason::FallbackNotDelegated, Reason::FallbackNotValid);

/// TLS settings as their author wrote them.
pub struct Written<'a> {
    /// The namespace of the object that they stand in.
    pub namespace: &'a Str,
    pub secret: Key,
    pub min_version: &'a str,
    pub max_version: &'a str,
}

/// The versions are those that both the author and the operator allow.
pub fn compile(
    context: &mut Context<'_>,
    written: &Written<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<HostTls, Diagnostic> {
    let certificate = secret::certificate(context, &written.secret, written.namespace)
        .map_err(|error| OWN.on(&error))?;
    let fault = |message| Diagnostic::new(Topic::TLSError, Reason::TLSConfigNotValid, message);
    let min_version = version(written.min_version, warnings).unwrap_or(TlsVersion::V1_2);
    let max_version = version(written.max_version, warnings).unwrap_or(TlsVersion::V1_3);
    if min_version > max_version {
        return Err(fault("the minimum TLS version is above the maximum"));
    }
    let globals = &context.settings().globals;
    let min_version = min_version.max(globals.min_tls_version);
    let max_version = max_version.min(globals.max_tls_version);
    if min_version > max_version {
        return Err(fault("the global TLS settings forbid the only version given; allow both"));
    }
    Ok(HostTls { certificate, min_version, max_version, policy: None })
}

/// What a host in `namespace` presents to clients that name no server.
pub fn fallback(
    context: &mut Context<'_>,
    namespace: &Str,
) -> Result<Arc<Certificate>, Diagnostic> {
    let Some(secret) = &context.settings().globals.fallback_certificate else {
        let message = "enableFallbackCertificate needs tls.fallback-certificate in the \
                       controller's configuration";
        return Err(Diagnostic::new(Topic::TLSError, Reason::FallbackNotPresent, message));
    };
    secret::certificate(context, secret, namespace).map_err(|error| FALLBACK.on(&error))
}

fn version(text: &str, warnings: &mut Vec<Diagnostic>) -> Option<TlsVersion> {
    match text {
        "1.2" => Some(TlsVersion::V1_2),
        "1.3" => Some(TlsVersion::V1_3),
        "" => None,
        _ => {
            warnings.push(ignored(format_args!("the TLS version {text:?}"), "use 1.2 or 1.3"));
            None
        }
    }
}
