//! What holds for all the routes of a host, and for its connections.

use std::sync::Arc;

use isoline_base::Str;

use crate::{
    Authorization, AuthorizationPolicy, Backend, Bundle, Certificate, IpFilter, JwtProvider,
    RateLimits, Timeout,
};

/// Applies to every route of the host on one listener, whichever object gave that route.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostPolicy {
    /// What browsers may do from other origins.
    pub cors: Option<Cors>,
    /// Which clients are let in.
    pub ip_filter: Option<IpFilter>,
    /// How the authorization server, if there is one, is asked. `None` leaves that to the gateway,
    /// or with a server of the host's own, asks it without context.
    pub authorization: Option<AuthorizationPolicy>,
    /// How many requests are let in.
    pub rate_limits: RateLimits,
    /// On any listener but a plain HTTP one, takes the host's connections whole, in place of its routes.
    pub tcp_proxy: Option<TcpProxy>,
}

/// Cross-origin resource sharing. Every name is a valid header value, and has no comma.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cors {
    /// Who may ask.
    pub origins: Box<[Origin]>,
    /// What a request's method may be.
    pub methods: Box<[Str]>,
    /// What a request may carry.
    pub allowed_headers: Box<[Str]>,
    /// What a script may read of the response.
    pub exposed_headers: Box<[Str]>,
    /// How long a preflight's answer may be cached.
    pub max_age: Timeout,
    /// Whether a request may carry cookies.
    pub allow_credentials: bool,
    /// Whether a public page may ask a private address.
    pub allow_private_network: bool,
    /// Whether the proxy also answers the preflights of other origins, or else the backend does.
    pub answers_every_preflight: bool,
}

/// Which origins are allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// This one in any case, or every one if it is `*`.
    Exact(Str),
    /// Those that this RE2 expression matches whole.
    Regex(Str),
}

/// Passes connections or datagrams on without reading them as HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TcpProxy {
    /// Whether TLS is left to the backend. If not, the host needs a [`crate::HostTls`].
    pub passthrough: bool,
    /// Without headers. Each weighs at least 1, and all with `refused` at most `u32::MAX`. With
    /// none, everything is refused.
    pub backends: Box<[Backend]>,
    /// The weight of the share that is refused or dropped.
    pub refused: u32,
}

/// What few hosts need of their TLS connections.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChainPolicy {
    /// Set if clients are asked for a certificate.
    pub client_validation: Option<ClientValidation>,
    /// Set if the host is also served, under this certificate, to clients that name no server.
    /// Never together with another field.
    pub fallback_certificate: Option<Arc<Certificate>>,
    /// The host's own server, in place of the gateway's.
    pub authorization: Option<Authorization>,
    /// Whose tokens its routes can require.
    pub jwt_providers: Box<[JwtProvider]>,
}

/// What a client's certificate must be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientValidation {
    /// Who must have signed it. Absent only if `skip_verification` is set.
    pub authority: Option<Arc<Bundle>>,
    /// What has been revoked. Only with an authority.
    pub revocations: Option<Arc<Bundle>>,
    /// Whether only the leaf is looked up there, or else the whole chain.
    pub leaf_revocation_only: bool,
    /// Whether a client may do without one.
    pub optional: bool,
    /// Whether any certificate passes.
    pub skip_verification: bool,
    /// Set if backends hear of it, in `x-forwarded-client-cert`.
    pub forward: Option<CertificateDetails>,
}

/// The parts of a client's certificate that backends are told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named as in the header")]
pub struct CertificateDetails {
    pub subject: bool,
    pub cert: bool,
    pub chain: bool,
    pub dns: bool,
    pub uri: bool,
}
