//! What applies to a whole host.

use isoline_base::Str;

use super::{Authorization, IpRule, JwtProvider, RateLimitPolicy, patterns};
use crate::wire::objects;

objects! {
    /// A host, and the policies of all its routes.
    #[schemars(extend("required" = ["fqdn"]))]
    pub struct VirtualHost {
        /// The host's name. A leading `*.` stands for one label.
        #[schemars(regex(pattern = patterns::DNS_NAME_OR_WILDCARD))]
        pub fqdn: Str,
        /// Serves the host over TLS.
        pub tls: Option<Box<Tls>>,
        /// Asks an external server whether to allow each request.
        pub authorization: Option<Box<Authorization>>,
        /// Which other origins' pages may call this host.
        pub cors_policy: Option<Box<CorsPolicy>>,
        /// Limits the rate of requests to the host.
        pub rate_limit_policy: Option<Box<RateLimitPolicy>>,
        /// The issuers of tokens that routes may require.
        pub jwt_providers: Box<[JwtProvider]>,
        /// Refuses all clients but these. A route's own list replaces it.
        pub ip_allow_policy: Box<[IpRule]>,
        /// Refuses these clients. A route's own list replaces it.
        pub ip_deny_policy: Box<[IpRule]>,
    }

    /// How a host speaks TLS.
    pub struct Tls {
        /// The Secret with the certificate and key: `name`, or a delegated `namespace/name`.
        pub secret_name: Str,
        /// The oldest version to accept: `1.2`, the default, or `1.3`.
        pub minimum_protocol_version: Str,
        /// The newest version to accept: `1.2`, or `1.3`, the default.
        pub maximum_protocol_version: Str,
        /// Forwards connections to `tcpproxy` still encrypted.
        pub passthrough: bool,
        /// Asks clients for a certificate.
        pub client_validation: Option<Box<ClientValidation>>,
        /// Also serves clients that name no host in their handshake.
        pub enable_fallback_certificate: bool,
    }

    /// How clients' certificates are checked.
    pub struct ClientValidation {
        /// The Secret whose `ca.crt` holds the trusted authorities.
        #[schemars(length(min = 1))]
        pub ca_secret: Str,
        /// Accepts any certificate, leaving the check to someone else.
        pub skip_client_cert_validation: bool,
        /// Tells the backend about the certificate, in `x-forwarded-client-cert`.
        pub forward_client_certificate: Option<Box<ClientCertificateDetails>>,
        /// The Secret whose `crl.pem` lists revoked certificates.
        #[schemars(length(min = 1))]
        pub crl_secret: Str,
        /// Looks only for the client's own certificate in that list, not its issuers.
        pub crl_only_verify_leaf_cert: bool,
        /// Accepts a client that offers no certificate.
        pub optional_client_certificate: bool,
    }

    /// The parts of a client's certificate that a backend sees.
    pub struct ClientCertificateDetails {
        /// Its subject.
        pub subject: bool,
        /// All of it, as URL-encoded PEM.
        pub cert: bool,
        /// It and its issuers, as URL-encoded PEM.
        pub chain: bool,
        /// Its DNS names.
        pub dns: bool,
        /// Its URI name.
        pub uri: bool,
    }

    /// Cross-origin resource sharing.
    #[schemars(extend("required" = ["allowMethods", "allowOrigin"]))]
    pub struct CorsPolicy {
        /// Lets pages send cookies and other credentials.
        pub allow_credentials: bool,
        /// The origins allowed: each `*`, a scheme and host, or an RE2 expression.
        #[schemars(length(min = 1))]
        pub allow_origin: Box<[Str]>,
        /// The methods that pages may use.
        #[schemars(length(min = 1), inner(regex(pattern = patterns::TOKEN)))]
        pub allow_methods: Box<[Str]>,
        /// The headers that pages may send.
        #[schemars(length(min = 1), inner(regex(pattern = patterns::TOKEN)))]
        pub allow_headers: Box<[Str]>,
        /// The headers that pages may read.
        #[schemars(length(min = 1), inner(regex(pattern = patterns::TOKEN)))]
        pub expose_headers: Box<[Str]>,
        /// How long a browser may remember the answer; `0` forbids it.
        #[schemars(regex(pattern = patterns::DURATION_OR_ZERO))]
        pub max_age: Str,
        /// Lets public pages call this host on a private network.
        pub allow_private_network: bool,
    }
}
