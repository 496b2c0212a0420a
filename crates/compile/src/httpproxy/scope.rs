//! What an HTTPProxy inherits from those above it, and where its routes land.

use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::{Action, Contribution, HostTls, PathMatch, Route, RouteMatch};

use crate::Settings;
use crate::policy::host::limit_wildcard;
use crate::unit::Tier;

/// Holds nothing that a route does not need, so that most edits of a parent leave it equal.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    host: Str,
    has_tls: bool,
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

/// A route, and whether a host with TLS also serves it over HTTP rather than redirecting.
pub(super) struct Placed {
    pub route: Route,
    pub insecure: bool,
}

impl Scope {
    pub(super) fn root(host: Str, has_tls: bool, mode: Mode) -> Self {
        Self { host, has_tls, mode, conditions: everything(), chain: Box::default() }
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
            has_tls: self.has_tls,
            mode: mode.max(self.mode),
            conditions,
            chain: self.chain.iter().cloned().chain([link]).collect(),
        }
    }

    pub fn depth(&self) -> usize {
        self.chain.len()
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The root that this scope descends from, unless it is the root's own.
    pub fn top(&self) -> Option<&Key> {
        self.chain.first().map(|(root, _)| root)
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
        tls: Option<HostTls>,
        declared: Vec<Placed>,
        implied: Vec<Placed>,
    ) -> Vec<Contribution> {
        let mut contributions = Vec::new();
        for (tier, placed, tls) in
            [(Tier::Proxy, declared, tls), (Tier::ImpliedByProxy, implied, None)]
        {
            let (http, https) = self.split_by_listener(placed);
            for (listener, routes, tls) in
                [(&settings.http, http, None), (&settings.https, https, tls)]
            {
                if routes.is_empty() && tls.is_none() {
                    continue;
                }
                // A later include beats an earlier one, and a proxy's own routes beat them all.
                let position = self.chain.iter().map(|(_, index)| *index).chain([u32::MAX]);
                contributions.push(Contribution {
                    origin: ObjectRef::new(Kind::HttpProxy, key.clone()),
                    rank: tier.rank(position),
                    listener: listener.clone(),
                    host: self.host.clone(),
                    tls,
                    policy: None,
                    routes: routes.into(),
                });
            }
        }
        contributions
    }

    fn split_by_listener(&self, placed: Vec<Placed>) -> (Vec<Arc<Route>>, Vec<Arc<Route>>) {
        let (mut http, mut https) = (Vec::new(), Vec::new());
        for Placed { route: Route { matches, action, access }, insecure } in placed {
            let route =
                Arc::new(Route { matches: limit_wildcard(&self.host, matches), action, access });
            if self.has_tls {
                https.push(route.clone());
            }
            http.push(if self.has_tls && !insecure {
                Arc::new(Route::new(route.matches.clone(), Action::RedirectToHttps))
            } else {
                route
            });
        }
        (http, https)
    }
}

/// The match that takes every request.
pub(super) fn everything() -> RouteMatch {
    RouteMatch::new(PathMatch::Prefix("/".into()), Vec::new(), Vec::new())
}
