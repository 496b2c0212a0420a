//! A route's access rules, and what it inherits of its host's.

use isoline_api::httpproxy::{self as wire, Spec, VirtualHost};
use isoline_base::Str;
use isoline_model::{
    AuthorizationPolicy, Diagnostic, HostPolicy, IpFilter, JwtRequirement, Reason, RouteAccess,
    Topic,
};

use super::{guard, host};
use crate::Globals;
use crate::policy::{authorization, ignored, ip_filter, jwt, rate_limit};

/// What the objects below a root must know of its virtual host. Most hosts have the default.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct HostRules {
    /// Whether the host has an access rule of any kind.
    pub guarded: bool,
    /// Whether a route that says nothing is checked by a server that only TLS requests reach.
    checks_by_default: bool,
    has_own_server: bool,
    /// Set if it takes the place of the global one.
    context: Option<Box<[(Str, Str)]>>,
    jwt_providers: Box<[Str]>,
    has_default_jwt: bool,
    pub passthrough: bool,
    /// Only with a TCP proxy, so that a change to it leaves included routes alone.
    pub connection_filter: Option<IpFilter>,
}

impl HostRules {
    pub fn new(spec: &Spec, written: &VirtualHost, policy: Option<&HostPolicy>) -> Self {
        let own_policy = written.authorization.as_ref().map(|it| it.auth_policy.as_deref());
        let has_own_server = host::own_server(written).is_some();
        let ip_filter = policy.and_then(|policy| policy.ip_filter.as_ref());
        Self {
            guarded: guard::guards_host(written),
            checks_by_default: has_own_server
                && !own_policy.flatten().is_some_and(|it| it.disabled),
            has_own_server,
            context: own_policy.map(|policy| authorization::context(policy).collect()),
            jwt_providers: written.jwt_providers.iter().map(|it| it.name.clone()).collect(),
            has_default_jwt: written.jwt_providers.iter().any(|provider| provider.default),
            passthrough: written.tls.as_ref().is_some_and(|tls| tls.passthrough),
            connection_filter: ip_filter.filter(|_| spec.tcpproxy.is_some()).cloned(),
        }
    }
}

pub(super) fn compile(
    written: &wire::Route,
    host: Option<&HostRules>,
    globals: &Globals,
    notes: &mut Vec<Diagnostic>,
) -> Result<RouteAccess, Diagnostic> {
    let rate_limits = rate_limit::of_route(written.rate_limit_policy.as_deref(), globals, notes)
        .map_err(|error| {
            let message = format_args!("rateLimitPolicy: {error}");
            Diagnostic::new(Topic::RouteError, Reason::RateLimitPolicyNotValid, message)
        })?;
    let providers = host.map_or(&[][..], |host| &host.jwt_providers);
    Ok(RouteAccess {
        server: None,
        jwt: jwt::requirement(written.jwt_verification_policy.as_deref(), providers)?,
        ip_filter: ip_filter::compile(&written.ip_allow_policy, &written.ip_deny_policy)?,
        authorization: (written.auth_policy.as_deref())
            .and_then(|written| auth_policy(written, host, globals, notes)),
        rate_limits,
    })
}

fn auth_policy(
    written: &wire::AuthPolicy,
    host: Option<&HostRules>,
    globals: &Globals,
    notes: &mut Vec<Diagnostic>,
) -> Option<AuthorizationPolicy> {
    if globals.authorization.is_none() && !host.is_some_and(|host| host.has_own_server) {
        let why = "neither the virtual host nor the configuration names an authorization server";
        notes.extend((!written.disabled).then(|| ignored("authPolicy", why)));
        return None;
    }
    let global = globals.authorization.as_ref().and_then(|it| it.auth_policy.as_deref());
    let above = host.and_then(|host| host.context.clone());
    let above = above.unwrap_or_else(|| authorization::context(global).collect());
    Some(authorization::policy(&above, Some(written)))
}

/// Whether a host with TLS may serve the route in plain text too. The host's own authorization
/// server and its tokens are checked only over TLS, so a route that needs either may not.
pub(super) fn permits_plain_text(
    access: &RouteAccess,
    host: Option<&HostRules>,
    globals: &Globals,
) -> Result<(), Diagnostic> {
    let refuse = |why| Err(ignored("permitInsecure", why));
    if globals.disable_permit_insecure {
        return refuse("disablePermitInsecure is configured");
    }
    let Some(host) = host else { return Ok(()) };
    let is_checked = match &access.authorization {
        Some(policy) => host.has_own_server && *policy != AuthorizationPolicy::Skip,
        None => host.checks_by_default,
    };
    if is_checked {
        return refuse(
            "plain text would skip the authorization server; to allow that, set \
                       authPolicy.disabled on the route",
        );
    }
    if access.jwt.as_ref().map_or(host.has_default_jwt, |jwt| *jwt != JwtRequirement::Skip) {
        return refuse(
            "plain text would skip the token check; to allow that, set \
                       jwtVerificationPolicy.disabled on the route",
        );
    }
    Ok(())
}
