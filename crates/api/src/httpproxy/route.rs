//! A route, and what it does with a request.

use isoline_base::Str;

use super::{
    AuthPolicy, Condition, CookieRewritePolicy, HeadersPolicy, HealthCheckPolicy, IpRule,
    JwtVerificationPolicy, LoadBalancerPolicy, PathRewritePolicy, RateLimitPolicy, Service,
    patterns,
};
use crate::wire::{number, objects};

objects! {
    /// Some requests and their fate: Services, a redirect or a direct response.
    pub struct Route {
        /// All must hold. With none, the route takes every request.
        pub conditions: Box<[Condition]>,
        /// The Services that share the requests.
        pub services: Box<[Service]>,
        /// Allows upgrades to WebSocket.
        pub enable_websockets: bool,
        /// Serves plain HTTP too, where a host with TLS would redirect it.
        pub permit_insecure: bool,
        /// Overrides the host's authorization policy.
        pub auth_policy: Option<Box<AuthPolicy>>,
        /// How long to wait.
        pub timeout_policy: Option<Box<TimeoutPolicy>>,
        /// When to try again.
        pub retry_policy: Option<Box<RetryPolicy>>,
        /// Probes each pod with a request.
        pub health_check_policy: Option<Box<HealthCheckPolicy>>,
        /// How a pod is chosen.
        pub load_balancer_policy: Option<Box<LoadBalancerPolicy>>,
        /// Changes to the path that the backend sees.
        pub path_rewrite_policy: Option<Box<PathRewritePolicy>>,
        /// Changes to the headers of requests.
        pub request_headers_policy: Option<Box<HeadersPolicy>>,
        /// Changes to the headers of responses.
        pub response_headers_policy: Option<Box<HeadersPolicy>>,
        /// Changes to the cookies that backends set.
        pub cookie_rewrite_policies: Box<[CookieRewritePolicy]>,
        /// Limits the rate of requests on this route.
        pub rate_limit_policy: Option<Box<RateLimitPolicy>>,
        /// Answers with a redirect.
        pub request_redirect_policy: Option<Box<RedirectPolicy>>,
        /// Answers with a fixed response.
        pub direct_response_policy: Option<Box<DirectResponsePolicy>>,
        /// Follows the backends' redirects on the client's behalf.
        pub internal_redirect_policy: Option<Box<InternalRedirectPolicy>>,
        /// Which token requests must carry.
        pub jwt_verification_policy: Option<Box<JwtVerificationPolicy>>,
        /// Refuses all clients but these.
        pub ip_allow_policy: Box<[IpRule]>,
        /// Refuses these clients.
        pub ip_deny_policy: Box<[IpRule]>,
    }

    /// Time limits, each a duration such as `1m30s`, or `infinity`.
    pub struct TimeoutPolicy {
        /// For the backend's whole response.
        #[schemars(regex(pattern = patterns::TIMEOUT))]
        pub response: Str,
        /// For a request on which nothing moves.
        #[schemars(regex(pattern = patterns::TIMEOUT))]
        pub idle: Str,
        /// For a connection to the backend that carries no request.
        #[schemars(regex(pattern = patterns::TIMEOUT))]
        pub idle_connection: Str,
    }

    /// When a failed request is sent again.
    pub struct RetryPolicy {
        /// The most retries. 0 counts as 1, and -1 means none.
        #[serde(default = "number::<1>")]
        #[schemars(range(min = -1))]
        pub count: i64,
        /// The time limit of each attempt.
        #[schemars(regex(pattern = patterns::TIMEOUT))]
        pub per_try_timeout: Str,
        /// The failures to retry, by Envoy's names for them; `5xx` if unset.
        #[schemars(extend("items" = {"type": "string", "enum": RETRY_CONDITIONS}))]
        pub retry_on: Box<[Str]>,
        /// The statuses that `retriable-status-codes` refers to.
        #[schemars(extend("items" = {"type": "integer", "format": "int32"}))]
        pub retriable_status_codes: Box<[i64]>,
    }

    /// A redirect. The parts left unset are the request's own.
    pub struct RedirectPolicy {
        /// The new scheme.
        #[schemars(extend("enum" = ["http", "https"]))]
        pub scheme: Str,
        /// The new host.
        #[schemars(length(min = 1, max = 253), regex(pattern = patterns::DNS_NAME))]
        pub hostname: Str,
        /// The new port.
        #[schemars(range(min = 1, max = 65535), extend("format" = "int32"))]
        pub port: Option<i64>,
        /// The response's status.
        #[serde(default = "number::<302>")]
        #[schemars(extend("format" = "int32", "enum" = REDIRECT_STATUSES))]
        pub status_code: i64,
        /// Replaces the whole path. Not together with `prefix`.
        #[schemars(regex(pattern = patterns::ABSOLUTE_PATH))]
        pub path: Str,
        /// Replaces the matched prefix. Not together with `path`.
        #[schemars(regex(pattern = patterns::ABSOLUTE_PATH))]
        pub prefix: Str,
    }

    /// A fixed response.
    #[schemars(extend("required" = ["statusCode"]))]
    pub struct DirectResponsePolicy {
        /// Its status.
        #[schemars(range(min = 200, max = 599))]
        pub status_code: i64,
        /// Its body.
        pub body: Str,
    }

    /// Which of the backends' redirects Envoy follows itself.
    pub struct InternalRedirectPolicy {
        /// The most to follow for one request.
        #[schemars(extend("format" = "int32"))]
        pub max_internal_redirects: i64,
        /// The statuses to follow; only 302 if unset.
        #[schemars(extend(
            "items" = {"type": "integer", "format": "int32", "enum": REDIRECT_STATUSES}
        ))]
        pub redirect_response_codes: Box<[i64]>,
        /// Whether the scheme may change. `SafeOnly` forbids going from HTTP to HTTPS.
        #[serde(default = "never")]
        #[schemars(extend("enum" = ["Always", "Never", "SafeOnly"]))]
        pub allow_cross_scheme_redirect: Str,
        /// Does not follow a redirect to a route that the request has been through.
        pub deny_repeated_route_redirect: bool,
    }
}

/// What [`RetryPolicy::retry_on`] may hold.
pub const RETRY_CONDITIONS: [&str; 16] = [
    "5xx",
    "gateway-error",
    "reset",
    "reset-before-request",
    "connect-failure",
    "envoy-ratelimited",
    "retriable-4xx",
    "refused-stream",
    "retriable-status-codes",
    "retriable-headers",
    "http3-post-connect-failure",
    "cancelled",
    "deadline-exceeded",
    "internal",
    "resource-exhausted",
    "unavailable",
];

const REDIRECT_STATUSES: [i64; 5] = [301, 302, 303, 307, 308];

fn never() -> Str {
    Str::new("Never")
}
