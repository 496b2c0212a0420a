//! An HTTPProxy's virtual host.

use isoline_api::httpproxy::{Tls, VirtualHost};
use isoline_base::{Key, Str};
use isoline_model::{Diagnostic, HostTls, Reason, Topic};

use super::{Mode, Scope, compile_body, unreadable_fields, unsupported};
use crate::policy::host::lower_case;
use crate::policy::tls;
use crate::store::{Context, Proxy};
use crate::unit::Outcome;

/// Keeps a status short however many objects claim one host.
const MOST_CLAIMANTS_NAMED: usize = 10;

pub(crate) fn compile_root(context: &mut Context<'_>, key: &Key) -> Outcome {
    let Some(proxy) = &context.own_proxy(key) else { return Outcome::default() };
    let Some(virtual_host) = &proxy.spec.virtualhost else { return Outcome::default() };
    let refusal = |fault| {
        unreadable_fields(proxy).chain(unsupported::fields(&proxy.spec)).chain([fault]).collect()
    };
    let host = match permitted_host(context, key, virtual_host) {
        Ok(host) => host,
        Err(fault) => return Outcome { diagnostics: refusal(fault), ..Outcome::default() },
    };
    let mut notes = Vec::new();
    let mut outcome = match admit(context, key, proxy, virtual_host, &host, &mut notes) {
        Ok(tls) => {
            let scope = Scope::root(host, tls.is_some(), Mode::Served);
            compile_body(context, key, proxy, &scope, tls)
        }
        Err(fault) => {
            // Closed over HTTPS too, where a wildcard or an Ingress may have a certificate.
            let scope = Scope::root(host, virtual_host.tls.is_some(), Mode::Detached);
            Outcome {
                diagnostics: refusal(fault),
                ..compile_body(context, key, proxy, &scope, None)
            }
        }
    };
    outcome.diagnostics.extend(notes);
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

/// Checks all that the whole host depends on, and returns its TLS settings.
fn admit(
    context: &mut Context<'_>,
    key: &Key,
    proxy: &Proxy<'_>,
    virtual_host: &VirtualHost,
    host: &Str,
    notes: &mut Vec<Diagnostic>,
) -> Result<Option<HostTls>, Diagnostic> {
    let claimants = context.claimants(host);
    if claimants.len() > 1 {
        let mut names: Vec<_> =
            claimants.iter().take(MOST_CLAIMANTS_NAMED).map(Key::to_string).collect();
        names.extend((claimants.len() > MOST_CLAIMANTS_NAMED).then(|| "and others".to_owned()));
        let message = format_args!("several HTTPProxies claim {host}: {}", names.join(", "));
        return Err(Diagnostic::new(Topic::VirtualHostError, Reason::DuplicateVhost, message));
    }
    let spec = &proxy.spec;
    if spec.routes.is_empty() && spec.includes.is_empty() && spec.tcpproxy.is_none() {
        let message = "spec needs at least one route or include";
        return Err(Diagnostic::new(Topic::SpecError, Reason::NothingDefined, message));
    }
    match &virtual_host.tls {
        Some(written) => termination(context, key, written, notes),
        None => Ok(None),
    }
}

fn termination(
    context: &mut Context<'_>,
    key: &Key,
    written: &Tls,
    notes: &mut Vec<Diagnostic>,
) -> Result<Option<HostTls>, Diagnostic> {
    let has_secret = !written.secret_name.trim().is_empty();
    if has_secret == written.passthrough {
        let message = "spec.virtualhost.tls needs exactly one of secretName and passthrough";
        return Err(Diagnostic::new(Topic::TLSError, Reason::TLSConfigNotValid, message));
    }
    let settings = tls::Written {
        namespace: &key.namespace,
        secret: tls::secret_key(&written.secret_name, &key.namespace),
        min_version: &written.minimum_protocol_version,
        max_version: &written.maximum_protocol_version,
    };
    has_secret.then(|| tls::compile(context, &settings, notes)).transpose()
}
