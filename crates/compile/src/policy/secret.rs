//! References to Secrets, and delegation.

use std::sync::Arc;

use isoline_base::{Key, Str};
use isoline_model::{Bundle, Certificate, Diagnostic, Reason, Topic};

use crate::store::{BundleKind, Context, Lookup, Vetted};

#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error(
        "Secret {secret} is not delegated to namespace {user}; add a TLSCertificateDelegation in \
         namespace {}", secret.namespace
    )]
    NotDelegated { secret: Key, user: Str },
    #[error("Secret {0} is outside the root namespaces; move it to one of them")]
    OutOfReach(Key),
    #[error("Secret {0} does not exist")]
    Missing(Key),
    #[error("Secret {0} is unusable: {1}")]
    Unusable(Key, Arc<str>),
}

/// What a status calls the two ways in which one kind of reference can fail.
#[derive(Clone, Copy)]
pub struct Blame {
    pub not_delegated: (Topic, Reason),
    pub not_valid: (Topic, Reason),
}

impl Blame {
    pub const fn within(topic: Topic, not_delegated: Reason, not_valid: Reason) -> Self {
        Self { not_delegated: (topic, not_delegated), not_valid: (topic, not_valid) }
    }

    pub fn on(self, error: &SecretError) -> Diagnostic {
        let (topic, reason) = match error {
            SecretError::NotDelegated { .. } => self.not_delegated,
            _ => self.not_valid,
        };
        Diagnostic::new(topic, reason, error)
    }
}

/// Reads `name` or `namespace/name`.
pub fn key(reference: &Str, default_namespace: &Str) -> Key {
    match reference.split_once('/') {
        Some((namespace, name)) => Key::new(namespace, name),
        None => Key::new(default_namespace.clone(), reference.clone()),
    }
}

/// The certificate and key in `secret`, for an object in the namespace `user`.
pub fn certificate(
    context: &mut Context<'_>,
    secret: &Key,
    user: &Str,
) -> Result<Arc<Certificate>, SecretError> {
    permit(context, secret, user)?;
    present(context.certificate(secret), secret)
}

/// The bundle in the Secret that an object in the namespace `user` calls `reference`.
pub fn bundle(
    context: &mut Context<'_>,
    kind: BundleKind,
    reference: &Str,
    user: &Str,
) -> Result<Arc<Bundle>, SecretError> {
    bundle_at(context, kind, &key(reference, user), user)
}

/// The bundle in `secret`, for an object in the namespace `user`.
pub fn bundle_at(
    context: &mut Context<'_>,
    kind: BundleKind,
    secret: &Key,
    user: &Str,
) -> Result<Arc<Bundle>, SecretError> {
    permit(context, secret, user)?;
    present(context.bundle(kind, secret), secret)
}

/// The bundle in a ConfigMap, or why there is none.
pub fn config_map_bundle(context: &mut Context<'_>, key: &Key) -> Result<Arc<Bundle>, String> {
    let found = context.config_map_bundle(key);
    let vetted =
        found.ok_or_else(|| format!("ConfigMap {key} does not exist, or has no ca.crt"))?;
    vetted.map_err(|why| format!("ConfigMap {key} is unusable: {why}"))
}

fn permit(context: &mut Context<'_>, secret: &Key, user: &Str) -> Result<(), SecretError> {
    if !context.may_use_secret(secret, user) {
        Err(SecretError::NotDelegated { secret: secret.clone(), user: user.clone() })
    } else if !context.settings().reads_secrets_in(&secret.namespace) {
        Err(SecretError::OutOfReach(secret.clone()))
    } else {
        Ok(())
    }
}

fn present<T>(found: Lookup<Vetted<T>>, secret: &Key) -> Result<Arc<T>, SecretError> {
    match found {
        Lookup::Present(vetted) => vetted.map_err(|why| SecretError::Unusable(secret.clone(), why)),
        Lookup::Absent | Lookup::Pending => Err(SecretError::Missing(secret.clone())),
    }
}
