//! The five kinds of route, as one.

use isoline_base::Str;

use super::reference::service_kind;
use super::{DefaultScope, Filter, ParentRef};
use crate::wire::{choices, objects};

objects! {
    /// The specification of a route. Each kind has only some of the fields.
    pub struct RouteSpec {
        /// What it asks to attach to.
        #[schemars(length(max = 32))]
        pub parent_refs: Box<[ParentRef]>,
        /// Whether it attaches to default Gateways too.
        pub use_default_gateways: DefaultScope,
        /// Empty for those of the listener.
        #[schemars(length(max = 1024), extend("format" = "wildcard"))]
        pub hostnames: Box<[Str]>,
        /// Its rules.
        #[schemars(length(max = 16))]
        pub rules: Option<Box<[Rule]>>,
    }

    /// One rule. Those of TLS, TCP and UDP routes have only a name and backends.
    pub struct Rule {
        /// May be empty.
        #[schemars(extend("format" = "name"))]
        pub name: Str,
        /// Any one of them selects a request. Never empty in an HTTPRoute or a GRPCRoute.
        #[schemars(length(max = 64))]
        pub matches: Box<[Match]>,
        /// In order.
        #[schemars(length(max = 16))]
        pub filters: Box<[Filter]>,
        /// Where traffic goes.
        #[schemars(length(max = 16))]
        pub backend_refs: Box<[BackendRef]>,
        /// Only in an HTTPRoute.
        pub timeouts: Option<Timeouts>,
        /// Only in an HTTPRoute.
        pub retry: Option<Retry>,
        /// Keeps a client on one pod.
        pub session_persistence: Option<SessionPersistence>,
    }

    /// Conditions that a request must all meet.
    pub struct Match {
        /// The prefix `/` unless an HTTPRoute says otherwise.
        #[serde(default = "PathMatch::any")]
        pub path: PathMatch,
        /// Only the first with each name counts.
        #[schemars(length(max = 16))]
        pub headers: Box<[ValueMatch]>,
        /// Only the first with each name counts.
        #[schemars(length(max = 16))]
        pub query_params: Box<[ValueMatch]>,
        /// The `method` of an HTTPRoute.
        #[schemars(extend("format" = "method"))]
        pub method: Str,
        /// The `method` of a GRPCRoute.
        pub grpc_method: Option<GrpcMethod>,
    }

    /// A condition on the path.
    pub struct PathMatch {
        /// How it is compared.
        pub r#type: PathMatchType,
        /// With what.
        #[serde(default = "slash")]
        #[schemars(length(max = 1024))]
        pub value: Str,
    }

    /// A condition on a header or a query parameter.
    #[schemars(extend("required" = ["name", "value"]))]
    pub struct ValueMatch {
        /// How it is compared.
        pub r#type: MatchType,
        /// Its name.
        #[schemars(length(max = 256), extend("format" = "token"))]
        pub name: Str,
        /// What it is compared with.
        #[schemars(length(min = 1, max = 4096), extend("format" = "text"))]
        pub value: Str,
    }

    /// A condition on a gRPC call. At least one name is set.
    pub struct GrpcMethod {
        /// How both are compared.
        pub r#type: MatchType,
        /// Empty for any.
        #[schemars(length(max = 1024))]
        pub service: Str,
        /// Empty for any.
        #[schemars(length(max = 1024))]
        pub method: Str,
    }

    /// A backend of a rule.
    #[schemars(extend("required" = ["name"]))]
    pub struct BackendRef {
        /// Empty for the core group.
        pub group: Str,
        /// Its kind.
        #[serde(default = "service_kind")]
        pub kind: Str,
        /// Empty for the route's own.
        #[schemars(extend("format" = "label"))]
        pub namespace: Str,
        /// Its name.
        pub name: Str,
        /// The Service's number for the port.
        #[schemars(range(min = 1))]
        pub port: Option<u16>,
        /// Its share; 0 for none.
        #[serde(default = "one")]
        #[schemars(range(max = 1_000_000))]
        pub weight: u32,
        /// For the requests that go to it.
        #[schemars(length(max = 16))]
        pub filters: Box<[Filter]>,
    }

    /// How long to wait. Zero is for ever.
    pub struct Timeouts {
        /// For the whole request.
        #[schemars(extend("format" = "duration"))]
        pub request: Str,
        /// For each attempt.
        #[schemars(extend("format" = "duration"))]
        pub backend_request: Str,
    }

    /// When to try again.
    pub struct Retry {
        /// The statuses to retry.
        #[schemars(inner(range(min = 400, max = 599)))]
        pub codes: Box<[u16]>,
        /// The most retries.
        pub attempts: Option<u32>,
        /// The least time between attempts.
        #[schemars(extend("format" = "duration"))]
        pub backoff: Str,
    }

    /// Keeps a client on one pod.
    pub struct SessionPersistence {
        /// The name of the cookie or the header.
        #[schemars(length(max = 128))]
        pub session_name: Str,
        /// When a session ends.
        #[schemars(extend("format" = "duration"))]
        pub absolute_timeout: Str,
        /// When an unused session ends. Only older CRDs have it.
        #[schemars(extend("format" = "duration"))]
        pub idle_timeout: Str,
        /// What carries it.
        pub r#type: SessionType,
        /// For a cookie.
        pub cookie_config: Option<CookieConfig>,
    }

    /// Settings for a session's cookie.
    pub struct CookieConfig {
        /// Whether it outlives the browser's session.
        pub lifetime_type: CookieLifetime,
    }
}

choices! {
    /// How a path is compared.
    pub enum PathMatchType = PathPrefix {
        Exact = "Exact",
        PathPrefix = "PathPrefix",
        RegularExpression = "RegularExpression",
    }

    /// How a value is compared.
    pub enum MatchType = Exact {
        Exact = "Exact",
        RegularExpression = "RegularExpression",
    }

    /// What carries a session.
    pub enum SessionType = Cookie {
        Cookie = "Cookie",
        Header = "Header",
    }

    /// How long a cookie lives.
    pub enum CookieLifetime = Session {
        Permanent = "Permanent",
        Session = "Session",
    }
}

impl PathMatch {
    /// Met by every path.
    pub fn any() -> Self {
        Self { r#type: PathMatchType::PathPrefix, value: slash() }
    }
}

fn slash() -> Str {
    "/".into()
}

fn one() -> u32 {
    1
}
