//! Users' mistakes, as data.

use std::fmt;
use std::sync::Arc;

use isoline_base::{ObjectRef, Revision};

use crate::{Cause, Conditions};

/// What Isoline makes of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The object.
    pub object: ObjectRef,
    /// `None` once the object is gone, or belongs to another controller.
    pub verdict: Option<Verdict>,
}

/// The faults of one revision of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The revision that was judged.
    pub revision: Revision,
    /// Sorted, without repeats.
    pub diagnostics: Box<[Diagnostic]>,
    /// Set for Gateway API objects. Their faults are among the diagnostics too.
    pub conditions: Option<Arc<Conditions>>,
}

impl Verdict {
    /// The verdict in a word.
    pub fn standing(&self) -> Standing {
        let mut errors = self.diagnostics.iter().filter(|found| !found.is_warning()).peekable();
        if errors.peek().is_none() {
            Standing::Valid
        } else if errors.any(|error| error.reason == Reason::Orphaned) {
            Standing::Orphaned
        } else {
            Standing::Invalid
        }
    }
}

/// A verdict in a word. Displays in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    /// No errors, though there may be warnings.
    Valid,
    /// At least one error. Parts of the object may be served all the same.
    Invalid,
    /// Nothing includes it.
    Orphaned,
}

/// One fault of an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Diagnostic {
    /// The part of the object at fault.
    pub topic: Topic,
    /// What is wrong, for programs.
    pub reason: Reason,
    /// What is wrong and what to change, for people. `isoline check` finds the field and what is
    /// missing by this wording, in `check/lack.rs` and `check/probe/wording.rs`.
    pub message: Box<str>,
}

impl Diagnostic {
    /// A fault in `topic`.
    pub fn new(topic: Topic, reason: Reason, message: impl fmt::Display) -> Self {
        Self { topic, reason, message: message.to_string().into() }
    }

    /// Whether the object is valid in spite of it.
    pub fn is_warning(&self) -> bool {
        self.reason == Reason::IgnoredField
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}: {}", self.topic, self.reason, self.message)
    }
}

/// Displays as the `type` of a status entry. Scripts depend on these names.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[expect(missing_docs, reason = "docs/routing.md describes them")]
pub enum Topic {
    AuthError,
    CORSError,
    EnvoyError,
    GatewayError,
    IPFilterError,
    IncludeError,
    JWTVerificationError,
    ListenerError,
    Orphaned,
    PrefixReplaceError,
    RootNamespaceError,
    RouteError,
    ServiceError,
    SpecError,
    TCPProxyError,
    TCPProxyIncludeError,
    TLSError,
    VirtualHostError,
}

/// Displays as the `reason` of a status entry. Scripts depend on these names.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[expect(missing_docs, reason = "docs/routing.md describes them")]
pub enum Reason {
    AmbiguousReplacement,
    AuthBadResourceVersion,
    AuthNotPermitted,
    AuthResponseTimeoutInvalid,
    CACertificateNotDelegated,
    ClientValidationInvalid,
    /// That of a Gateway API condition.
    #[strum(transparent)]
    Condition(Cause),
    CookieRewritePoliciesInvalid,
    DelegationNotPermitted,
    DuplicateMatchConditions,
    DuplicateProviderName,
    DuplicateReplacement,
    DuplicateVhost,
    ErrorIdentifyingListener,
    ExtensionServiceNotFound,
    FQDNNotSpecified,
    FallbackNotDelegated,
    FallbackNotPresent,
    FallbackNotValid,
    FieldNotValid,
    HeaderMatchConditionsNotValid,
    HealthCheckPolicyInvalid,
    IPFilterPolicyNotValid,
    IgnoredField,
    IncludeCreatesCycle,
    IncludeLimitExceeded,
    IncludeNotFound,
    IncompatibleIPAddressFilters,
    InconsistentProtocol,
    InvalidCIDR,
    InvalidJWTVerificationPolicy,
    JWTProviderNotDefined,
    JWTVerificationNotPermitted,
    MultipleDefaultProvidersSpecified,
    MustHavePrefix,
    NoServicesAndInclude,
    NothingDefined,
    OnlyOneMirror,
    Orphaned,
    PathMatchConditionsNotValid,
    PolicyDidNotParse,
    QueryParameterMatchConditionsNotValid,
    RateLimitPolicyNotValid,
    RejectedByEnvoy,
    RemoteJWKSCACertificateNotDelegated,
    RemoteJWKSCacheDurationInvalid,
    RemoteJWKSDNSLookupFamilyInvalid,
    RemoteJWKSPortInvalid,
    RemoteJWKSSchemeInvalid,
    RemoteJWKSTimeoutInvalid,
    RemoteJWKSURIInvalid,
    RemoteJWKSUpstreamValidationInvalid,
    RequestHeadersPolicyInvalid,
    RequestRedirectPolicy,
    ResponseHeaderPolicyInvalid,
    ResponseHeadersPolicyInvalid,
    RetryPolicyNotValid,
    RootIncludesRoot,
    RootProxyNotAllowedInNamespace,
    RouteActionCountNotValid,
    SecretNotValid,
    ServicePortInvalid,
    ServiceUnresolvedReference,
    SlowStartInvalid,
    TLSConfigNotValid,
    TLSIncompatibleFeatures,
    TLSMustBeConfigured,
    TLSUpstreamValidation,
    TimeoutPolicyNotValid,
    UnsupportedProtocol,
    UnsupportedServiceType,
    WeightNotValid,
}
