//! One route of an HTTPProxy.

use isoline_api::httpproxy as wire;
use isoline_base::Str;
use isoline_model::{
    Action, Diagnostic, Forward, ForwardPolicy, HeaderPolicies, PathMatch, Reason, Retry, Route,
    Topic,
};

use super::backend::{self, Shared};
use super::scope::{Placed, Secure};
use super::{Scope, UNAVAILABLE, access, conditions, rewrite};
use crate::policy::{
    balancing, cookies, headers, health_check, ignored_fields, redirect, retry, timeout,
    unless_default,
};
use crate::store::Context;

/// Faults that leave the route usable go to `notes`.
pub(super) fn compile(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::Route,
    scope: &Scope,
    notes: &mut Vec<Diagnostic>,
) -> Result<Placed, Diagnostic> {
    let (redirection, response) =
        (&written.request_redirect_policy, &written.direct_response_policy);
    let actions = [!written.services.is_empty(), redirection.is_some(), response.is_some()];
    if actions.into_iter().filter(|&given| given).count() != 1 {
        let message =
            "a route needs exactly one of services, requestRedirectPolicy and directResponsePolicy";
        return Err(Diagnostic::new(Topic::RouteError, Reason::RouteActionCountNotValid, message));
    }
    let matches = conditions::narrow(scope.conditions(), &written.conditions, notes)?;
    let headers = headers::of_route(
        [written.request_headers_policy.as_deref(), written.response_headers_policy.as_deref()],
        namespace,
    )?;
    let action = if let Some(redirection) = redirection {
        Action::Redirect(Box::new(redirect::external(redirection, headers.response)?))
    } else if let Some(response) = response {
        Action::Direct(Box::new(redirect::direct(response, headers.response)?))
    } else {
        forward(context, namespace, written, &matches.path, headers, notes)?
    };
    let globals = &context.settings().globals;
    let mut access = access::compile(written, scope.rules(), globals, notes)?;
    if written.services.is_empty() {
        notes.extend(ignored_fields(forwarding_fields(written), "the route has no services"));
        // Envoy consults the rate limit service only for requests that it forwards.
        access.rate_limits.global = None;
    }
    let insecure = written.permit_insecure
        && scope.secure() != Secure::Nothing
        && (access::permits_plain_text(&access, scope.rules(), globals))
            .map_err(|warning| notes.push(warning))
            .is_ok();
    Ok(Placed { route: Route { matches, action, access: unless_default(access) }, insecure })
}

fn forward(
    context: &mut Context<'_>,
    namespace: &Str,
    written: &wire::Route,
    path: &PathMatch,
    mut headers: HeaderPolicies,
    notes: &mut Vec<Diagnostic>,
) -> Result<Action, Diagnostic> {
    headers.cookies = cookies::compile(&written.cookie_rewrite_policies)?;
    let timeouts = timeout::compile(written.timeout_policy.as_deref(), Topic::RouteError)?;
    let (balancing, hash) = balancing::for_requests(written.load_balancer_policy.as_deref(), notes);
    let internal_redirect = written.internal_redirect_policy.as_deref().map(redirect::internal);
    let mut policy = ForwardPolicy {
        websockets: written.enable_websockets,
        headers,
        response_timeout: timeouts.response,
        idle_timeout: timeouts.idle,
        retry: written.retry_policy.as_deref().map(|policy| retries(policy, notes)).transpose()?,
        prefix_rewrite: rewrite::choose(written.path_rewrite_policy.as_deref(), path)?,
        hash,
        internal_redirect: internal_redirect.transpose()?,
        ..ForwardPolicy::default()
    };
    let shared = Shared {
        namespace,
        balancing,
        health_check: written.health_check_policy.as_deref().map(health_check::http).transpose()?,
        idle_timeout: timeouts.idle_connection,
        default_limits: &context.settings().globals.circuit_breakers,
    };
    let (backends, mirror) =
        backend::of_route(context, &written.services, &shared, &policy.headers, notes)?;
    if backends.is_empty() {
        return Ok(Action::Respond(UNAVAILABLE));
    }
    policy.mirrors = mirror.into_iter().collect();
    let policy = unless_default(policy).map(Into::into);
    Ok(Action::Forward(Forward { backends: backends.into(), policy }))
}

/// The fields that need a backend, and whether each is used.
fn forwarding_fields(route: &wire::Route) -> [(&'static str, bool); 10] {
    let global_limit = route.rate_limit_policy.as_ref().and_then(|policy| policy.global.as_ref());
    [
        ("cookieRewritePolicies", !route.cookie_rewrite_policies.is_empty()),
        ("enableWebsockets", route.enable_websockets),
        ("healthCheckPolicy", route.health_check_policy.is_some()),
        ("internalRedirectPolicy", route.internal_redirect_policy.is_some()),
        ("loadBalancerPolicy", route.load_balancer_policy.is_some()),
        ("pathRewritePolicy", route.path_rewrite_policy.is_some()),
        ("rateLimitPolicy.global", global_limit.is_some_and(|it| !it.descriptors.is_empty())),
        ("requestHeadersPolicy", route.request_headers_policy.is_some()),
        ("retryPolicy", route.retry_policy.is_some()),
        ("timeoutPolicy", route.timeout_policy.is_some()),
    ]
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
