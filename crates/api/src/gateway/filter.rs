//! The filters of HTTP and gRPC rules.

use isoline_base::Str;

use super::{Reference, ServiceRef};
use crate::wire::{choices, objects};

objects! {
    /// A filter. Unless it has a fault, the field that `type` names is set, and no other.
    #[schemars(extend("required" = ["type"]))]
    pub struct Filter {
        /// What it does.
        pub r#type: FilterType,
        /// Changes the request's headers.
        pub request_header_modifier: Option<Box<HeaderModifier>>,
        /// Changes the response's headers.
        pub response_header_modifier: Option<Box<HeaderModifier>>,
        /// Copies requests.
        pub request_mirror: Option<Box<Mirror>>,
        /// Answers with a redirect.
        pub request_redirect: Option<Box<Redirect>>,
        /// Changes the host or the path.
        pub url_rewrite: Option<Box<UrlRewrite>>,
        /// Answers for other origins.
        pub cors: Option<Box<Cors>>,
        /// Asks a server whether to let the request in.
        pub external_auth: Option<Box<ExternalAuth>>,
        /// An implementation's own filter.
        pub extension_ref: Option<Box<Reference>>,
    }

    /// Changes to headers.
    pub struct HeaderModifier {
        /// To overwrite.
        #[schemars(length(max = 16))]
        pub set: Box<[Header]>,
        /// To append.
        #[schemars(length(max = 16))]
        pub add: Box<[Header]>,
        /// The names of those to drop.
        #[schemars(length(max = 16))]
        pub remove: Box<[Str]>,
    }

    /// A header.
    #[schemars(extend("required" = ["name", "value"]))]
    pub struct Header {
        /// Its name.
        #[schemars(length(max = 256), extend("format" = "token"))]
        pub name: Str,
        /// Its value.
        #[schemars(length(min = 1, max = 4096), extend("format" = "text"))]
        pub value: Str,
    }

    /// Copies requests: all, unless `percent` or `fraction` is set.
    #[schemars(extend("required" = ["backendRef"]))]
    pub struct Mirror {
        /// Where to.
        pub backend_ref: ServiceRef,
        /// How many of 100.
        #[schemars(range(max = 100))]
        pub percent: Option<u32>,
        /// How many.
        pub fraction: Option<Fraction>,
    }

    /// A share, at most 1.
    #[schemars(extend("required" = ["numerator"]))]
    pub struct Fraction {
        /// So many.
        pub numerator: u32,
        /// Out of so many.
        #[serde(default = "hundred")]
        #[schemars(range(min = 1))]
        pub denominator: u32,
    }

    /// A redirect. What is not set comes from the request.
    pub struct Redirect {
        /// `http` or `https`.
        #[schemars(extend("enum" = ["http", "https"]))]
        pub scheme: Str,
        /// The new host.
        #[schemars(extend("format" = "name"))]
        pub hostname: Str,
        /// The new path.
        pub path: Option<PathModifier>,
        /// The new port.
        #[schemars(range(min = 1))]
        pub port: Option<u16>,
        /// The status.
        #[serde(default = "found")]
        #[schemars(extend("enum" = [301, 302, 303, 307, 308]))]
        pub status_code: u16,
    }

    /// Changes to what the backend sees.
    pub struct UrlRewrite {
        /// The new host.
        #[schemars(extend("format" = "name"))]
        pub hostname: Str,
        /// The new path.
        pub path: Option<PathModifier>,
    }

    /// A change to the path. Unless it has a fault, the field that `type` names is set.
    #[schemars(extend("required" = ["type"]))]
    pub struct PathModifier {
        /// What is replaced.
        pub r#type: PathModifierType,
        /// Takes the whole path's place.
        #[schemars(length(max = 1024), extend("format" = "text"))]
        pub replace_full_path: Option<Str>,
        /// Takes the matched prefix's place; may be empty.
        #[schemars(length(max = 1024), extend("format" = "text"))]
        pub replace_prefix_match: Option<Str>,
    }

    /// What other origins may do.
    pub struct Cors {
        /// `*`, or a scheme, a host that may have a wildcard, and perhaps a port.
        #[schemars(length(max = 64), extend("format" = "origin"))]
        pub allow_origins: Box<[Str]>,
        /// Whether requests may carry credentials.
        pub allow_credentials: bool,
        /// Methods, or `*`.
        #[schemars(length(max = 9), extend("format" = "methods"))]
        pub allow_methods: Box<[Str]>,
        /// Request headers, or `*`.
        #[schemars(length(max = 64), extend("format" = "token"))]
        pub allow_headers: Box<[Str]>,
        /// Response headers, or `*`.
        #[schemars(length(max = 64), extend("format" = "token"))]
        pub expose_headers: Box<[Str]>,
        /// For how many seconds a preflight's answer holds.
        #[serde(default = "five")]
        #[schemars(range(min = 1))]
        pub max_age: u32,
    }

    /// A server that decides which requests get in.
    #[schemars(extend("required" = ["protocol", "backendRef"]))]
    pub struct ExternalAuth {
        /// What it speaks.
        pub protocol: AuthProtocol,
        /// Where it is.
        pub backend_ref: ServiceRef,
        /// For `GRPC`.
        pub grpc: Option<GrpcAuth>,
        /// For `HTTP`.
        pub http: Option<HttpAuth>,
        /// Sends it the request's body.
        pub forward_body: Option<ForwardBody>,
    }

    /// Settings for a gRPC authorization server.
    pub struct GrpcAuth {
        /// The request's headers that it sees; empty for all.
        #[schemars(length(max = 64))]
        pub allowed_headers: Box<[Str]>,
    }

    /// Settings for an HTTP authorization server.
    pub struct HttpAuth {
        /// Goes before the request's path.
        #[schemars(length(max = 1024), extend("format" = "path"))]
        pub path: Str,
        /// The request's headers that it sees, besides the usual.
        #[schemars(length(max = 64))]
        pub allowed_headers: Box<[Str]>,
        /// The headers of its answer that the backend sees.
        #[schemars(length(max = 64))]
        pub allowed_response_headers: Box<[Str]>,
    }

    /// How much of a body an authorization server sees.
    pub struct ForwardBody {
        /// In bytes; 0 for none.
        pub max_size: u16,
    }
}

choices! {
    /// What a filter does.
    pub enum FilterType = Unknown {
        RequestHeaderModifier = "RequestHeaderModifier",
        ResponseHeaderModifier = "ResponseHeaderModifier",
        RequestMirror = "RequestMirror",
        RequestRedirect = "RequestRedirect",
        UrlRewrite = "URLRewrite",
        Cors = "CORS",
        ExternalAuth = "ExternalAuth",
        ExtensionRef = "ExtensionRef",
    }

    /// Which part of a path is replaced.
    pub enum PathModifierType = Unknown {
        ReplaceFullPath = "ReplaceFullPath",
        ReplacePrefixMatch = "ReplacePrefixMatch",
    }

    /// What an authorization server speaks.
    pub enum AuthProtocol = Unknown {
        Http = "HTTP",
        Grpc = "GRPC",
    }
}

fn hundred() -> u32 {
    100
}

fn found() -> u16 {
    302
}

fn five() -> u32 {
    5
}
