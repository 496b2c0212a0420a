//! The operator's policies, which hold for every host.

use std::fmt::Display;

use isoline_api::httpproxy::{Authorization, GlobalRateLimit, HeadersPolicy};
use isoline_base::{Key, Str};
use isoline_model::{HostRewrite, Limits, TagValue, TlsVersion};

use crate::policy::{authorization, headers, rate_limit};

/// Policies that no object states. The default has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Globals {
    /// Whether a host with TLS redirects every plain request, whatever its routes say.
    pub disable_permit_insecure: bool,
    /// Whether routes may lead to Services of type ExternalName.
    pub enable_external_names: bool,
    /// Whether every ExtensionService counts as absent.
    pub disable_extension_services: bool,
    /// The oldest version that any host accepts.
    pub min_tls_version: TlsVersion,
    /// The newest version that any host accepts.
    pub max_tls_version: TlsVersion,
    /// The Secret that clients get which name no server, on hosts that ask for it.
    pub fallback_certificate: Option<Key>,
    /// The Secret that Envoy presents to backends that speak TLS.
    pub client_certificate: Option<Key>,
    /// Changes to every request that goes to a backend.
    pub request_headers: HeadersPolicy,
    /// Changes to every response of a backend.
    pub response_headers: HeadersPolicy,
    /// Whether those two hold for Ingress as well as HTTPProxy.
    pub headers_apply_to_ingress: bool,
    /// For the limits that a Service leaves unset. 0 counts as unset.
    pub circuit_breakers: Limits,
    /// The server for hosts that have none. Its reference needs a namespace.
    pub authorization: Option<Authorization>,
    /// The server that answers rate limit descriptors.
    pub rate_limit_service: Option<GlobalRateLimits>,
    /// Set if requests are traced.
    pub tracing: Option<GlobalTracing>,
}

/// A server that counts requests for all proxies.
#[derive(Clone, Debug, PartialEq)]
pub struct GlobalRateLimits {
    /// Its ExtensionService.
    pub extension: Key,
    /// Keeps these counts apart from its other clients'. Empty stands for `contour`.
    pub domain: Str,
    /// Whether a request passes when the server gives no answer.
    pub fail_open: bool,
    /// Whether responses carry the `X-RateLimit` headers.
    pub response_headers: bool,
    /// Whether a refused gRPC call gets `RESOURCE_EXHAUSTED`, or else `UNAVAILABLE`.
    pub resource_exhausted: bool,
    /// For HTTPProxies that give no descriptors and do not opt out.
    pub default_policy: Option<GlobalRateLimit>,
}

/// An OpenTelemetry collector, and what it is sent.
#[derive(Clone, Debug, PartialEq)]
pub struct GlobalTracing {
    /// Its ExtensionService.
    pub extension: Key,
    /// What Envoy is called in a trace.
    pub service_name: Str,
    /// Whether spans name Envoy's pod and namespace.
    pub include_pod_detail: bool,
    /// The most requests that are traced, in percent.
    pub sampling: f64,
    /// Where the path in a span is cut.
    pub max_path_length: u32,
    /// Added to each span, by name.
    pub tags: Vec<(Str, TagValue)>,
}

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {message}")]
pub struct SettingsError {
    /// What the configuration file calls it.
    pub key: &'static str,
    /// What is wrong, and what to change.
    pub message: String,
}

fn refuse<T>(key: &'static str, message: impl Display) -> Result<T, SettingsError> {
    Err(SettingsError { key, message: message.to_string() })
}

impl Default for Globals {
    fn default() -> Self {
        Self {
            disable_permit_insecure: false,
            enable_external_names: false,
            disable_extension_services: false,
            min_tls_version: TlsVersion::V1_2,
            max_tls_version: TlsVersion::V1_3,
            fallback_certificate: None,
            client_certificate: None,
            request_headers: HeadersPolicy::default(),
            response_headers: HeadersPolicy::default(),
            headers_apply_to_ingress: false,
            circuit_breakers: Limits::default(),
            authorization: None,
            rate_limit_service: None,
            tracing: None,
        }
    }
}

impl Globals {
    /// Whether the operator's authorization server checks the routes that say nothing.
    pub(crate) fn authorizes_by_default(&self) -> bool {
        let policy = self.authorization.as_ref().map(|global| global.auth_policy.as_deref());
        policy.is_some_and(|policy| !policy.is_some_and(|policy| policy.disabled))
    }

    /// The ExtensionServices that these policies name, each with the key that names it.
    pub(crate) fn extensions(&self) -> impl Iterator<Item = (&'static str, Key)> + use<> {
        let server = |written| authorization::server_key(written, &Str::default());
        let authorization = self.authorization.as_ref().map(server);
        let rate_limits = self.rate_limit_service.as_ref().map(|it| it.extension.clone());
        let tracing = self.tracing.as_ref().map(|it| it.extension.clone());
        [
            ("globalExtAuth.extensionService", authorization),
            ("rateLimitService.extensionService", rate_limits),
            ("tracing.extensionService", tracing),
        ]
        .into_iter()
        .filter_map(|(setting, key)| Some((setting, key?)))
    }

    /// The Secrets that these policies name, each with the key that names it.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = (&'static str, &Key)> {
        [
            ("tls.fallback-certificate", &self.fallback_certificate),
            ("tls.envoy-client-certificate", &self.client_certificate),
        ]
        .into_iter()
        .filter_map(|(setting, key)| Some((setting, key.as_ref()?)))
    }

    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        if self.min_tls_version > self.max_tls_version {
            return refuse("tls.minimum-protocol-version", "it is above the maximum");
        }
        let secrets = self.secrets().map(|(setting, key)| (setting, key.clone()));
        for (setting, key) in self.extensions().chain(secrets) {
            if key.namespace.is_empty() || key.name.is_empty() {
                return refuse(setting, "give both a namespace and a name");
            }
        }
        if let Some((setting, _)) = self.extensions().find(|_| self.disable_extension_services) {
            return refuse(setting, "remove it, or --disable-feature=extensionservices");
        }
        match headers::request(Some(&self.request_headers), &[]) {
            Ok((_, Some(HostRewrite::FromHeader(_)))) => {
                let why = "only a route can take Host from another header";
                return refuse("policy.request-headers", why);
            }
            Ok(_) => {}
            Err(error) => return refuse("policy.request-headers", error),
        }
        if let Err(error) = headers::response(Some(&self.response_headers), &[]) {
            return refuse("policy.response-headers", error);
        }
        if let Some(Err(fault)) = self.authorization.as_ref().map(authorization::Terms::read) {
            return refuse("globalExtAuth", fault.message);
        }
        if let Err(error) = rate_limit::default_descriptors(self) {
            return refuse("rateLimitService.defaultGlobalRateLimitPolicy", error);
        }
        self.tracing.as_ref().map_or(Ok(()), GlobalTracing::validate)
    }
}

impl GlobalTracing {
    fn validate(&self) -> Result<(), SettingsError> {
        const TAGS: &str = "tracing.customTags";
        if !(0.0..=100.0).contains(&self.sampling) {
            return refuse("tracing.overallSampling", "give a percentage from 0 to 100");
        }
        for (index, (name, value)) in self.tags.iter().enumerate() {
            let (TagValue::Literal(text) | TagValue::Header(text) | TagValue::Environment(text)) =
                value;
            if name.is_empty() || text.is_empty() {
                return refuse(TAGS, "each needs a tagName, and a literal or a requestHeaderName");
            }
            if self.tags[..index].iter().any(|(earlier, _)| earlier == name) {
                return refuse(TAGS, format_args!("the tag {name:?} is listed twice"));
            }
            if let (TagValue::Header(_), Err(error)) = (value, isoline_vet::match_header_name(text))
            {
                return refuse(TAGS, format_args!("the tag {name:?}: {error}"));
            }
        }
        Ok(())
    }
}
