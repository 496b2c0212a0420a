//! Which pod gets a request.

use isoline_base::Str;

use crate::wire::objects;

objects! {
    /// How a pod is chosen.
    pub struct LoadBalancerPolicy {
        /// `RoundRobin`, the default, `WeightedLeastRequest`, `Random`, `Cookie` or `RequestHash`.
        pub strategy: Str,
        /// What `RequestHash` hashes, in order.
        pub request_hash_policies: Box<[RequestHashPolicy]>,
    }

    /// One part of a request to hash.
    pub struct RequestHashPolicy {
        /// Skips the later parts if the request has this one.
        pub terminal: bool,
        /// Hashes a header.
        pub header_hash_options: Option<Box<HeaderHashOptions>>,
        /// Hashes a query parameter.
        pub query_parameter_hash_options: Option<Box<QueryHashOptions>>,
        /// Hashes the client's address.
        #[serde(rename = "hashSourceIP")]
        pub hash_source_ip: bool,
    }

    /// The header to hash.
    #[schemars(extend("required" = ["headerName"]))]
    pub struct HeaderHashOptions {
        /// Its name.
        #[schemars(length(min = 1))]
        pub header_name: Str,
    }

    /// The query parameter to hash.
    #[schemars(extend("required" = ["parameterName"]))]
    pub struct QueryHashOptions {
        /// Its name.
        #[schemars(length(min = 1))]
        pub parameter_name: Str,
    }

    /// Probes each pod with a request.
    #[schemars(extend("required" = ["path"]))]
    pub struct HealthCheckPolicy {
        /// The probe's path.
        pub path: Str,
        /// The probe's `Host` header.
        pub host: Str,
        /// The time between probes.
        pub interval_seconds: i64,
        /// How long to wait for an answer.
        pub timeout_seconds: i64,
        /// How many failures make a pod unhealthy.
        #[schemars(range(min = 0))]
        pub unhealthy_threshold_count: i64,
        /// How many successes make it healthy again.
        #[schemars(range(min = 0))]
        pub healthy_threshold_count: i64,
        /// The statuses that count as success; only 200 if unset.
        pub expected_statuses: Box<[StatusRange]>,
    }

    /// A range of HTTP statuses.
    #[schemars(extend("required" = ["end", "start"]))]
    pub struct StatusRange {
        /// The first in the range.
        #[schemars(range(min = 100, max = 599))]
        pub start: i64,
        /// The first past the range.
        #[schemars(range(min = 101, max = 600))]
        pub end: i64,
    }

    /// Probes each pod by connecting to it.
    pub struct TcpHealthCheckPolicy {
        /// The time between probes.
        pub interval_seconds: i64,
        /// How long to wait for a connection.
        pub timeout_seconds: i64,
        /// How many failures make a pod unhealthy.
        #[schemars(extend("format" = "int32"))]
        pub unhealthy_threshold_count: i64,
        /// How many successes make it healthy again.
        #[schemars(extend("format" = "int32"))]
        pub healthy_threshold_count: i64,
    }
}
