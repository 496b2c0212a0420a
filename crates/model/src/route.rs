//! What happens to a request.

use std::sync::Arc;

use isoline_base::Str;

use crate::{
    Backend, Cluster, HeaderEdits, HeaderPolicies, Retry, RouteAccess, RouteMatch, Timeout,
};

/// Conditions, and what to do with the requests that meet them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The conditions.
    pub matches: RouteMatch,
    /// What to do.
    pub action: Action,
    /// `None` leaves all rules to the host, as most routes do.
    pub access: Option<Box<RouteAccess>>,
}

/// What a route does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Sends the request to a backend.
    Forward(Forward),
    /// Answers 301 with the same URL under `https`, without asking an authorization server.
    RedirectToHttps,
    /// Answers with this status and no body.
    Respond(u16),
    /// Answers with a redirect.
    Redirect(Box<Redirect>),
    /// Answers as a user has written.
    Direct(Box<DirectResponse>),
}

/// Where and how a request is sent on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forward {
    /// Never empty. The weights sum to between 1 and `u32::MAX`.
    pub backends: Box<[Backend]>,
    /// `None` stands for the default policy, which most routes have.
    pub policy: Option<Box<ForwardPolicy>>,
}

/// How a request is sent on, whichever backend takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ForwardPolicy {
    /// Whether a request may upgrade to a WebSocket.
    pub websockets: bool,
    /// Changes the matched prefix. Only on a route with a [`crate::PathMatch::Prefix`].
    pub prefix_rewrite: Option<PrefixRewrite>,
    /// For the whole response.
    pub response_timeout: Timeout,
    /// For a request on which nothing moves.
    pub idle_timeout: Timeout,
    /// When to try again.
    pub retry: Option<Retry>,
    /// Changes to headers.
    pub headers: HeaderPolicies,
    /// What clusters that balance by hash go by.
    pub hash: Box<[HashPolicy]>,
    /// Where copies go.
    pub mirror: Option<Mirror>,
    /// Set if the proxy follows redirects.
    pub internal_redirect: Option<InternalRedirect>,
}

/// What becomes of the prefix that a route matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PrefixRewrite {
    /// This text takes its place.
    Replace(Str),
    /// One slash takes the place of the prefix and of any slash after it, so that under `/app`
    /// both `/app/x` and `/appx` become `/x`. Holds an RE2 expression for what is replaced.
    Strip(Str),
}

/// A redirect to the request's own URL, with some parts replaced. No text is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    /// `http` or `https`.
    pub scheme: Option<Str>,
    /// A host name.
    pub host: Option<Str>,
    /// Not 0.
    pub port: Option<u16>,
    /// What becomes of the path.
    pub path: Option<RedirectPath>,
    /// 301, 302, 303, 307 or 308.
    pub status: u16,
    /// Changes to the response.
    pub headers: HeaderEdits,
}

/// What a redirect makes of the path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RedirectPath {
    /// This takes the place of all of it.
    Whole(Str),
    /// This takes the place of what the route matched.
    Prefix(Str),
}

/// A response that the proxy gives by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirectResponse {
    /// From 200 to 599.
    pub status: u16,
    /// At most [`Self::LONGEST_BODY`] bytes.
    pub body: Str,
    /// Changes to the response.
    pub headers: HeaderEdits,
}

impl DirectResponse {
    /// Envoy's own limit.
    pub const LONGEST_BODY: usize = 4096;
}

/// A part of a request that decides which pod takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HashPolicy {
    /// The part.
    pub source: HashSource,
    /// Whether later parts are left out when this one is there.
    pub terminal: bool,
}

/// A part of a request. No name is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HashSource {
    /// A header.
    Header(Str),
    /// A query parameter.
    Query(Str),
    /// A session cookie, which the proxy sets if it is missing.
    Cookie(Str),
    /// The client's address.
    SourceIp,
}

/// Copies requests to another cluster, and drops its responses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mirror {
    /// Where the copies go.
    pub cluster: Arc<Cluster>,
    /// From 1 to 100.
    pub percent: u32,
}

/// Has the proxy follow a backend's redirects itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InternalRedirect {
    /// The most for one request, if not 1.
    pub limit: Option<u32>,
    /// Up to five different ones of 301, 302, 303, 307 and 308; or none for just 302.
    pub statuses: Box<[u32]>,
    /// Whether the scheme may change.
    pub cross_scheme: CrossScheme,
    /// Whether each route may be visited only once.
    pub no_repeats: bool,
}

/// Which changes of scheme an internal redirect may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrossScheme {
    /// None.
    Never,
    /// From HTTPS to HTTP only.
    SafeOnly,
    /// Any.
    Always,
}

impl Route {
    /// A route with no access rules of its own.
    pub fn new(matches: RouteMatch, action: Action) -> Self {
        Self { matches, action, access: None }
    }
}
