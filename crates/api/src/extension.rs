//! The specification of an ExtensionService.

use isoline_base::Str;

use crate::httpproxy::{LoadBalancerPolicy, TimeoutPolicy, UpstreamValidation};
use crate::wire::objects;

objects! {
    /// A gRPC server that Envoy consults: for authorization, rate limits or traces.
    #[schemars(extend("required" = ["services"]))]
    pub struct Spec {
        /// The Services that share the calls.
        #[schemars(length(min = 1))]
        pub services: Box<[Target]>,
        /// How the pods' certificates are checked. Only with `h2`.
        pub validation: Option<Box<UpstreamValidation>>,
        /// `h2`, the default, is HTTP/2 over TLS, and `h2c` is HTTP/2 without.
        #[schemars(extend("enum" = ["h2", "h2c"]))]
        pub protocol: Str,
        /// How a pod is chosen. `Cookie` and `RequestHash` do not apply.
        pub load_balancer_policy: Option<Box<LoadBalancerPolicy>>,
        /// How long to wait. `idle` does not apply.
        pub timeout_policy: Option<Box<TimeoutPolicy>>,
        /// The version of Envoy's API that the server implements.
        #[schemars(extend("enum" = ["v3"]))]
        pub protocol_version: Str,
        /// Takes the place of all the global circuit breakers.
        pub circuit_breaker_policy: Option<Box<CircuitBreakers>>,
    }

    /// A port of a Service in the same namespace.
    #[schemars(extend("required" = ["name", "port"]))]
    pub struct Target {
        /// The Service's name.
        pub name: Str,
        /// The Service's number for the port.
        #[schemars(range(min = 1, max = 65535))]
        pub port: i64,
        /// Its share of the calls. If no Service has a weight, the shares are equal.
        #[schemars(extend("format" = "int32"))]
        pub weight: i64,
    }

    /// The most that each Envoy may have under way. 0 leaves Envoy's default.
    pub struct CircuitBreakers {
        /// Open connections.
        #[schemars(extend("format" = "int32"))]
        pub max_connections: i64,
        /// Calls that wait for a connection.
        #[schemars(extend("format" = "int32"))]
        pub max_pending_requests: i64,
        /// Calls in flight.
        #[schemars(extend("format" = "int32"))]
        pub max_requests: i64,
        /// Retries in flight.
        #[schemars(extend("format" = "int32"))]
        pub max_retries: i64,
        /// Open connections to any one pod.
        #[schemars(extend("format" = "int32"))]
        pub per_host_max_connections: i64,
    }
}
