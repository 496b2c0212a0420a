//! One route of an HTTPProxy.

use std::fmt::Display;
use std::sync::Arc;

use isoline_api::httpproxy as wire;
use isoline_api::record::PortRef;
use isoline_base::{Key, Str};
use isoline_model::{
    Action, Backend, Cluster, Diagnostic, Forward, ForwardPolicy, HeaderPolicies, HostRewrite,
    Reason, Retry, Route, Timeout, Topic, UpstreamProtocol,
};

use super::{Scope, UNAVAILABLE, conditions, rewrite};
use crate::policy::headers::{self, Constants};
use crate::policy::{ignored, retry, service, timeout, unless_default};
use crate::store::Context;

/// Faults that leave the route usable go to `notes`.
pub(super) fn compile(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::Route,
    scope: &Scope,
    notes: &mut Vec<Diagnostic>,
) -> Result<Route, Diagnostic> {
    if written.services.is_empty() {
        let message = "a route needs at least one service";
        return Err(Diagnostic::new(Topic::RouteError, Reason::RouteActionCountNotValid, message));
    }
    let matches = conditions::narrow(scope.conditions(), &written.conditions, notes)?;
    let timeouts = written.timeout_policy.as_deref();
    let policy = ForwardPolicy {
        websockets: written.enable_websockets,
        headers: header_policies(
            written.request_headers_policy.as_deref(),
            written.response_headers_policy.as_deref(),
            &[("CONTOUR_NAMESPACE", namespace)],
            (Topic::RouteError, Reason::ResponseHeaderPolicyInvalid),
        )?,
        response_timeout: limit("response", timeouts.map(|policy| &policy.response))?,
        idle_timeout: limit("idle", timeouts.map(|policy| &policy.idle))?,
        retry: written.retry_policy.as_deref().map(|policy| retries(policy, notes)).transpose()?,
        prefix_rewrite: rewrite::choose(written.path_rewrite_policy.as_deref(), &matches.path)?,
        ..ForwardPolicy::default()
    };
    let shared = Shared {
        namespace,
        idle_timeout: limit("idleConnection", timeouts.map(|policy| &policy.idle_connection))?,
        host_rewrite: policy.headers.host_rewrite.as_ref(),
    };
    let mut backends = Vec::new();
    for service in &written.services {
        backends.extend(backend(context, service, &shared, notes)?);
    }
    if backends.is_empty() {
        return Ok(Route::new(matches, Action::Respond(UNAVAILABLE)));
    }
    let forward = Forward { backends: weigh(backends)?, policy: unless_default(policy) };
    Ok(Route::new(matches, Action::Forward(forward)))
}

/// What a route's backends take from it.
struct Shared<'a> {
    namespace: &'a Str,
    idle_timeout: Timeout,
    host_rewrite: Option<&'a HostRewrite>,
}

/// `None` if the Service or its port is missing, which the other backends make up for.
fn backend(
    context: &mut Context<'_>,
    written: &wire::Service,
    shared: &Shared<'_>,
    notes: &mut Vec<Diagnostic>,
) -> Result<Option<Backend>, Diagnostic> {
    let name = &written.name;
    let fault = |reason, why: &dyn Display| {
        Diagnostic::new(Topic::ServiceError, reason, format_args!("service {name:?}: {why}"))
    };
    let port = (u16::try_from(written.port).ok().filter(|&port| port > 0))
        .ok_or_else(|| fault(Reason::ServicePortInvalid, &"its port must be from 1 to 65535"))?;
    let weight = u32::try_from(written.weight)
        .map_err(|_| fault(Reason::WeightNotValid, &"its weight must be from 0 to 4294967295"))?;
    let protocol = match written.protocol.as_str() {
        "" => None,
        "tls" => Some(UpstreamProtocol::Tls),
        "h2" => Some(UpstreamProtocol::H2),
        "h2c" => Some(UpstreamProtocol::H2c),
        _ => {
            return Err(fault(Reason::UnsupportedProtocol, &"its protocol must be h2, h2c or tls"));
        }
    };
    let mut headers = header_policies(
        written.request_headers_policy.as_deref(),
        written.response_headers_policy.as_deref(),
        &[
            ("CONTOUR_NAMESPACE", shared.namespace),
            ("CONTOUR_SERVICE_NAME", name),
            ("CONTOUR_SERVICE_PORT", &port.to_string()),
        ],
        (Topic::ServiceError, Reason::ResponseHeadersPolicyInvalid),
    )?;
    if headers.host_rewrite.take_if(|host| matches!(host, HostRewrite::FromHeader(_))).is_some() {
        let why = "only a route can take Host from another header";
        notes.push(ignored(format_args!("the Host of service {name:?}"), why));
    }

    let key = Key::new(shared.namespace.clone(), name.clone());
    let resolved = match service::resolve(context, key, &PortRef::Number(port), notes) {
        Ok(resolved) => resolved,
        Err(unresolved) => {
            notes.push(unresolved);
            return Ok(None);
        }
    };
    let protocol = protocol.unwrap_or(resolved.protocol);
    let uses_tls = matches!(protocol, UpstreamProtocol::Tls | UpstreamProtocol::H2);
    let sni = match headers.host_rewrite.as_ref().or(shared.host_rewrite) {
        Some(HostRewrite::Literal(host)) if uses_tls => Some(host.clone()),
        _ => None,
    };
    let cluster = Cluster { protocol, sni, idle_timeout: shared.idle_timeout, ..resolved };
    Ok(Some(Backend { cluster: Arc::new(cluster), weight, headers: unless_default(headers) }))
}

/// Backends that have no weight at all share equally.
fn weigh(mut backends: Vec<Backend>) -> Result<Box<[Backend]>, Diagnostic> {
    match backends.iter().try_fold(0_u32, |sum, backend| sum.checked_add(backend.weight)) {
        Some(0) => backends.iter_mut().for_each(|backend| backend.weight = 1),
        Some(_) => {}
        None => {
            let message = "the weights of its services sum to more than 4294967295";
            return Err(Diagnostic::new(Topic::ServiceError, Reason::WeightNotValid, message));
        }
    }
    Ok(backends.into())
}

/// Contour spells the reason for a response policy differently on routes and on services.
fn header_policies(
    request: Option<&wire::HeadersPolicy>,
    response: Option<&wire::HeadersPolicy>,
    constants: Constants<'_>,
    (topic, response_reason): (Topic, Reason),
) -> Result<HeaderPolicies, Diagnostic> {
    let (request, host_rewrite) = headers::request(request, constants).map_err(|error| {
        let message = format_args!("requestHeadersPolicy: {error}");
        Diagnostic::new(topic, Reason::RequestHeadersPolicyInvalid, message)
    })?;
    let response = headers::response(response, constants).map_err(|error| {
        Diagnostic::new(topic, response_reason, format_args!("responseHeadersPolicy: {error}"))
    })?;
    Ok(HeaderPolicies { request, response, host_rewrite, cookies: Box::default() })
}

fn limit(field: &str, written: Option<&Str>) -> Result<Timeout, Diagnostic> {
    timeout::parse(written.map_or("", Str::as_str)).map_err(|error| {
        let message = format_args!("timeoutPolicy.{field}: {error}");
        Diagnostic::new(Topic::RouteError, Reason::TimeoutPolicyNotValid, message)
    })
}

fn retries(policy: &wire::RetryPolicy, notes: &mut Vec<Diagnostic>) -> Result<Retry, Diagnostic> {
    let written = retry::Written {
        on: &policy.retry_on,
        count: policy.count,
        per_try_timeout: &policy.per_try_timeout,
        statuses: &policy.retriable_status_codes,
    };
    retry::compile(&written, notes).map_err(|error| {
        let message = format_args!("retryPolicy: {error}");
        Diagnostic::new(Topic::RouteError, Reason::RetryPolicyNotValid, message)
    })
}
