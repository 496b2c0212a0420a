//! GatewayClass, and the parameters that it and a Gateway name.

use isoline_api::gateway::Reference;
use isoline_api::parameters::Spec;
use isoline_api::record::{Gateway, GatewayClass};
use isoline_base::{Key, Kind, Str};
use isoline_model::{Cause, ConditionKind, Conditions, FleetParameters};

use super::{Fault, Status, unless};
use crate::parameters;
use crate::store::Context;
use crate::unit::Outcome;

/// Sorted.
const FEATURES: &[&str] = &[
    "BackendTLSPolicy",
    "BackendTLSPolicySANValidation",
    "GRPCRoute",
    "GRPCRouteNamedRouteRule",
    "Gateway",
    "GatewayAddressEmpty",
    "GatewayBackendClientCertificate",
    "GatewayFrontendClientCertificateValidation",
    "GatewayFrontendClientCertificateValidationInsecureFallback",
    "GatewayHTTPListenerIsolation",
    "GatewayHTTPSListenerDetectMisdirectedRequests",
    "GatewayInfrastructure",
    "GatewayPort8080",
    "GatewayStaticAddresses",
    "HTTPRoute",
    "HTTPRoute303RedirectStatusCode",
    "HTTPRoute307RedirectStatusCode",
    "HTTPRoute308RedirectStatusCode",
    "HTTPRouteBackendProtocolH2C",
    "HTTPRouteBackendProtocolWebSocket",
    "HTTPRouteBackendRequestHeaderModification",
    "HTTPRouteBackendTimeout",
    "HTTPRouteCORS",
    "HTTPRouteDestinationPortMatching",
    "HTTPRouteHostRewrite",
    "HTTPRouteMethodMatching",
    "HTTPRouteNamedRouteRule",
    "HTTPRouteParentRefPort",
    "HTTPRoutePathRedirect",
    "HTTPRoutePathRewrite",
    "HTTPRoutePortRedirect",
    "HTTPRouteQueryParamMatching",
    "HTTPRouteRequestMirror",
    "HTTPRouteRequestMultipleMirrors",
    "HTTPRouteRequestPercentageMirror",
    "HTTPRouteRequestTimeout",
    "HTTPRouteResponseHeaderModification",
    "HTTPRouteRetry",
    "HTTPRouteRetryBackendTimeout",
    "HTTPRouteRetryConnectionError",
    "HTTPRouteSchemeRedirect",
    "ListenerSet",
    "ReferenceGrant",
    "TCPRoute",
    "TLSRoute",
    "TLSRouteModeMixed",
    "TLSRouteModeTerminate",
    "UDPRoute",
];

/// The class called `name`, if its Gateways get fleets from Isoline.
pub(super) fn ours<'a>(context: &mut Context<'a>, name: &Str) -> Option<&'a GatewayClass> {
    let settings = &context.settings().gateways;
    let class = context.class(name).filter(|_| settings.gateway_ref.is_none())?;
    (class.spec.controller_name == settings.controller_name).then_some(class)
}

pub(super) fn judge(context: &mut Context<'_>, key: &Key) -> Option<Outcome> {
    let class = ours(context, &key.name)?;
    let fault = own_parameters(context, class).err();
    let conditions = [unless(ConditionKind::Accepted, fault.as_ref())].into();
    Some(Outcome::saying(Status::Whole(Conditions::Class { conditions, features: FEATURES })))
}

/// The class's parameters, overlaid with the Gateway's.
pub(super) fn parameters(
    context: &mut Context<'_>,
    class: &GatewayClass,
    key: &Key,
    gateway: &Gateway,
) -> Result<FleetParameters, Fault> {
    let of_class = own_parameters(context, class).map_err(|fault| {
        fault.at(format_args!("GatewayClass {}", gateway.spec.gateway_class_name))
    })?;
    let written = gateway.spec.infrastructure.parameters_ref.as_ref();
    let own = written.map(|it| named(context, it, &key.namespace)).transpose()?;
    parameters::resolve(of_class, own).map_err(invalid)
}

/// Fails if the class is not accepted.
fn own_parameters<'a>(
    context: &mut Context<'a>,
    class: &GatewayClass,
) -> Result<Option<&'a Spec>, Fault> {
    if let Some(fault) = class.faults.first() {
        return Err(Fault::new(Cause::Invalid, fault));
    }
    let written = class.spec.parameters_ref.as_ref();
    let spec = written.map(|it| named(context, it, &it.namespace)).transpose()?;
    parameters::resolve(spec, None).map_err(invalid)?;
    Ok(spec)
}

fn named<'a>(
    context: &mut Context<'a>,
    written: &Reference,
    namespace: &Str,
) -> Result<&'a Spec, Fault> {
    let Reference { group, kind, name, .. } = written;
    if !written.is(Kind::GatewayParameters) {
        let ours = isoline_api::group(Kind::GatewayParameters);
        return Err(invalid(format_args!(
            "parametersRef names a {kind} of group {group:?}; use a GatewayParameters of {ours}"
        )));
    }
    if namespace.is_empty() {
        return Err(invalid("parametersRef needs a namespace"));
    }
    let key = Key::new(namespace.clone(), name.clone());
    let found = context.parameters(&key);
    let found =
        found.ok_or_else(|| invalid(format_args!("GatewayParameters {key} does not exist")))?;
    match found.faults.first() {
        Some(fault) => Err(invalid(format_args!("GatewayParameters {key}: {fault}"))),
        None => Ok(&found.spec),
    }
}

fn invalid(message: impl std::fmt::Display) -> Fault {
    Fault::new(Cause::InvalidParameters, message)
}
