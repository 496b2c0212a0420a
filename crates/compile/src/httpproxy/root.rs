//! An HTTPProxy's virtual host.

use isoline_api::httpproxy::{Spec, VirtualHost};
use isoline_base::{Key, Str};
use isoline_model::{Diagnostic, Reason, Topic};

use super::access::HostRules;
use super::host::{self, Host};
use super::scope::Secure;
use super::{Mode, Scope, compile_body, guard, tcp};
use crate::policy::host::lower_case;
use crate::policy::{ignored, ignored_fields, unreadable_fields};
use crate::store::{Context, Proxy};
use crate::unit::Outcome;

/// Keeps a status short however many objects claim one host.
const MOST_CLAIMANTS_NAMED: usize = 10;

pub(crate) fn compile_root(context: &mut Context<'_>, key: &Key) -> Outcome {
    let Some(proxy) = &context.own_proxy(key) else { return Outcome::default() };
    let Some(virtual_host) = &proxy.spec.virtualhost else { return Outcome::default() };
    let refusal = |fault| unreadable_fields(proxy.faults).chain([fault]).collect();
    let name = match permitted_host(context, key, virtual_host) {
        Ok(name) => name,
        Err(fault) => return Outcome { diagnostics: refusal(fault), ..Outcome::default() },
    };
    let mut notes = Vec::new();
    let mut outcome =
        serve(context, key, proxy, virtual_host, &name, &mut notes).unwrap_or_else(|fault| {
            // Closed over HTTPS too, where a wildcard or an Ingress may have a certificate.
            let secure = if virtual_host.tls.is_some() { Secure::Routes } else { Secure::Nothing };
            let scope = Scope::root(name, secure, Mode::Detached, HostRules::default());
            Outcome {
                diagnostics: refusal(fault),
                ..body(context, key, proxy, &scope, Host::default())
            }
        });
    outcome.diagnostics.extend(notes);
    outcome
}

/// Fails if anything is wrong that the whole host depends on.
fn serve(
    context: &mut Context<'_>,
    key: &Key,
    proxy: &Proxy<'_>,
    virtual_host: &VirtualHost,
    name: &Str,
    notes: &mut Vec<Diagnostic>,
) -> Result<Outcome, Diagnostic> {
    let spec = &proxy.spec;
    check_claim(context, spec, name)?;
    let mut host = host::compile(context, &key.namespace, virtual_host, notes)?;
    if spec.tcpproxy.is_some() {
        host.keep_connection_settings();
    }
    let rules = HostRules::new(spec, virtual_host, host.policy.as_deref());
    let scope = Scope::root(name.clone(), secure(spec, virtual_host, notes)?, Mode::Served, rules);
    // A field that cannot be read may be a misspelt rule for these connections.
    let written = spec.tcpproxy.as_deref().filter(|_| proxy.faults.is_empty());
    let tcp = written.map(|written| tcp::compile(context, key, written, &scope)).transpose()?;
    let mut outcome = body(context, key, proxy, &scope, host);
    if let Some(tcp) = tcp {
        outcome.contributions.extend(tcp.contributions);
        outcome.diagnostics.extend(tcp.diagnostics);
        outcome.children.extend(tcp.children);
    }
    Ok(outcome)
}

fn body(
    context: &mut Context<'_>,
    key: &Key,
    proxy: &Proxy<'_>,
    scope: &Scope,
    host: Host,
) -> Outcome {
    let mut outcome = compile_body(context, key, proxy, scope, host);
    outcome.contributions.extend(guard::closed_host(context.settings(), key, proxy, scope));
    outcome
}

/// The host, if this object has any right to affect it.
fn permitted_host(
    context: &Context<'_>,
    key: &Key,
    virtual_host: &VirtualHost,
) -> Result<Str, Diagnostic> {
    let host = lower_case(&virtual_host.fqdn);
    if host.trim().is_empty() {
        let message = "spec.virtualhost.fqdn must be given";
        return Err(Diagnostic::new(Topic::VirtualHostError, Reason::FQDNNotSpecified, message));
    }
    isoline_vet::host(&host).map_err(|error| {
        let message = format_args!("spec.virtualhost.fqdn: {error}");
        Diagnostic::new(Topic::VirtualHostError, Reason::FieldNotValid, message)
    })?;
    if !context.settings().is_root_namespace(&key.namespace) {
        return Err(Diagnostic::new(
            Topic::RootNamespaceError,
            Reason::RootProxyNotAllowedInNamespace,
            "an HTTPProxy with a virtual host must be in one of the root namespaces",
        ));
    }
    Ok(host)
}

fn check_claim(context: &mut Context<'_>, spec: &Spec, host: &Str) -> Result<(), Diagnostic> {
    let claimants = context.claimants(host);
    if claimants.len() > 1 {
        let mut names: Vec<_> =
            claimants.iter().take(MOST_CLAIMANTS_NAMED).map(Key::to_string).collect();
        names.extend((claimants.len() > MOST_CLAIMANTS_NAMED).then(|| "and others".to_owned()));
        let message = format_args!("several HTTPProxies claim {host}: {}", names.join(", "));
        return Err(Diagnostic::new(Topic::VirtualHostError, Reason::DuplicateVhost, message));
    }
    if spec.routes.is_empty() && spec.includes.is_empty() && spec.tcpproxy.is_none() {
        let message = "spec needs at least one route, include or tcpproxy";
        return Err(Diagnostic::new(Topic::SpecError, Reason::NothingDefined, message));
    }
    Ok(())
}

fn secure(
    spec: &Spec,
    host: &VirtualHost,
    notes: &mut Vec<Diagnostic>,
) -> Result<Secure, Diagnostic> {
    match (&host.tls, &spec.tcpproxy) {
        (None, None) => Ok(Secure::Nothing),
        (None, Some(_)) => {
            let message = "spec.tcpproxy needs tls.secretName or tls.passthrough";
            Err(Diagnostic::new(Topic::TCPProxyError, Reason::TLSMustBeConfigured, message))
        }
        (Some(tls), None) if tls.passthrough => {
            notes.push(ignored("tls.passthrough", "there is no tcpproxy to pass connections to"));
            Ok(Secure::Connections)
        }
        (Some(_), None) => Ok(Secure::Routes),
        (Some(tls), Some(_)) => {
            let for_requests = [
                ("authorization on TLS connections", host::own_server(host).is_some()),
                ("jwtProviders on TLS connections", !host.jwt_providers.is_empty()),
                ("corsPolicy on TLS connections", host.cors_policy.is_some()),
                ("rateLimitPolicy on TLS connections", host.rate_limit_policy.is_some()),
                (
                    "tls.enableFallbackCertificate",
                    tls.enable_fallback_certificate && !tls.passthrough,
                ),
                (
                    "forwardClientCertificate",
                    tls.client_validation
                        .as_ref()
                        .is_some_and(|it| it.forward_client_certificate.is_some()),
                ),
            ];
            notes.extend(ignored_fields(for_requests, "a tcpproxy does not read requests"));
            Ok(Secure::Connections)
        }
    }
}
