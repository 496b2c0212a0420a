//! The specification of an HTTPProxy: its wire format, its schema and its record, all in one.
//!
//! An absent string or list is empty, an absent number is 0 and an absent flag is false, unless the
//! field names a default. [`decode`](crate::decode()) treats `null` as absent.

mod access;
mod balancing;
mod condition;
mod host;
mod patterns;
mod rate_limit;
mod rewrite;
mod route;
mod service;

use isoline_base::Str;

pub use self::access::*;
pub use self::balancing::*;
pub use self::condition::*;
pub use self::host::*;
pub use self::rate_limit::*;
pub use self::rewrite::*;
pub use self::route::*;
pub use self::service::*;
use crate::wire::objects;

objects! {
    /// How requests for a host, or for a part of one, are routed.
    pub struct Spec {
        /// The host to serve. Setting it makes this a root; any other HTTPProxy must be included.
        pub virtualhost: Option<Box<VirtualHost>>,
        /// Which requests go where.
        pub routes: Box<[Route]>,
        /// Other HTTPProxies whose routes join these.
        pub includes: Box<[Include]>,
        /// Forwards whole TLS connections instead of requests.
        pub tcpproxy: Option<Box<TcpProxy>>,
        /// The ingress class that serves this object. A class annotation overrides it.
        pub ingress_class_name: Str,
    }

    /// Hands some requests to another HTTPProxy.
    #[schemars(extend("required" = ["name"]))]
    pub struct Include {
        /// The other HTTPProxy's name.
        pub name: Str,
        /// Its namespace, if not this one.
        pub namespace: Str,
        /// Added to the conditions of each of its routes.
        pub conditions: Box<[Condition]>,
    }

    /// Where a host's TCP connections go.
    pub struct TcpProxy {
        /// The Services that share the connections.
        pub services: Box<[Service]>,
        /// Another HTTPProxy whose `tcpproxy` decides instead.
        pub include: Option<Box<TcpInclude>>,
        /// An older spelling of `include`.
        pub includes: Option<Box<TcpInclude>>,
        /// How a pod is chosen.
        pub load_balancer_policy: Option<Box<LoadBalancerPolicy>>,
        /// Probes each pod by connecting to it.
        pub health_check_policy: Option<Box<TcpHealthCheckPolicy>>,
    }

    /// Hands TCP connections to another HTTPProxy.
    #[schemars(extend("required" = ["name"]))]
    pub struct TcpInclude {
        /// The other HTTPProxy's name.
        pub name: Str,
        /// Its namespace, if not this one.
        pub namespace: Str,
    }
}
