//! TLS from the proxy to a server.

use std::sync::Arc;

use isoline_api::httpproxy as wire;
use isoline_base::Str;
use isoline_model::{
    Certificate, Diagnostic, Reason, Topic, Trust, UpstreamProtocol, UpstreamValidation,
};

use super::secret::{self, Blame};
use crate::store::{BundleKind, Context};

/// Envoy's limit on a server name, which a subject name may become.
const LONGEST_NAME: usize = 255;

pub fn is_used_by(protocol: UpstreamProtocol) -> bool {
    matches!(protocol, UpstreamProtocol::Tls | UpstreamProtocol::H2)
}

pub fn validation(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::UpstreamValidation,
    blame: Blame,
) -> Result<UpstreamValidation, Diagnostic> {
    let fault = |why| Err(Diagnostic::new(blame.not_valid.0, blame.not_valid.1, why));
    if written.ca_secret.is_empty() || written.subject_name.is_empty() {
        return fault("validation needs both caSecret and subjectName");
    }
    let authority = secret::bundle(context, BundleKind::Authorities, &written.ca_secret, namespace)
        .map_err(|error| blame.on(&error))?;
    let names: Box<[Str]> = match written.subject_names.first() {
        None => [written.subject_name.clone()].into(),
        Some(first) if *first == written.subject_name => written.subject_names.clone(),
        Some(_) => return fault("the first of validation.subjectNames must be subjectName"),
    };
    let is_name =
        |name: &Str| (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control);
    if !names.iter().all(is_name) {
        return fault("a subject name must be 1 to 255 bytes long, without control characters");
    }
    Ok(UpstreamValidation { authority: Trust::Secret(authority), names, uris: Box::default() })
}

/// What the proxy presents, if the operator has chosen anything. It needs no delegation.
pub fn client_certificate(
    context: &mut Context<'_>,
) -> Result<Option<Arc<Certificate>>, Diagnostic> {
    let Some(key) = &context.settings().globals.client_certificate else { return Ok(None) };
    secret::certificate(context, key, &key.namespace).map(Some).map_err(|error| {
        let message = format_args!("tls.envoy-client-certificate: {error}");
        Diagnostic::new(Topic::TLSError, Reason::SecretNotValid, message)
    })
}
