//! What an HTTPProxy inherits from those above it, and where its routes land.

use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Action, Contribution, Listener, PathMatch, Route, RouteAccess, RouteMatch};

use super::access::HostRules;
use super::host::Host;
use crate::Settings;
use crate::policy::host::limit_wildcard;
use crate::policy::unless_default;
use crate::unit::Tier;

/// Holds nothing that a route does not need, so that most edits of a parent leave it equal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    host: Str,
    secure: Secure,
    rules: Option<Arc<HostRules>>,
    mode: Mode,
    /// Its path is always a prefix.
    conditions: RouteMatch,
    /// The includers from the root down, each with the index of the include that was followed.
    chain: Box<[(Key, u32)]>,
}

/// What becomes of the proxies in a scope. A scope's mode is never before its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Mode {
    Served,
    /// Below a proxy that lost its routes. Judged, but only closed routes are served.
    Judged,
    /// Below a host or an include that was refused. An orphan, but for its closed routes.
    Detached,
}

/// What a host serves over TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Secure {
    Nothing,
    Routes,
    /// Whole connections, which leaves its routes only plain text.
    Connections,
}

/// A route, and whether a host with TLS also serves it over HTTP rather than redirecting.
pub(super) struct Placed {
    pub route: Route,
    pub insecure: bool,
}

impl Scope {
    pub(super) fn root(host: Str, secure: Secure, mode: Mode, rules: HostRules) -> Self {
        let rules = unless_default(rules).map(Arc::from);
        Self { host, secure, rules, mode, conditions: everything(), chain: Box::default() }
    }

    /// The scope of include number `index` of `includer`, which itself stands in this scope.
    pub(super) fn below(
        &self,
        includer: &Key,
        index: usize,
        conditions: RouteMatch,
        mode: Mode,
    ) -> Self {
        let link = (includer.clone(), u32::try_from(index).unwrap_or(u32::MAX));
        Self {
            host: self.host.clone(),
            secure: self.secure,
            rules: self.rules.clone(),
            mode: mode.max(self.mode),
            conditions,
            chain: self.chain.iter().cloned().chain([link]).collect(),
        }
    }

    pub fn depth(&self) -> usize {
        self.chain.len()
    }

    pub fn host(&self) -> &Str {
        &self.host
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// From the root down.
    pub fn includers(&self) -> impl Iterator<Item = &Key> {
        self.chain.iter().map(|(includer, _)| includer)
    }

    /// Whether this scope stands below `includer`, where that is in `scope` or else is a root.
    pub fn descends_from(&self, includer: &Key, scope: Option<&Self>) -> bool {
        let above = scope.map_or(&[][..], |scope| &scope.chain);
        self.chain
            .strip_prefix(above)
            .and_then(<[_]>::first)
            .is_some_and(|(key, _)| key == includer)
    }

    pub(super) fn secure(&self) -> Secure {
        self.secure
    }

    /// Whether the host has an access rule.
    pub(super) fn is_guarded(&self) -> bool {
        self.rules().is_some_and(|rules| rules.guarded)
    }

    pub(super) fn rules(&self) -> Option<&HostRules> {
        self.rules.as_deref()
    }

    pub(super) fn conditions(&self) -> &RouteMatch {
        &self.conditions
    }

    /// The loop, spelt out, if `key` is among its own includers.
    pub(super) fn cycle_through(&self, key: &Key) -> Option<String> {
        let start = self.chain.iter().position(|(includer, _)| includer == key)?;
        let links = self.chain[start..].iter().map(|(includer, _)| includer).chain([key]);
        Some(links.map(Key::to_string).collect::<Vec<_>>().join(" -> "))
    }

    pub(super) fn contributions(
        &self,
        settings: &Settings,
        key: &Key,
        host: Host,
        declared: Vec<Placed>,
        implied: Vec<Placed>,
    ) -> Vec<Contribution> {
        let mut contributions = Vec::new();
        for (tier, placed, Host { tls, policy }) in
            [(Tier::Proxy, declared, host), (Tier::ImpliedByProxy, implied, Host::default())]
        {
            let (http, https) = self.split_by_listener(placed);
            let secure_policy = policy.clone().filter(|_| self.secure != Secure::Nothing);
            for (listener, routes, tls, policy) in
                [(&settings.http, http, None, policy), (&settings.https, https, tls, secure_policy)]
            {
                if !routes.is_empty() || tls.is_some() || policy.is_some() {
                    let empty = self.contribution(key, tier, listener);
                    contributions.push(Contribution {
                        tls,
                        policy,
                        routes: routes.into(),
                        ..empty
                    });
                }
            }
        }
        contributions
    }

    /// One that has its place, and nothing in it yet.
    pub(super) fn contribution(
        &self,
        key: &Key,
        tier: Tier,
        listener: &Arc<Listener>,
    ) -> Contribution {
        // A later include beats an earlier one, and a proxy's own routes beat them all.
        let position = self.chain.iter().map(|(_, index)| *index).chain([u32::MAX]);
        Contribution {
            origin: ObjectRef::new(Kind::HttpProxy, key.clone()),
            rank: tier.rank(position),
            listener: listener.clone(),
            host: self.host.clone(),
            role: None,
            tls: None,
            policy: None,
            routes: Box::default(),
        }
    }

    pub(super) fn within_host(&self, route: Route) -> Route {
        Route { matches: limit_wildcard(&self.host, route.matches), ..route }
    }

    fn split_by_listener(&self, placed: Vec<Placed>) -> (Vec<Arc<Route>>, Vec<Arc<Route>>) {
        let (mut http, mut https) = (Vec::new(), Vec::new());
        for Placed { route, insecure } in placed {
            let route = Arc::new(self.within_host(route));
            if self.secure == Secure::Routes {
                https.push(route.clone());
            }
            http.push(if self.secure != Secure::Nothing && !insecure {
                Arc::new(Route::new(route.matches.clone(), Action::RedirectToHttps))
            } else {
                without_tokens(route)
            });
        }
        (http, https)
    }
}

/// A route that is served in plain text needs no token, and has no provider to say that to.
fn without_tokens(route: Arc<Route>) -> Arc<Route> {
    let Some(access) = route.access.as_deref().filter(|access| access.jwt.is_some()) else {
        return route;
    };
    let access = unless_default(RouteAccess { jwt: None, ..access.clone() });
    Arc::new(Route { access, ..Route::clone(&route) })
}

/// The match that takes every request.
pub(super) fn everything() -> RouteMatch {
    RouteMatch::new(PathMatch::Prefix("/".into()), Vec::new(), Vec::new())
}
