//! The `status` of Isoline's custom resources, from which their schemas are made.

use isoline_base::Str;

use crate::wire::objects;

const REASON: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
/// A name with an optional DNS prefix, as in `example.com/Name`.
const QUALIFIED_NAME: &str = concat!(
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?",
    r"(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$",
);

objects! {
    /// The verdict on an HTTPProxy.
    #[schemars(extend("default" = {
        "currentStatus": "NotReconciled",
        "description": "Waiting for controller",
    }))]
    pub struct HttpProxyStatus {
        /// `valid`, `invalid` or `orphaned`; `NotReconciled` until a controller has seen it.
        pub current_status: Str,
        /// The verdict in a sentence.
        pub description: Str,
        /// Where clients reach it.
        pub load_balancer: Option<LoadBalancer>,
        /// The verdict in detail is the condition `Valid`. Other controllers may add their own.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
    }

    /// The verdict on a TLSCertificateDelegation.
    pub struct DelegationStatus {
        /// What controllers have observed.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
    }

    /// The verdict on an ExtensionService.
    pub struct ExtensionStatus {
        /// The verdict is the condition `Valid`. Other controllers may add their own.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
    }

    /// One observation about an object.
    #[schemars(extend("required" = ["lastTransitionTime", "message", "reason", "status", "type"]))]
    pub struct Condition {
        /// What was observed.
        #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
        pub r#type: Str,
        /// Whether it holds.
        #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
        pub status: Str,
        /// The generation of the object that was observed.
        #[schemars(range(min = 0))]
        pub observed_generation: i64,
        /// When `status` last changed.
        #[schemars(extend("format" = "date-time"))]
        pub last_transition_time: Str,
        /// Why, for programs.
        #[schemars(length(min = 1, max = 1024), regex(pattern = REASON))]
        pub reason: Str,
        /// Why, for people.
        #[schemars(length(max = 32768))]
        pub message: Str,
        /// The problems that make the object invalid.
        pub errors: Vec<Problem>,
        /// The problems that do not.
        pub warnings: Vec<Problem>,
    }

    /// An error or a warning.
    #[schemars(extend("required" = ["message", "reason", "status", "type"]))]
    pub struct Problem {
        /// The part of the object that it concerns.
        #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
        pub r#type: Str,
        /// Whether it holds.
        #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
        pub status: Str,
        /// What is wrong, for programs.
        #[schemars(length(min = 1, max = 1024), regex(pattern = REASON))]
        pub reason: Str,
        /// What is wrong, for people.
        #[schemars(length(max = 32768))]
        pub message: Str,
    }

    /// The load balancer in front of Envoy.
    pub struct LoadBalancer {
        /// Its addresses.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        pub ingress: Vec<LoadBalancerAddress>,
    }

    /// An address of a load balancer.
    pub struct LoadBalancerAddress {
        /// Its IP address.
        pub ip: Str,
        /// Its DNS name.
        pub hostname: Str,
        /// `VIP` if traffic arrives still addressed to `ip`, or else `Proxy`.
        pub ip_mode: Str,
        /// The state of its ports.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        pub ports: Vec<LoadBalancerPort>,
    }

    /// A port of a load balancer.
    #[schemars(extend("required" = ["port", "protocol"]))]
    pub struct LoadBalancerPort {
        /// Its number.
        #[schemars(extend("format" = "int32"))]
        pub port: i64,
        /// `TCP`, `UDP` or `SCTP`.
        pub protocol: Str,
        /// What is wrong with it, if anything.
        #[schemars(length(max = 316), regex(pattern = QUALIFIED_NAME))]
        pub error: Str,
    }
}
