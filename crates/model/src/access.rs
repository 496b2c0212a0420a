//! Who may make a request, and how often.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use isoline_base::Str;

use crate::{Cluster, Extension, HeaderMatch, HeaderValue, Timeout, UpstreamValidation};

/// The rules of one route, whatever its action. Each that is set replaces the host's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RouteAccess {
    /// Which clients are let in.
    pub ip_filter: Option<IpFilter>,
    /// How the authorization server, if there is one, is asked.
    pub authorization: Option<AuthorizationPolicy>,
    /// Which token is needed. Only on a host with [`JwtProvider`]s, and only over TLS.
    pub jwt: Option<JwtRequirement>,
    /// How many requests are let in.
    pub rate_limits: RateLimits,
    /// The route's own server, which is asked after any other. Only on Gateway API's routes.
    pub server: Option<Box<RouteAuthorization>>,
}

/// A server that decides on each request of one route. Without its answer a request is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteAuthorization {
    /// The server. It speaks HTTP/2 unless `http` is set.
    pub cluster: Arc<Cluster>,
    /// Set if it is sent a copy of the request, and not a gRPC call.
    pub http: Option<HttpAuthorization>,
    /// Set if it also sees the body.
    pub body: Option<AuthorizationBody>,
}

/// What passes to and from a server that answers 200 to let a request in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpAuthorization {
    /// Goes before the request's path. Empty, or starts with a slash.
    pub path_prefix: Str,
    /// What it is sent beside `Host` and `Authorization`.
    pub request_headers: Box<[(Str, HeaderValue)]>,
    /// The headers of its answer that the backend gets; none stands for all.
    pub response_headers: Box<[Str]>,
}

/// Lets clients in by their address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IpFilter {
    /// Whether the ranges are the only ones allowed, or else the only ones denied.
    pub allow: bool,
    /// Never empty.
    pub ranges: Box<[IpRange]>,
}

/// A block of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IpRange {
    /// Its first address.
    pub network: IpAddr,
    /// At most the width of that address.
    pub prefix_length: u8,
    /// Whether it is compared with the socket's peer, or else with the client that trusted proxies
    /// report.
    pub of_peer: bool,
}

/// A server that decides on each request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorization {
    /// The server.
    pub extension: Arc<Extension>,
    /// For its answer.
    pub timeout: Timeout,
    /// Whether a request passes when the server gives no answer.
    pub fail_open: bool,
    /// Set if the server also sees the body.
    pub body: Option<AuthorizationBody>,
}

/// How much of a request's body an authorization server sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AuthorizationBody {
    /// At least 1.
    pub max_bytes: u32,
    /// Whether a longer body is cut short, or else refused.
    pub allow_partial: bool,
    /// Whether it is sent as bytes, or else as UTF-8.
    pub as_bytes: bool,
}

/// Whether and how an authorization server is asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AuthorizationPolicy {
    /// It is not.
    Skip,
    /// It is, with these sorted pairs. A route's are added to its host's, and win.
    Check(Box<[(Str, Str)]>),
}

/// An issuer of JSON web tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JwtProvider {
    /// Unique within the host.
    pub name: Str,
    /// Whether routes that say nothing require it. True of one provider at most.
    pub is_default: bool,
    /// What `iss` must be, or empty for anything.
    pub issuer: Str,
    /// What `aud` may be, or none for anything.
    pub audiences: Box<[Str]>,
    /// Whether the backend gets the token.
    pub forward: bool,
    /// Where its keys are fetched.
    pub keys_uri: Str,
    /// The server of that URI.
    pub keys_server: Arc<KeyServer>,
    /// For one fetch.
    pub timeout: Duration,
    /// How long keys are kept, if not for the proxy's default. At least a millisecond.
    pub cache_duration: Option<Duration>,
}

/// A server outside the cluster that publishes keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyServer {
    /// A DNS name or an IP address, without brackets.
    pub host: Str,
    /// Not 0.
    pub port: u16,
    /// Whether it speaks TLS.
    pub tls: bool,
    /// Set if its certificate is checked.
    pub validation: Option<UpstreamValidation>,
    /// `None` stands for the operator's choice.
    pub family: Option<DnsFamily>,
}

/// Which addresses of a name are used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum DnsFamily {
    /// IPv6 if the name has any, or else IPv4.
    #[default]
    Auto,
    /// IPv4 only.
    V4,
    /// IPv6 only.
    V6,
    /// Both.
    All,
}

/// What a route asks for, in place of the host's default provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JwtRequirement {
    /// No token.
    Skip,
    /// A token of the host's provider of this name.
    Provider(Str),
}

/// Limits on the rate of requests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RateLimits {
    /// Counted by each proxy for itself.
    pub local: Option<LocalRateLimit>,
    /// What the rate limit service is asked. On a route, an empty list turns the host's off.
    pub global: Option<Box<[Descriptor]>>,
}

/// A token bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalRateLimit {
    /// The size of the bucket. At least `refill`.
    pub capacity: u32,
    /// What each interval adds. At least 1.
    pub refill: u32,
    /// At least a second.
    pub interval: Duration,
    /// What a refused request gets, if not 429. One of the statuses that Envoy knows by name.
    pub status: Option<u16>,
    /// Set on that response.
    pub headers: Box<[(Str, HeaderValue)]>,
}

/// One question for the rate limit service. It is left out if any entry has no value. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor(pub Box<[DescriptorEntry]>);

/// One key and value of a [`Descriptor`]. No text is empty unless it says so.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants describe their fields")]
pub enum DescriptorEntry {
    /// This pair. An empty key stands for `generic_key`.
    Fixed { key: Str, value: Str },
    /// The value of the header `name`, under `key`.
    Header { name: Str, key: Str },
    /// `value`, if whether all of `headers` (at least one) match is as `expected`.
    HeaderMatch { headers: Box<[HeaderMatch]>, expected: bool, value: Str },
    /// The client's address.
    RemoteAddress,
}
