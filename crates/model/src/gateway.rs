//! Servers that the proxy consults, and what holds for all of a gateway's hosts.

use std::sync::Arc;

use isoline_base::{Key, Str};

use crate::{
    Authorization, AuthorizationPolicy, ClusterPolicy, Limits, ServicePort, Timeout,
    UpstreamProtocol,
};

/// A gRPC server for authorization, rate limits or traces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// The object that describes it.
    pub key: Key,
    /// Where it runs, each with a weight of at least 1; they sum to at most `u32::MAX`. With none,
    /// every call fails.
    pub services: Box<[(ServicePort, u32)]>,
    /// [`UpstreamProtocol::H2`] or [`UpstreamProtocol::H2c`].
    pub protocol: UpstreamProtocol,
    /// The server name to send, and the authority of its calls.
    pub sni: Option<Str>,
    /// For a connection with no requests.
    pub idle_timeout: Timeout,
    /// Set when it has any.
    pub limits: Option<Limits>,
    /// Never with a health check, a hash or an external name.
    pub policy: ClusterPolicy,
}

/// What holds for every HTTP listener of a gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GatewayPolicy {
    /// For hosts that have no server of their own, with how it is asked where nothing else says.
    pub authorization: Option<(Authorization, AuthorizationPolicy)>,
    /// Answers the hosts' and routes' descriptors.
    pub rate_limit_service: Option<RateLimitService>,
    /// Set if requests are traced.
    pub tracing: Option<Tracing>,
}

/// A server that counts requests for all proxies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RateLimitService {
    /// The server.
    pub extension: Arc<Extension>,
    /// For its answer.
    pub timeout: Timeout,
    /// Keeps these counts apart from its other clients'. Not empty.
    pub domain: Str,
    /// Whether a request passes when the server gives no answer.
    pub fail_open: bool,
    /// Whether responses carry the `X-RateLimit` headers.
    pub response_headers: bool,
    /// Whether a refused gRPC call gets `RESOURCE_EXHAUSTED`, or else `UNAVAILABLE`.
    pub resource_exhausted: bool,
}

/// Sends traces to an OpenTelemetry collector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracing {
    /// The collector.
    pub extension: Arc<Extension>,
    /// For its answer.
    pub timeout: Timeout,
    /// What the proxy is called in a trace.
    pub service_name: Str,
    /// The bits of an `f64` from 0 to 100: the most requests that are traced, in percent.
    pub sampling_bits: u64,
    /// Where the path in a span is cut.
    pub max_path_length: u32,
    /// Added to each span, by name.
    pub tags: Box<[(Str, TagValue)]>,
}

/// Where a span's tag comes from. No text is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TagValue {
    /// This text.
    Literal(Str),
    /// This request header.
    Header(Str),
    /// This variable in the proxy's environment.
    Environment(Str),
}
