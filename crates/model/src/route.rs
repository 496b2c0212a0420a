//! What happens to a request.

use isoline_base::Str;

use crate::{Backend, HeaderPolicies, Retry, RouteMatch, Timeout};

/// Conditions, and what to do with the requests that meet them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The conditions.
    pub matches: RouteMatch,
    /// What to do.
    pub action: Action,
}

/// What a route does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Sends the request to a backend.
    Forward(Forward),
    /// Answers 301 with the same URL under `https`.
    RedirectToHttps,
    /// Answers with this status and no body.
    Respond(u16),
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
