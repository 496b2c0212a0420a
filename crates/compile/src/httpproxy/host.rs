//! The TLS settings and the policies of a virtual host.

use std::sync::Arc;

use isoline_api::httpproxy::{self as wire, Tls, VirtualHost};
use isoline_base::Str;
use isoline_model::{Authorization, ChainPolicy, Diagnostic, HostPolicy, HostTls, Reason, Topic};

use crate::extension;
use crate::policy::authorization::{self, Terms};
use crate::policy::regex::RegexBudget;
use crate::policy::{
    at, client_validation, cors, ignored, ignored_fields, ip_filter, jwt, rate_limit, secret, tls,
    unless_default,
};
use crate::store::Context;

/// What a root gives its host, beside routes.
#[derive(Default)]
pub(super) struct Host {
    pub tls: Option<HostTls>,
    pub policy: Option<Arc<HostPolicy>>,
}

impl Host {
    /// Drops the TLS settings that only requests can use, for a host with a TCP proxy.
    pub fn keep_connection_settings(&mut self) {
        let Some(tls) = &mut self.tls else { return };
        let clients = tls.policy.take().and_then(|policy| policy.client_validation.clone());
        tls.policy = clients.map(|clients| {
            Arc::new(ChainPolicy { client_validation: Some(clients), ..ChainPolicy::default() })
        });
    }
}

pub(super) fn compile(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &VirtualHost,
    notes: &mut Vec<Diagnostic>,
) -> Result<Host, Diagnostic> {
    check_features_agree(written)?;
    let tls = match written.tls.as_deref() {
        Some(tls) if tls.passthrough => {
            note_passthrough(tls, notes);
            None
        }
        Some(tls) => Some(termination(context, namespace, written, tls, notes)?),
        None => None,
    };
    let policy = policy(context, written, notes)?;
    RegexBudget::default().charge_host(&policy)?;
    Ok(Host { tls, policy: unless_default(policy).map(Arc::from) })
}

/// The host's `authorization`, if that names a server of its own.
pub(super) fn own_server(host: &VirtualHost) -> Option<&wire::Authorization> {
    let names_server = |written: &&wire::Authorization| {
        written.extension_ref.as_ref().is_some_and(|named| !named.name.is_empty())
    };
    host.authorization.as_deref().filter(names_server)
}

fn check_features_agree(host: &VirtualHost) -> Result<(), Diagnostic> {
    let refuse = |topic, reason, message| Err(Diagnostic::new(topic, reason, message));
    let has_secret = host.tls.as_ref().is_some_and(|tls| !tls.secret_name.trim().is_empty());
    if !host.jwt_providers.is_empty() && !has_secret {
        let message = "spec.virtualhost.jwtProviders needs tls.secretName";
        return refuse(Topic::JWTVerificationError, Reason::JWTVerificationNotPermitted, message);
    }
    let Some(tls) = &host.tls else {
        let message = "spec.virtualhost.authorization.extensionRef needs tls.secretName";
        return own_server(host)
            .map_or(Ok(()), |_| refuse(Topic::AuthError, Reason::AuthNotPermitted, message));
    };
    if has_secret == tls.passthrough {
        let message = "spec.virtualhost.tls needs exactly one of secretName and passthrough";
        return refuse(Topic::TLSError, Reason::TLSConfigNotValid, message);
    }
    if tls.passthrough && tls.client_validation.is_some() {
        let message = "tls.clientValidation needs secretName in place of passthrough";
        return refuse(Topic::TLSError, Reason::TLSIncompatibleFeatures, message);
    }
    // All hosts share the connections of clients that name no server.
    let has_own_rule = tls.client_validation.is_some()
        || host.authorization.is_some()
        || !host.jwt_providers.is_empty();
    if has_secret && tls.enable_fallback_certificate && has_own_rule {
        let message = "tls.enableFallbackCertificate cannot be combined with clientValidation, \
                       authorization or jwtProviders";
        return refuse(Topic::TLSError, Reason::TLSIncompatibleFeatures, message);
    }
    Ok(())
}

fn note_passthrough(written: &Tls, notes: &mut Vec<Diagnostic>) {
    if written.enable_fallback_certificate {
        let message = "tls.enableFallbackCertificate needs secretName in place of passthrough";
        notes.push(Diagnostic::new(Topic::TLSError, Reason::TLSIncompatibleFeatures, message));
    }
    let versions = [
        ("tls.minimumProtocolVersion", !written.minimum_protocol_version.is_empty()),
        ("tls.maximumProtocolVersion", !written.maximum_protocol_version.is_empty()),
    ];
    notes.extend(ignored_fields(versions, "with passthrough, the backend chooses the version"));
}

fn termination(
    context: &mut Context<'_>,
    namespace: &Str,
    host: &VirtualHost,
    written: &Tls,
    notes: &mut Vec<Diagnostic>,
) -> Result<HostTls, Diagnostic> {
    let settings = tls::Written {
        namespace,
        secret: secret::key(&written.secret_name, namespace),
        min_version: &written.minimum_protocol_version,
        max_version: &written.maximum_protocol_version,
    };
    // Every part is read before any fault counts, so that each Secret is kept when it arrives.
    let own = tls::compile(context, &settings, notes);
    let fallback = written.enable_fallback_certificate.then(|| tls::fallback(context, namespace));
    let clients = (written.client_validation.as_deref())
        .map(|written| client_validation::compile(context, namespace, written, notes));
    let server = own_server(host).map(|written| server(context, namespace, written));
    let jwt_providers = jwt::providers(context, namespace, &host.jwt_providers);

    let own = own?;
    let policy = ChainPolicy {
        fallback_certificate: fallback.transpose()?,
        client_validation: clients.transpose()?,
        authorization: server.transpose().map_err(|fault| at("authorization", fault))?,
        jwt_providers: jwt_providers?,
    };
    Ok(HostTls { policy: unless_default(policy).map(Arc::from), ..own })
}

fn server(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::Authorization,
) -> Result<Authorization, Diagnostic> {
    let terms = Terms::read(written)?;
    let key = authorization::server_key(written, namespace);
    let server = extension::server(context, &key).map_err(|unusable| {
        let message = format_args!("ExtensionService {key} {unusable}");
        Diagnostic::new(Topic::AuthError, Reason::ExtensionServiceNotFound, message)
    })?;
    Ok(terms.with(server.extension, server.timeout))
}

fn policy(
    context: &Context<'_>,
    host: &VirtualHost,
    notes: &mut Vec<Diagnostic>,
) -> Result<HostPolicy, Diagnostic> {
    let globals = &context.settings().globals;
    let in_host = |fault| at("spec.virtualhost", fault);
    let cors = host.cors_policy.as_deref().map(|written| cors::compile(written, notes));
    let cors = cors.transpose().map_err(in_host)?;
    let rate_limits = rate_limit::of_host(host.rate_limit_policy.as_deref(), globals, notes)
        .map_err(|error| {
            let message = format_args!("spec.virtualhost.rateLimitPolicy: {error}");
            Diagnostic::new(Topic::VirtualHostError, Reason::RateLimitPolicyNotValid, message)
        })?;
    let ip_filter =
        ip_filter::compile(&host.ip_allow_policy, &host.ip_deny_policy).map_err(|fault| {
            if fault.reason == Reason::InvalidCIDR {
                let message = "the host is not served until its IP filter is corrected";
                notes.push(Diagnostic::new(fault.topic, Reason::IPFilterPolicyNotValid, message));
            }
            in_host(fault)
        })?;

    let has_server = own_server(host).is_some() || globals.authorization.is_some();
    let written = host.authorization.as_deref();
    if let (Some(written), None) = (written, own_server(host)) {
        note_serverless(written, has_server, notes);
    }
    let authorization = (written.filter(|_| has_server))
        .map(|written| authorization::policy(&[], written.auth_policy.as_deref()));
    Ok(HostPolicy { cors, ip_filter, authorization, rate_limits, tcp_proxy: None })
}

fn note_serverless(written: &wire::Authorization, has_global: bool, notes: &mut Vec<Diagnostic>) {
    let disabled = written.auth_policy.as_ref().is_some_and(|policy| policy.disabled);
    if !has_global && !disabled {
        let why = "it names no extensionRef and no globalExtAuth is configured, so nobody is asked";
        return notes.push(ignored("spec.virtualhost.authorization", why));
    }
    let terms = [
        ("authorization.responseTimeout", !written.response_timeout.is_empty()),
        ("authorization.failOpen", written.fail_open),
        ("authorization.withRequestBody", written.with_request_body.is_some()),
    ];
    notes.extend(ignored_fields(terms, "it applies only to the server that extensionRef names"));
}
