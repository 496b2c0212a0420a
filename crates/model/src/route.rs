//! What happens to a request.

use std::sync::Arc;
use std::time::Duration;

use isoline_base::Str;

use crate::{
    Backend, Cluster, Cors, HeaderEdits, HeaderPolicies, Retry, RouteAccess, RouteMatch, Timeout,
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
    pub policy: Option<Arc<ForwardPolicy>>,
}

/// How a request is sent on, whichever backend takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ForwardPolicy {
    /// Whether a request may upgrade to a WebSocket.
    pub websockets: bool,
    /// Changes the path.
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
    pub mirrors: Box<[Mirror]>,
    /// Set if the proxy follows redirects.
    pub internal_redirect: Option<InternalRedirect>,
    /// What browsers may do from other origins, in place of what the host allows.
    pub cors: Option<Box<Cors>>,
    /// Set if some requests belong to backends that cannot be used.
    pub refusal: Option<Refusal>,
    /// Set if a client stays with its pod. Only with one backend, and on Gateway API's routes.
    pub session: Option<Box<Session>>,
}

/// What carries the address of a client's pod. Every name is an HTTP token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Session {
    /// A cookie, which lasts for this many whole seconds or else for the browser's session.
    Cookie(Str, Option<Duration>),
    /// A header of the response, which the client sends back.
    Header(Str),
}

/// A share of a route's requests that gets an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Beside the backends' weights, with which it sums to at most `u32::MAX`. Not 0.
    pub weight: u32,
    /// 500 or 503.
    pub status: u16,
}

/// What becomes of the prefix that a route matched. A route that matched none takes only
/// [`Self::Whole`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PrefixRewrite {
    /// This text takes its place.
    Replace(Str),
    /// One slash takes the place of the prefix and of any slash after it, so that under `/app`
    /// both `/app/x` and `/appx` become `/x`. Holds an RE2 expression for what is replaced.
    Strip(Str),
    /// This text takes the place of the whole path. The query stays.
    Whole(Str),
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
    /// Takes the place of a port in the request's `Host`, which otherwise stays unless `host` or
    /// `port` is given. Not 0.
    pub port_if_named: Option<u16>,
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
    /// As [`PrefixRewrite::Strip`].
    Strip(Str),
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
    /// How many of a million requests are copied. From 1 to [`Self::EVERY_REQUEST`].
    pub per_million: u32,
    /// Whether a copy has its request's `Host`, or else that with `-shadow` added.
    pub keeps_host: bool,
}

impl Mirror {
    /// The most that [`Self::per_million`] can be.
    pub const EVERY_REQUEST: u32 = 1_000_000;
    /// A hundredth of that.
    pub const PERCENT: u32 = Self::EVERY_REQUEST / 100;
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
