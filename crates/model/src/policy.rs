//! Policies that routes and backends share.

use std::time::Duration;

use isoline_base::Str;

/// A time limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Timeout {
    /// Whatever the proxy would choose.
    #[default]
    Default,
    /// No limit.
    Disabled,
    /// At least a millisecond.
    After(Duration),
}

/// When a failed request is tried again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Names of failures, such as `5xx`. Never empty.
    pub on: Box<[Str]>,
    /// Tries after the first.
    pub count: u32,
    /// For each try.
    pub per_try_timeout: Timeout,
    /// The statuses that `retriable-status-codes` stands for.
    pub statuses: Box<[u32]>,
    /// The mean wait before the first retry, if not the proxy's own. At least a millisecond.
    pub backoff: Option<Duration>,
}

/// Changes to headers in both directions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderPolicies {
    /// Changes to the request.
    pub request: HeaderEdits,
    /// Changes to the response.
    pub response: HeaderEdits,
    /// A new `Host` for the request.
    pub host_rewrite: Option<HostRewrite>,
    /// Changes to the cookies that the response sets, one for each name. A backend's list takes
    /// the place of its route's.
    pub cookies: Box<[CookieRewrite]>,
}

/// Changes to one set of headers. Names are in lower case, sorted and never `host`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderEdits {
    /// Headers to add, replacing any of the same name.
    pub set: Box<[(Str, HeaderValue)]>,
    /// Values to add to those of the same name, once the others are removed and set.
    pub add: Box<[(Str, HeaderValue)]>,
    /// Headers to remove.
    pub remove: Box<[Str]>,
}

/// A header's value, split so that users' text is never read as a format string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeaderValue(pub Box<[ValuePart]>);

/// A piece of a header's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ValuePart {
    /// Sent as it is.
    Literal(Str),
    /// A fact about the request from a fixed list, such as `PROTOCOL` or `REQ(x-id)`.
    Variable(Str),
}

/// Where a request's new `Host` comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostRewrite {
    /// This text.
    Literal(Str),
    /// The value of this request header. Only routes have it, never backends.
    FromHeader(Str),
}

/// New attributes for the cookie of one name. No text has a semicolon or a control character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CookieRewrite {
    /// The cookie.
    pub name: Str,
    /// Its new `Path`.
    pub path: Option<Str>,
    /// Its new `Domain`.
    pub domain: Option<Str>,
    /// Whether it gains or loses `Secure`.
    pub secure: Option<bool>,
    /// Its new `SameSite`.
    pub same_site: Option<Str>,
}
