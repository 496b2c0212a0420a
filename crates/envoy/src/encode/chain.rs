//! What a host's own filter chain is made from.

use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{ChainPolicy, HostPolicy, HostTls, IpFilter, SectionTls, TcpProxy, TlsVersion};

use super::Globals;
use crate::names;

/// It holds no certificate, so rotation leaves it equal.
#[derive(Clone, PartialEq, Eq)]
pub struct Chain {
    /// `None` leaves TLS to the backend.
    pub termination: Option<Termination>,
    extras: Option<Arc<Extras>>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Termination {
    pub secret: Str,
    pub min_version: TlsVersion,
    pub max_version: TlsVersion,
}

/// Apart, since few chains have any.
#[derive(Clone, Default, PartialEq, Eq)]
struct Extras {
    policy: Option<Arc<ChainPolicy>>,
    tcp_proxy: Option<TcpProxy>,
    /// Only with a TCP proxy. Otherwise the routes have it.
    ip_filter: Option<IpFilter>,
    rewrites_cookies: bool,
    /// The certificates after the first.
    more_secrets: Box<[Str]>,
    /// Whether its routes are in the listener's shards, and not in a table of its own.
    has_shards: bool,
}

impl Chain {
    /// `proxying` is the host's policy, if that has a TCP proxy.
    pub fn new(
        tls: Option<&HostTls>,
        proxying: Option<&HostPolicy>,
        rewrites_cookies: bool,
    ) -> Self {
        let termination = tls.map(|tls| Termination {
            secret: names::secret(&tls.certificate.secret),
            min_version: tls.min_version,
            max_version: tls.max_version,
        });
        let policy = tls.and_then(own_policy).cloned();
        let extras = Extras {
            policy,
            tcp_proxy: proxying.and_then(|it| it.tcp_proxy.clone()),
            ip_filter: proxying.and_then(|it| it.ip_filter.clone()),
            rewrites_cookies,
            ..Default::default()
        };
        Self::with(termination, extras)
    }

    pub fn of_section(tls: Option<&SectionTls>) -> Self {
        let Some(SectionTls { certificates, min_version, max_version, client_validation }) = tls
        else {
            return Self::with(None, Extras::default());
        };
        let mut secrets = Vec::new();
        for name in certificates.iter().map(|it| names::secret(&it.secret)) {
            if !secrets.contains(&name) {
                secrets.push(name);
            }
        }
        let mut secrets = secrets.into_iter();
        let (min_version, max_version) = (*min_version, *max_version);
        let termination =
            secrets.next().map(|secret| Termination { secret, min_version, max_version });
        let policy = client_validation.clone().map(|clients| {
            Arc::new(ChainPolicy { client_validation: Some(clients), ..Default::default() })
        });
        let extras = Extras { policy, more_secrets: secrets.collect(), ..Default::default() };
        Self::with(termination, extras)
    }

    /// Without a `proxy`, it refuses every connection.
    pub fn proxying(&self, proxy: Option<&TcpProxy>) -> Self {
        let refusing = TcpProxy { passthrough: false, backends: Box::default(), refused: 0 };
        let tcp_proxy = Some(proxy.cloned().unwrap_or(refusing));
        Self::with(self.termination.clone(), Extras { tcp_proxy, ..self.extras() })
    }

    pub fn with_shards(&self) -> Self {
        Self::with(self.termination.clone(), Extras { has_shards: true, ..self.extras() })
    }

    fn with(termination: Option<Termination>, extras: Extras) -> Self {
        Self { termination, extras: (extras != Extras::default()).then(|| Arc::new(extras)) }
    }

    fn extras(&self) -> Extras {
        self.extras.as_deref().cloned().unwrap_or_default()
    }

    pub fn has_shards(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.has_shards)
    }

    /// Whether a table goes by its host.
    pub fn has_table(&self) -> bool {
        self.tcp_proxy().is_none() && !self.has_shards()
    }

    pub fn more_secrets(&self) -> &[Str] {
        self.extras.as_ref().map_or(&[], |extras| &extras.more_secrets)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Str> {
        self.termination.iter().map(|it| &it.secret).chain(self.more_secrets())
    }

    pub fn policy(&self) -> Option<&ChainPolicy> {
        self.extras.as_ref()?.policy.as_deref()
    }

    pub fn tcp_proxy(&self) -> Option<&TcpProxy> {
        self.extras.as_ref()?.tcp_proxy.as_ref()
    }

    pub fn ip_filter(&self) -> Option<&IpFilter> {
        self.extras.as_ref()?.ip_filter.as_ref()
    }

    pub fn rewrites_cookies(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.rewrites_cookies)
    }

    pub fn key_servers(&self) -> impl Iterator<Item = Str> {
        let providers = self.policy().into_iter().flat_map(|policy| &policy.jwt_providers);
        providers.map(|provider| names::key_server(&provider.keys_server))
    }

    /// The clusters that it names.
    pub fn clusters(&self, globals: &Globals) -> impl Iterator<Item = Str> {
        let backends = self.tcp_proxy().into_iter().flat_map(|proxy| &proxy.backends);
        let server = self.policy().and_then(|policy| policy.authorization.as_ref());
        (backends.map(|backend| globals.cluster_name(&backend.cluster)))
            .chain(self.key_servers())
            .chain(server.map(|server| names::extension(&server.extension.key)))
    }
}

/// The policy, if it asks anything of the host's chain. A fallback certificate has a chain apart.
pub fn own_policy(tls: &HostTls) -> Option<&Arc<ChainPolicy>> {
    tls.policy.as_ref().filter(|policy| {
        // No `..`, so that a new setting cannot be forgotten here.
        let ChainPolicy {
            client_validation,
            authorization,
            jwt_providers,
            fallback_certificate: _,
        } = &***policy;
        client_validation.is_some() || authorization.is_some() || !jwt_providers.is_empty()
    })
}
