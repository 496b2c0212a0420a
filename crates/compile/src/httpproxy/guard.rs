//! Failing closed: what an HTTPProxy with an access rule answers while it cannot be served.

use isoline_api::httpproxy::{self as wire, VirtualHost};
use isoline_model::{Action, Route};

use super::scope::Placed;
use super::{Scope, UNAVAILABLE, conditions};
use crate::store::Proxy;

/// 503 on the proxy's matches, so that its requests cannot fall through to a broader route that
/// lacks the rule. Nothing for a proxy without an access rule.
pub(super) fn closed_routes(proxy: &Proxy<'_>, scope: &Scope) -> Vec<Placed> {
    let spec = &proxy.spec;
    // A field that cannot be read may be a misspelt access rule.
    let in_doubt = |within: &str| proxy.faults.iter().any(|fault| fault.path.starts_with(within));
    let whole_host = spec.virtualhost.as_deref().is_some_and(guards_host);
    let whole_host = whole_host || in_doubt("spec.virtualhost");
    if !whole_host && !in_doubt("") && !spec.routes.iter().any(guards_route) {
        return Vec::new();
    }
    (spec.routes.iter().map(|route| conditions::widest(scope.conditions(), &route.conditions)))
        .chain(whole_host.then(|| scope.conditions().clone()))
        .map(|matches| Placed {
            route: Route::new(matches, Action::Respond(UNAVAILABLE)),
            insecure: true,
        })
        .collect()
}

fn guards_host(host: &VirtualHost) -> bool {
    host.authorization.is_some()
        || !host.jwt_providers.is_empty()
        || !host.ip_allow_policy.is_empty()
        || !host.ip_deny_policy.is_empty()
        || host.tls.as_ref().is_some_and(|tls| tls.client_validation.is_some())
}

fn guards_route(route: &wire::Route) -> bool {
    route.auth_policy.is_some()
        || route.jwt_verification_policy.is_some()
        || !route.ip_allow_policy.is_empty()
        || !route.ip_deny_policy.is_empty()
}
