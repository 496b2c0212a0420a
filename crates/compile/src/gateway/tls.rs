//! A Gateway's certificates, and what it asks of its clients'.

use std::sync::Arc;

use isoline_api::gateway::{self as wire, FrontendTls, Reference, SecretRef, ValidationMode};
use isoline_api::record::{FieldFault, Gateway};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Bundle, Cause, Certificate, CertificateDetails, ClientValidation};

use super::Fault;
use super::rules::ClientCertificate;
use crate::policy::secret;
use crate::store::{BundleKind, Context};

/// The fields of a Gateway in which a fault cannot have been meant for `spec.tls`.
const UNRELATED: [&str; 6] = [
    "spec.listeners",
    "spec.addresses",
    "spec.infrastructure",
    "spec.allowedListeners",
    "spec.defaultScope",
    "spec.gatewayClassName",
];

/// What a Gateway asks of the clients of its HTTPS listeners, and of its ListenerSets'.
#[derive(PartialEq)]
pub(super) enum Frontend {
    Written(Option<FrontendTls>),
    /// A field that cannot be read may be a misspelt demand for certificates.
    InDoubt,
}

fn doubt(gateway: &Gateway) -> Option<&FieldFault> {
    gateway.faults.iter().find(|fault| UNRELATED.iter().all(|it| !fault.path.starts_with(it)))
}

impl Frontend {
    pub fn of(gateway: &Gateway) -> Self {
        doubt(gateway)
            .map_or_else(|| Self::Written(gateway.spec.tls.frontend.clone()), |_| Self::InDoubt)
    }

    /// Whether any port lets clients in that fail its check.
    pub fn is_lenient(&self) -> bool {
        let Self::Written(Some(FrontendTls { default, per_port })) = self else { return false };
        let all = per_port.iter().map(|port| &port.tls).chain([default]);
        all.filter_map(|tls| tls.validation.as_ref()).any(falls_back)
    }

    /// Fails if clients of `port` are to be checked and cannot be. References that cannot be used
    /// go to `unresolved`, and the rest are trusted.
    pub fn validation(
        &self,
        context: &mut Context<'_>,
        gateway: &Key,
        port: u16,
        unresolved: &mut Vec<Fault>,
    ) -> Result<Option<ClientValidation>, Fault> {
        let Self::Written(frontend) = self else {
            let message =
                "a field of the Gateway that may concern clients' certificates is invalid";
            return Err(Fault::unsupported(message));
        };
        let Some(FrontendTls { default, per_port }) = frontend else { return Ok(None) };
        let tls = per_port.iter().find(|it| it.port == port).map_or(default, |it| &it.tls);
        let Some(written) = &tls.validation else { return Ok(None) };
        let owner = ObjectRef::new(Kind::Gateway, gateway.clone());
        let bundles = (written.ca_certificate_refs.iter())
            .filter_map(|it| bundle(context, &owner, it).map_err(|it| unresolved.push(it)).ok());
        let Some(authority) = bundles.reduce(joined) else {
            let message = "none of the caCertificateRefs for its port can be used";
            return Err(Fault::new(Cause::NoValidCACertificate, message));
        };
        let lenient = falls_back(written);
        // The backend is left to check it, and so gets the certificate and none of its claims.
        let details = CertificateDetails { cert: true, chain: true, ..Default::default() };
        Ok(Some(ClientValidation {
            authority: Some(authority),
            revocations: None,
            leaf_revocation_only: false,
            optional: lenient,
            skip_verification: lenient,
            forward: lenient.then_some(details),
        }))
    }
}

fn falls_back(written: &wire::ClientValidation) -> bool {
    written.mode == ValidationMode::AllowInsecureFallback
}

fn joined(first: Arc<Bundle>, second: Arc<Bundle>) -> Arc<Bundle> {
    let Key { namespace, name } = &second.secret;
    let name = format!("{}+{namespace}:{name}", first.secret.name);
    let pem = [&first.pem[..], &second.pem[..]].join(&b'\n').into();
    Arc::new(Bundle { secret: Key::new(first.secret.namespace.clone(), name), pem })
}

fn bundle(
    context: &mut Context<'_>,
    owner: &ObjectRef,
    written: &Reference,
) -> Result<Arc<Bundle>, Fault> {
    let Some(kind) = [Kind::ConfigMap, Kind::Secret].into_iter().find(|&it| written.is(it)) else {
        let Reference { group, kind, name, .. } = written;
        let message = format!("{name} is a {kind} of group {group:?}, not a ConfigMap or a Secret");
        return Err(Fault::new(Cause::InvalidCACertificateKind, message));
    };
    let key = permitted(context, owner, kind, written.key(&owner.key.namespace))?;
    let found = match kind {
        Kind::Secret => secret::bundle_at(context, BundleKind::Authorities, &key, &key.namespace)
            .map_err(|error| error.to_string()),
        _ => secret::config_map_bundle(context, &key),
    };
    found.map_err(|why| Fault::new(Cause::InvalidCACertificateRef, why))
}

/// Comes before any look at the target, so that a status cannot tell whether it exists.
fn permitted(
    context: &mut Context<'_>,
    owner: &ObjectRef,
    kind: Kind,
    key: Key,
) -> Result<Key, Fault> {
    let ObjectRef { kind: from, key: Key { namespace, .. } } = owner;
    if context.may_refer(*from, namespace, kind, &key) {
        return Ok(key);
    }
    let message = format_args!(
        "no ReferenceGrant in namespace {} lets a {from} of namespace {namespace} use {kind} {}",
        key.namespace, key.name
    );
    Err(Fault::new(Cause::RefNotPermitted, message))
}

fn secret_key(
    context: &mut Context<'_>,
    owner: &ObjectRef,
    written: &SecretRef,
    invalid: Cause,
) -> Result<Key, Fault> {
    if !written.is(Kind::Secret) {
        let SecretRef { group, kind, name, .. } = written;
        let message = format_args!("{name} is a {kind} of group {group:?}, not a Secret");
        return Err(Fault::new(invalid, message));
    }
    permitted(context, owner, Kind::Secret, written.key(&owner.key.namespace))
}

/// The key pair that `owner` refers to. `invalid` is the cause of any fault but a missing grant.
pub(super) fn certificate(
    context: &mut Context<'_>,
    owner: &ObjectRef,
    written: &SecretRef,
    invalid: Cause,
) -> Result<Arc<Certificate>, Fault> {
    let key = secret_key(context, owner, written, invalid)?;
    secret::certificate(context, &key, &key.namespace).map_err(|error| Fault::new(invalid, error))
}

/// Reads no Secret.
pub(super) fn client_certificate(
    context: &mut Context<'_>,
    key: &Key,
    gateway: &Gateway,
) -> ClientCertificate {
    if doubt(gateway).is_some_and(|fault| fault.path.starts_with("spec.tls.backend")) {
        return ClientCertificate::Invalid;
    }
    let Some(written) = &gateway.spec.tls.backend.client_certificate_ref else {
        return ClientCertificate::None;
    };
    let owner = ObjectRef::new(Kind::Gateway, key.clone());
    secret_key(context, &owner, written, Cause::InvalidClientCertificateRef)
        .map_or(ClientCertificate::Invalid, ClientCertificate::Secret)
}
