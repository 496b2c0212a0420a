//! ExtensionService: a gRPC server that the proxy consults.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_api::extension::{CircuitBreakers, Spec, Target};
use isoline_api::record::PortRef;
use isoline_base::{Key, Str};
use isoline_model::{
    ClusterPolicy, Diagnostic, Extension, Limits, Reason, ServicePort, Timeout, Topic,
    UpstreamProtocol,
};

use crate::policy::secret::Blame;
use crate::policy::{
    at, balancing, ignored, service, timeout, unless_default, unreadable_fields, upstream_tls,
};
use crate::store::Context;
use crate::unit::Outcome;

const BLAME: Blame = Blame {
    not_delegated: (Topic::TLSError, Reason::CACertificateNotDelegated),
    not_valid: (Topic::SpecError, Reason::TLSUpstreamValidation),
};

/// A usable ExtensionService.
pub(crate) struct Server {
    pub extension: Arc<Extension>,
    /// For its answers, unless whoever asks has another.
    pub timeout: Timeout,
}

/// Why an ExtensionService cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("does not exist")]
    Missing,
    #[error("is invalid; see its status")]
    Invalid,
}

/// The ExtensionService at `key`, for a unit that refers to it.
pub(crate) fn server(context: &mut Context<'_>, key: &Key) -> Result<Server, Unusable> {
    compile(context, key, &mut Vec::new())
}

/// The unit that gives an ExtensionService its verdict. One that the operator names gets a verdict
/// even while it does not exist, since nothing else would tell of that.
pub(crate) fn judge(context: &mut Context<'_>, key: &Key) -> Outcome {
    let mut diagnostics = Vec::new();
    if let Err(Unusable::Missing) = compile(context, key, &mut diagnostics) {
        let naming = context.settings().globals.extensions().filter(|(_, named)| named == key);
        diagnostics.extend(naming.map(|(setting, _)| {
            let message = format_args!("it does not exist, so every call for {setting} fails");
            Diagnostic::new(Topic::SpecError, Reason::ExtensionServiceNotFound, message)
        }));
    }
    Outcome { diagnostics, ..Outcome::default() }
}

fn compile(
    context: &mut Context<'_>,
    key: &Key,
    notes: &mut Vec<Diagnostic>,
) -> Result<Server, Unusable> {
    let record = context.extension(key).ok_or(Unusable::Missing)?;
    notes.extend(unreadable_fields(&record.faults));
    let server = read(context, key, &record.spec, notes).map_err(|fault| notes.push(fault));
    server.ok().filter(|_| notes.iter().all(Diagnostic::is_warning)).ok_or(Unusable::Invalid)
}

fn read(
    context: &mut Context<'_>,
    key: &Key,
    spec: &Spec,
    notes: &mut Vec<Diagnostic>,
) -> Result<Server, Diagnostic> {
    let fault = |reason, why| Err(Diagnostic::new(Topic::SpecError, reason, why));
    if spec.services.is_empty() {
        return fault(Reason::NothingDefined, "spec.services needs at least one Service");
    }
    let mut services = Vec::new();
    for (index, written) in spec.services.iter().enumerate() {
        match target(context, &key.namespace, written) {
            Ok(found) => services.push(found),
            Err(fault) => notes.push(at(format_args!("spec.services[{index}]"), fault)),
        }
    }
    balancing::share(&mut services, |(_, weight)| weight)?;
    let mut weights = BTreeMap::new();
    for (port, weight) in services.into_iter().filter(|(_, weight)| *weight > 0) {
        *weights.entry(port).or_default() += weight;
    }

    let timeouts = timeout::compile(spec.timeout_policy.as_deref(), Topic::SpecError)?;
    if spec.timeout_policy.as_ref().is_some_and(|policy| !policy.idle.is_empty()) {
        notes.push(ignored("timeoutPolicy.idle", "a call has only a response timeout"));
    }
    let balancing =
        balancing::without_hash(spec.load_balancer_policy.as_deref(), Topic::SpecError, notes);
    if !matches!(spec.protocol_version.as_str(), "" | "v3") {
        return fault(Reason::FieldNotValid, "spec.protocolVersion must be v3");
    }
    let mut policy = ClusterPolicy { balancing, ..ClusterPolicy::default() };
    let protocol = match (spec.protocol.as_str(), spec.validation.as_deref()) {
        ("" | "h2", written) => {
            let validation =
                written.map(|it| upstream_tls::validation(context, &key.namespace, it, BLAME));
            policy.client_certificate = upstream_tls::client_certificate(context)?;
            policy.validation = validation.transpose()?;
            UpstreamProtocol::H2
        }
        ("h2c", None) => UpstreamProtocol::H2c,
        ("h2c", Some(_)) => {
            return fault(Reason::InconsistentProtocol, "spec.validation needs the protocol h2");
        }
        _ => return fault(Reason::FieldNotValid, "spec.protocol must be h2 or h2c"),
    };
    let own_limits = spec.circuit_breaker_policy.as_deref().map(limits).transpose()?;
    let limits = own_limits.as_ref().unwrap_or(&context.settings().globals.circuit_breakers);
    let extension = Extension {
        key: key.clone(),
        services: weights.into_iter().collect(),
        protocol,
        sni: policy.validation.as_ref().and_then(|validation| validation.names.first().cloned()),
        idle_timeout: timeouts.idle_connection,
        limits: unless_default(service::or_defaults(limits, &Limits::default())).map(|set| *set),
        policy,
    };
    Ok(Server { extension: Arc::new(extension), timeout: timeouts.response })
}

fn target(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &Target,
) -> Result<(ServicePort, u32), Diagnostic> {
    let key = Key::new(namespace.clone(), written.name.clone());
    let number = service::port_number("port", written.port)?;
    let (service, port) = service::find(context, &key, &PortRef::Number(number))?;
    if service.external_name.is_some() {
        let message = format_args!("Service {key} is of type ExternalName; use one with pods");
        return Err(Diagnostic::new(Topic::ServiceError, Reason::UnsupportedServiceType, message));
    }
    Ok((ServicePort::new(key, port.name.clone()), balancing::weight(written.weight)?))
}

fn limits(written: &CircuitBreakers) -> Result<Limits, Diagnostic> {
    let limit = |number: i64| {
        u32::try_from(number).map(Some).map_err(|_| {
            let message =
                format_args!("circuitBreakerPolicy: {number} is not from 0 to 4294967295");
            Diagnostic::new(Topic::SpecError, Reason::FieldNotValid, message)
        })
    };
    Ok(Limits {
        connections: limit(written.max_connections)?,
        pending_requests: limit(written.max_pending_requests)?,
        requests: limit(written.max_requests)?,
        retries: limit(written.max_retries)?,
        connections_per_endpoint: limit(written.per_host_max_connections)?,
    })
}
