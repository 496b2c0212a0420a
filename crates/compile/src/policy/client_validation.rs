//! Clients' certificates.

use isoline_api::httpproxy as wire;
use isoline_base::Str;
use isoline_model::{CertificateDetails, ClientValidation, Diagnostic, Reason, Topic};

use super::secret::{self, Blame};
use super::{at, ignored};
use crate::store::{BundleKind, Context};

const BLAME: Blame =
    Blame::within(Topic::TLSError, Reason::DelegationNotPermitted, Reason::ClientValidationInvalid);

pub fn compile(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::ClientValidation,
    warnings: &mut Vec<Diagnostic>,
) -> Result<ClientValidation, Diagnostic> {
    let mut bundle = |field, kind, reference: &Str| {
        let found =
            (!reference.is_empty()).then(|| secret::bundle(context, kind, reference, namespace));
        found.transpose().map_err(|error| at(field, BLAME.on(&error)))
    };
    let authority = bundle("caSecret", BundleKind::Authorities, &written.ca_secret);
    let revocations = bundle("crlSecret", BundleKind::Revocations, &written.crl_secret);
    let (authority, revocations) = (authority?, revocations?);

    let fault = |why| Err(Diagnostic::new(Topic::TLSError, Reason::ClientValidationInvalid, why));
    if authority.is_none() && !written.skip_client_cert_validation {
        return fault("clientValidation needs a caSecret, or skipClientCertValidation");
    }
    if authority.is_none() && revocations.is_some() {
        return fault("crlSecret needs a caSecret");
    }
    if revocations.is_none() && written.crl_only_verify_leaf_cert {
        warnings.push(ignored("crlOnlyVerifyLeafCert", "there is no crlSecret"));
    }
    let forward = written.forward_client_certificate.as_deref().map(|details| {
        let &wire::ClientCertificateDetails { subject, cert, chain, dns, uri } = details;
        CertificateDetails { subject, cert, chain, dns, uri }
    });
    Ok(ClientValidation {
        leaf_revocation_only: written.crl_only_verify_leaf_cert && revocations.is_some(),
        optional: written.optional_client_certificate,
        skip_verification: written.skip_client_cert_validation,
        authority,
        revocations,
        forward,
    })
}
