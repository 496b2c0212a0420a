//! TLS termination.

use isoline_base::{Key, Str};
use isoline_model::{Diagnostic, HostTls, Reason, TlsVersion, Topic};

use super::ignored;
use crate::store::{Context, Lookup};

/// TLS settings as their author wrote them.
pub struct Written<'a> {
    /// The namespace of the object that they stand in.
    pub namespace: &'a Str,
    pub secret: Key,
    pub min_version: &'a str,
    pub max_version: &'a str,
}

/// Reads `name` or `namespace/name`.
pub fn secret_key(reference: &Str, default_namespace: &Str) -> Key {
    match reference.split_once('/') {
        Some((namespace, name)) => Key::new(namespace, name),
        None => Key::new(default_namespace.clone(), reference.clone()),
    }
}

pub fn compile(
    context: &mut Context<'_>,
    written: &Written<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<HostTls, Diagnostic> {
    let Written { namespace, secret, .. } = written;
    let fault = |reason, message: String| Diagnostic::new(Topic::TLSError, reason, message);
    let unusable = |why: &str| fault(Reason::SecretNotValid, format!("Secret {secret} {why}"));

    if !context.may_use_secret(secret, namespace) {
        let message = format!(
            "Secret {secret} is not delegated to namespace {namespace}; add a \
             TLSCertificateDelegation in namespace {}",
            secret.namespace
        );
        return Err(fault(Reason::DelegationNotPermitted, message));
    }
    if !context.settings().is_root_namespace(&secret.namespace) {
        return Err(unusable("is outside the root namespaces; move it to one of them"));
    }
    let certificate = match context.certificate(secret) {
        Lookup::Present(vetted) => {
            vetted.map_err(|why| unusable(&format!("is unusable: {why}")))?
        }
        Lookup::Absent | Lookup::Pending => return Err(unusable("does not exist")),
    };
    let min_version = version(written.min_version, warnings).unwrap_or(TlsVersion::V1_2);
    let max_version = version(written.max_version, warnings).unwrap_or(TlsVersion::V1_3);
    if min_version > max_version {
        let message = "the minimum TLS version is above the maximum".to_owned();
        return Err(fault(Reason::TLSConfigNotValid, message));
    }
    Ok(HostTls { certificate, min_version, max_version, policy: None })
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
