//! Who may make a request.

use std::collections::BTreeMap;

use isoline_base::Str;

use super::{UpstreamValidation, patterns};
use crate::wire::{number, objects};

objects! {
    /// An external server that allows or refuses requests.
    pub struct Authorization {
        /// The ExtensionService to ask.
        pub extension_ref: Option<Box<ExtensionRef>>,
        /// The policy of routes that have none of their own.
        pub auth_policy: Option<Box<AuthPolicy>>,
        /// How long to wait for its answer, or `infinity`.
        #[schemars(regex(pattern = patterns::TIMEOUT))]
        pub response_timeout: Str,
        /// Allows requests when the server fails.
        pub fail_open: bool,
        /// Shows the server the request's body too.
        pub with_request_body: Option<Box<AuthRequestBody>>,
    }

    /// Names an ExtensionService.
    pub struct ExtensionRef {
        /// Its API version; `projectcontour.io/v1alpha1` if unset.
        #[schemars(length(min = 1))]
        pub api_version: Str,
        /// Its namespace, if not this one.
        #[schemars(length(min = 1))]
        pub namespace: Str,
        /// Its name.
        #[schemars(length(min = 1))]
        pub name: Str,
    }

    /// Whether and how the authorization server is asked.
    pub struct AuthPolicy {
        /// Does not ask it.
        pub disabled: bool,
        /// Sent with each question. A route's entries override its host's.
        pub context: BTreeMap<Str, Str>,
    }

    /// How much of a body the authorization server sees.
    pub struct AuthRequestBody {
        /// The most bytes to buffer.
        #[serde(default = "number::<1024>")]
        #[schemars(range(min = 1), extend("format" = "int32"))]
        pub max_request_bytes: i64,
        /// Sends the start of a longer body instead of refusing the request.
        pub allow_partial_message: bool,
        /// Sends the body as bytes instead of text.
        pub pack_as_bytes: bool,
    }

    /// An issuer of JSON Web Tokens.
    #[schemars(extend("required" = ["name", "remoteJWKS"]))]
    pub struct JwtProvider {
        /// What routes call it.
        #[schemars(length(min = 1))]
        pub name: Str,
        /// Routes require it unless they say otherwise.
        pub default: bool,
        /// The `iss` that tokens must have, if any.
        pub issuer: Str,
        /// Tokens must have one of these in `aud`, if any are listed.
        pub audiences: Box<[Str]>,
        /// Where its public keys are.
        #[serde(rename = "remoteJWKS")]
        pub remote_jwks: Option<Box<RemoteJwks>>,
        /// Passes the token on to the backend.
        #[serde(rename = "forwardJWT")]
        pub forward_jwt: bool,
    }

    /// A key set that Envoy downloads.
    #[schemars(extend("required" = ["uri"]))]
    pub struct RemoteJwks {
        /// Its address.
        #[schemars(length(min = 1))]
        pub uri: Str,
        /// How its server's certificate is checked.
        pub validation: Option<Box<UpstreamValidation>>,
        /// How long a download may take.
        #[schemars(regex(pattern = patterns::DURATION))]
        pub timeout: Str,
        /// How long the keys are kept.
        #[schemars(regex(pattern = patterns::DURATION))]
        pub cache_duration: Str,
        /// Which addresses of its server to look up.
        #[schemars(extend("enum" = ["auto", "v4", "v6"]))]
        pub dns_lookup_family: Str,
    }

    /// Which token a route requires.
    pub struct JwtVerificationPolicy {
        /// The name of one of the host's providers.
        pub require: Str,
        /// Requires none, even if the host has a default provider.
        pub disabled: bool,
    }

    /// A range of clients.
    #[schemars(extend("required" = ["cidr", "source"]))]
    pub struct IpRule {
        /// `Peer` tests the connection's address; `Remote`, the one that proxies report.
        #[schemars(extend("enum" = ["Peer", "Remote"]))]
        pub source: Str,
        /// An address, or a range in CIDR notation.
        pub cidr: Str,
    }
}
