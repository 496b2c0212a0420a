//! BackendTLSPolicy.

use std::sync::Arc;

use isoline_api::gateway::{AltNameType, BackendValidation, PolicyTarget, Reference};
use isoline_api::record::BackendTlsPolicy;
use isoline_base::{Key, Kind, Str};
use isoline_model::ConditionKind::{Accepted, ResolvedRefs};
use isoline_model::{Bundle, Cause, Condition, Trust, UpstreamValidation};

use super::backend::Fault;
use super::rules::summary;
use crate::policy::secret;
use crate::store::{BundleKind, Context};

/// The server name and the validation for a port, if a policy covers it. An invalid policy still
/// covers its port, which must then not be used.
pub(super) fn of_port(
    context: &mut Context<'_>,
    service: &Key,
    port_name: &str,
) -> Result<Option<(Str, UpstreamValidation)>, Fault> {
    let policies = context.backend_tls_policies(service);
    let oldest = |section| policies.iter().find(|(_, it)| targets(it, &service.name, section));
    let Some(&(key, policy)) = oldest(port_name).or_else(|| oldest("")) else { return Ok(None) };
    let validation = validation(context, key, policy, &mut Vec::new()).map_err(|fault| {
        let message = format_args!("BackendTLSPolicy {key} is invalid: {}", fault.message);
        Fault::new(Cause::InvalidBackendTLS, message)
    })?;
    Ok(Some((policy.spec.validation.hostname.clone(), validation)))
}

/// The policy's `Accepted` and `ResolvedRefs`, which are the same for every ancestor.
pub(super) fn judge(
    context: &mut Context<'_>,
    key: &Key,
    policy: &BackendTlsPolicy,
) -> Box<[Condition]> {
    let mut unresolved = Vec::new();
    let own = validation(context, key, policy, &mut unresolved).err();
    let targets = policy.spec.target_refs.iter();
    let of_targets = targets.filter_map(|target| check_target(context, key, target).err());
    let refusals: Vec<_> = own.into_iter().chain(of_targets).collect();
    let accepted = if policy.spec.options.is_empty() {
        "The policy is accepted"
    } else {
        "The policy is accepted; Isoline knows none of its options, which have no effect"
    };
    let condition = |kind, faults: &[Fault], cause, message| match summary(faults) {
        Some(fault) => Condition::no(kind, fault.cause, fault.message),
        None => Condition::yes(kind, cause, message),
    };
    Box::new([
        condition(Accepted, &refusals, Cause::Accepted, accepted),
        condition(ResolvedRefs, &unresolved, Cause::ResolvedRefs, "All references are resolved"),
    ])
}

fn is_service(target: &PolicyTarget) -> bool {
    target.group.is_empty() && target.kind == "Service"
}

fn targets(policy: &BackendTlsPolicy, service: &Str, section: &str) -> bool {
    (policy.spec.target_refs.iter())
        .any(|it| is_service(it) && it.name == *service && it.section_name == section)
}

fn check_target(context: &mut Context<'_>, key: &Key, target: &PolicyTarget) -> Result<(), Fault> {
    let PolicyTarget { kind, name, section_name: section, .. } = target;
    if !is_service(target) {
        let message = format_args!("the target {name} is a {kind}, not a core Service");
        return Err(Fault::new(Cause::Invalid, message));
    }
    let service = Key::new(key.namespace.clone(), name.clone());
    let missing =
        |why: &str| Fault::new(Cause::TargetNotFound, format_args!("Service {name} {why}"));
    let ports = &context.service(&service).ok_or_else(|| missing("does not exist"))?.ports;
    if !section.is_empty() && ports.iter().all(|port| port.name != *section) {
        return Err(missing(&format!("has no port named {section}")));
    }
    let policies = context.backend_tls_policies(&service);
    match policies.into_iter().find(|(_, policy)| targets(policy, name, section)) {
        Some((winner, _)) if winner != key => {
            let message =
                format_args!("BackendTLSPolicy {winner} takes precedence on Service {name}");
            Err(Fault::new(Cause::Conflicted, message))
        }
        _ => Ok(()),
    }
}

/// References to authorities that cannot be used go to `unresolved`, and the rest are trusted.
fn validation(
    context: &mut Context<'_>,
    key: &Key,
    policy: &BackendTlsPolicy,
    unresolved: &mut Vec<Fault>,
) -> Result<UpstreamValidation, Fault> {
    let written = &policy.spec.validation;
    let bundles: Box<[_]> = (written.ca_certificate_refs.iter())
        .filter_map(|it| bundle(context, key, it).map_err(|fault| unresolved.push(fault)).ok())
        .collect();
    if let Some(fault) = policy.faults.first() {
        return Err(Fault::new(Cause::Invalid, fault));
    }
    let authority = match written.well_known_ca_certificates.as_str() {
        "" if bundles.is_empty() => {
            let message = "none of its caCertificateRefs can be used";
            return Err(Fault::new(Cause::NoValidCACertificate, message));
        }
        "" => Trust::Policy(key.clone(), bundles),
        "System" => Trust::System,
        other => {
            let message = format_args!("wellKnownCACertificates must be System, not {other:?}");
            return Err(Fault::new(Cause::Invalid, message));
        }
    };
    let (names, uris) = subject_names(written);
    Ok(UpstreamValidation { authority, names, uris })
}

fn subject_names(written: &BackendValidation) -> (Box<[Str]>, Box<[Str]>) {
    if written.subject_alt_names.is_empty() {
        return ([written.hostname.clone()].into(), Box::default());
    }
    let of = |kind| written.subject_alt_names.iter().filter(move |name| name.r#type == kind);
    (
        of(AltNameType::Hostname).map(|name| name.hostname.clone()).collect(),
        of(AltNameType::Uri).map(|name| name.uri.clone()).collect(),
    )
}

fn bundle(
    context: &mut Context<'_>,
    policy: &Key,
    written: &Reference,
) -> Result<Arc<Bundle>, Fault> {
    let key = written.key(&policy.namespace);
    let invalid = |why: String| Fault::new(Cause::InvalidCACertificateRef, why);
    if key.namespace != policy.namespace {
        Err(invalid(format!("{} {key} is in another namespace", written.kind)))
    } else if written.is(Kind::ConfigMap) {
        secret::config_map_bundle(context, &key).map_err(invalid)
    } else if written.is(Kind::Secret) {
        secret::bundle_at(context, BundleKind::Authorities, &key, &key.namespace)
            .map_err(|error| invalid(error.to_string()))
    } else {
        let Reference { group, kind, name, .. } = written;
        let message = format!("{name} is a {kind} of group {group:?}, not a ConfigMap or a Secret");
        Err(Fault::new(Cause::InvalidKind, message))
    }
}
