//! Failing closed: what an HTTPProxy with an access rule answers while it cannot be served.

use std::sync::Arc;

use isoline_api::httpproxy::{self as wire, VirtualHost};
use isoline_base::Key;
use isoline_model::{Action, Contribution, Route};

use super::scope::{Placed, Secure};
use super::{Mode, Scope, UNAVAILABLE, conditions};
use crate::store::Proxy;
use crate::unit::Tier;
use crate::{Globals, Settings};

/// 503 on the proxy's matches, so that its requests cannot fall through to a broader route that
/// lacks the rule. Nothing for a proxy that neither has nor inherits an access rule.
pub(super) fn closed_routes(proxy: &Proxy<'_>, scope: &Scope, globals: &Globals) -> Vec<Placed> {
    let spec = &proxy.spec;
    let whole_host = spec.virtualhost.as_deref().is_some_and(guards_host) || host_in_doubt(proxy);
    // What a refused include inherits is closed by its includer, which knows if it repeats another.
    let is_included = scope.depth() > 0;
    let inherited = scope.mode() != Mode::Detached
        && (scope.is_guarded() || (is_included && globals.authorizes_by_default()));
    let own = !proxy.faults.is_empty() || spec.routes.iter().any(guards_route);
    if !whole_host && !inherited && !own {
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

/// Closes the host to Ingresses too, on each listener where a rule that `root` cannot serve would
/// have guarded their paths. Only an IP filter holds in plain text, so without one an ACME solver
/// can still earn the certificate that the host is waiting for.
pub(super) fn closed_host(
    settings: &Settings,
    key: &Key,
    root: &Proxy<'_>,
    scope: &Scope,
) -> Vec<Contribution> {
    let refused = root.spec.virtualhost.as_deref().filter(|_| scope.mode() == Mode::Detached);
    let plain = host_in_doubt(root) || refused.is_some_and(filters_addresses);
    let secure = (plain || refused.is_some_and(guards_host)) && scope.secure() != Secure::Nothing;
    // A TCP proxy takes the place of this, unless the object that it includes is at fault.
    let delegated = root.spec.tcpproxy.as_ref().is_some_and(|tcp| tcp.services.is_empty());
    let secure = secure || (delegated && scope.is_guarded());
    let closed = [(&settings.http, plain), (&settings.https, secure)].into_iter();
    let close = |(listener, _)| {
        let route = Route::new(scope.conditions().clone(), Action::Respond(UNAVAILABLE));
        let routes = [Arc::new(scope.within_host(route))].into();
        Contribution { routes, ..scope.contribution(key, Tier::ClosedHost, listener) }
    };
    closed.filter(|(_, closed)| *closed).map(close).collect()
}

/// A field that cannot be read may be a misspelt access rule.
fn host_in_doubt(proxy: &Proxy<'_>) -> bool {
    proxy.faults.iter().any(|fault| fault.path.starts_with("spec.virtualhost"))
}

pub(super) fn guards_host(host: &VirtualHost) -> bool {
    host.authorization.is_some()
        || !host.jwt_providers.is_empty()
        || filters_addresses(host)
        || host.tls.as_ref().is_some_and(|tls| tls.client_validation.is_some())
}

fn filters_addresses(host: &VirtualHost) -> bool {
    !host.ip_allow_policy.is_empty() || !host.ip_deny_policy.is_empty()
}

fn guards_route(route: &wire::Route) -> bool {
    route.auth_policy.as_ref().is_some_and(|policy| !policy.disabled)
        || route.jwt_verification_policy.as_ref().is_some_and(|policy| !policy.require.is_empty())
        || !route.ip_allow_policy.is_empty()
        || !route.ip_deny_policy.is_empty()
}
