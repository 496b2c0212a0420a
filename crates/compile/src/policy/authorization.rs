//! External authorization.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_api::httpproxy as wire;
use isoline_base::{Key, Str};
use isoline_model::{
    Authorization, AuthorizationBody, AuthorizationPolicy, Diagnostic, Extension, Reason, Timeout,
    Topic,
};

use super::timeout;

const API_VERSION: &str = "projectcontour.io/v1alpha1";
const DEFAULT_BODY_BYTES: u32 = 1024;

/// How a server is asked, whichever it is.
#[derive(Default)]
pub struct Terms {
    timeout: Timeout,
    fail_open: bool,
    body: Option<AuthorizationBody>,
}

impl Terms {
    pub fn read(written: &wire::Authorization) -> Result<Self, Diagnostic> {
        let version = written.extension_ref.as_ref().map_or("", |named| &named.api_version);
        if !matches!(version, "" | API_VERSION) {
            let message = format_args!("extensionRef.apiVersion is {version:?}; use {API_VERSION}");
            return Err(Diagnostic::new(Topic::AuthError, Reason::AuthBadResourceVersion, message));
        }
        let timeout = timeout::parse(&written.response_timeout).map_err(|error| {
            let message = format_args!("responseTimeout: {error}");
            Diagnostic::new(Topic::AuthError, Reason::AuthResponseTimeoutInvalid, message)
        })?;
        let body = written.with_request_body.as_deref().map(body).transpose()?;
        Ok(Self { timeout, fail_open: written.fail_open, body })
    }

    /// `usual_timeout` is the server's own, which holds unless these terms give another.
    pub fn with(self, extension: Arc<Extension>, usual_timeout: Timeout) -> Authorization {
        let Self { timeout, fail_open, body } = self;
        let timeout = if timeout == Timeout::Default { usual_timeout } else { timeout };
        Authorization { extension, timeout, fail_open, body }
    }
}

/// The ExtensionService that `written` names. Its name is empty if there is none.
pub fn server_key(written: &wire::Authorization, default_namespace: &Str) -> Key {
    let named = written.extension_ref.as_deref().cloned().unwrap_or_default();
    let namespace = if named.namespace.is_empty() { default_namespace } else { &named.namespace };
    Key::new(namespace.clone(), named.name)
}

/// `written`, with its context laid over `above`.
pub fn policy(above: &[(Str, Str)], written: Option<&wire::AuthPolicy>) -> AuthorizationPolicy {
    if written.is_some_and(|policy| policy.disabled) {
        return AuthorizationPolicy::Skip;
    }
    let merged: BTreeMap<_, _> = above.iter().cloned().chain(context(written)).collect();
    AuthorizationPolicy::Check(merged.into_iter().collect())
}

/// Sorted.
pub fn context(written: Option<&wire::AuthPolicy>) -> impl Iterator<Item = (Str, Str)> {
    written.into_iter().flat_map(|policy| policy.context.clone())
}

fn body(written: &wire::AuthRequestBody) -> Result<AuthorizationBody, Diagnostic> {
    let max_bytes = u32::try_from(written.max_request_bytes).map_err(|_| {
        let message = "withRequestBody.maxRequestBytes must be from 1 to 4294967295";
        Diagnostic::new(Topic::AuthError, Reason::FieldNotValid, message)
    })?;
    Ok(AuthorizationBody {
        max_bytes: if max_bytes == 0 { DEFAULT_BODY_BYTES } else { max_bytes },
        allow_partial: written.allow_partial_message,
        as_bytes: written.pack_as_bytes,
    })
}
