//! The backends of a route.

use isoline_base::Str;

use super::{CookieRewritePolicy, HeadersPolicy, patterns};
use crate::wire::{number, objects};

objects! {
    /// A port of a Service in the same namespace.
    #[schemars(extend("required" = ["name", "port"]))]
    pub struct Service {
        /// The Service's name.
        pub name: Str,
        /// The Service's number for the port.
        #[schemars(range(min = 1, max = 65535))]
        pub port: i64,
        /// The port that health checks use, if another.
        #[schemars(range(min = 1, max = 65535))]
        pub health_port: i64,
        /// What the pods speak, if not plain HTTP/1.1. Overrides the Service's annotations.
        #[schemars(extend("enum" = ["h2", "h2c", "tls"]))]
        pub protocol: Str,
        /// Its share of the traffic. If no Service has a weight, the shares are equal.
        #[schemars(range(min = 0))]
        pub weight: i64,
        /// How the pods' certificates are checked.
        pub validation: Option<Box<UpstreamValidation>>,
        /// Sends it copies of requests and discards its answers. `weight` is then a percentage.
        pub mirror: bool,
        /// Changes to the headers of requests to it.
        pub request_headers_policy: Option<Box<HeadersPolicy>>,
        /// Changes to the headers of its responses.
        pub response_headers_policy: Option<Box<HeadersPolicy>>,
        /// Changes to the cookies that it sets.
        pub cookie_rewrite_policies: Box<[CookieRewritePolicy]>,
        /// Gives a new pod its share gradually.
        pub slow_start_policy: Option<Box<SlowStartPolicy>>,
    }

    /// How a server's certificate is checked.
    #[schemars(extend(
        "required" = ["caSecret", "subjectName"],
        "x-kubernetes-validations" = [{
            "rule": "!has(self.subjectNames) || self.subjectNames[0] == self.subjectName",
            "message": "the first of subjectNames must be subjectName",
        }],
    ))]
    pub struct UpstreamValidation {
        /// The Secret whose `ca.crt` holds the trusted authorities: `name` or `namespace/name`.
        #[schemars(length(min = 1, max = 317))]
        pub ca_secret: Str,
        /// A name that the certificate must have.
        #[schemars(length(min = 1, max = 250))]
        pub subject_name: Str,
        /// Names of which it must have one. The first must be `subjectName`.
        #[schemars(length(min = 1, max = 8))]
        pub subject_names: Box<[Str]>,
    }

    /// How a new pod's share of the traffic grows.
    #[schemars(extend("required" = ["window"]))]
    pub struct SlowStartPolicy {
        /// How long it takes to reach a full share.
        #[schemars(regex(pattern = patterns::DURATION))]
        pub window: Str,
        /// The shape of the growth: 1.0 is linear, and more is faster at first.
        #[serde(default = "linear")]
        #[schemars(regex(pattern = patterns::DECIMAL))]
        pub aggression: Str,
        /// The percentage of a full share to begin with.
        #[serde(default = "number::<10>")]
        #[schemars(range(min = 0, max = 100), extend("format" = "int32"))]
        pub min_weight_percent: i64,
    }
}

fn linear() -> Str {
    Str::new("1.0")
}
