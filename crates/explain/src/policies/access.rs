//! The rules that may refuse a request, in the order of Envoy's filters.

use isoline_model::{
    Action, AuthorizationPolicy, ChainPolicy, ClientValidation, Cors, Descriptor, DescriptorEntry,
    GatewayPolicy, HostPolicy, IpFilter, JwtRequirement, LocalRateLimit, Origin, Route,
    RouteAccess,
};

use super::{Policies, clauses, list};

/// All that has a say in one request. A route's rule replaces its host's.
pub struct Scopes<'a> {
    pub gateway: &'a GatewayPolicy,
    pub chain: Option<&'a ChainPolicy>,
    pub host: Option<&'a HostPolicy>,
    pub route: &'a Route,
}

impl<'a> Scopes<'a> {
    /// Envoy's filter leaves alone what a route answers by itself.
    pub fn cors(&self) -> Option<(&'static str, &'a Cors)> {
        let Action::Forward(forward) = &self.route.action else { return None };
        let own = forward.policy.as_ref().and_then(|policy| policy.cors.as_deref());
        own.map(|cors| ("route", cors)).or_else(|| Some(("host", self.host?.cors.as_ref()?)))
    }

    fn innermost<T: ?Sized>(
        &self,
        of_route: fn(&RouteAccess) -> Option<&T>,
        of_host: fn(&HostPolicy) -> Option<&T>,
    ) -> Option<(&'static str, &'a T)> {
        let own = self.route.access.as_deref().and_then(of_route);
        own.map(|rule| ("route", rule)).or_else(|| Some(("host", of_host(self.host?)?)))
    }
}

impl Policies {
    pub fn of_client(&mut self, validation: &ClientValidation) {
        let detail = match &validation.authority {
            Some(bundle) if !validation.skip_verification => {
                let revoked = validation.revocations.as_ref();
                clauses([
                    Some(format!("must be signed by the CA in {}", bundle.secret)),
                    revoked.map(|list| format!("must not be revoked in {}", list.secret)),
                ])
            }
            _ => "is not verified".into(),
        };
        match validation.optional {
            true => self.note("host", "client certificate", format_args!("is optional; {detail}")),
            false => self.guard("host", "client certificate", detail),
        }
    }

    pub fn of_addresses(&mut self, scope: &str, IpFilter { allow, ranges }: &IpFilter) {
        let ranges = list(ranges.iter().map(|range| {
            let whose = if range.of_peer { "peer" } else { "client" };
            format!("{whose} {}/{}", range.network, range.prefix_length)
        }));
        let verb = if *allow { "allows only" } else { "denies" };
        self.guard(scope, "IP filter", format_args!("{verb} {ranges}"));
    }

    pub fn of_access(&mut self, scopes: &Scopes<'_>) {
        if let Some((scope, cors)) = scopes.cors() {
            let origins = cors.origins.iter().map(|(Origin::Exact(it) | Origin::Regex(it))| it);
            let detail = format_args!("allows {} from {}", list(&cors.methods), list(origins));
            self.note(scope, "CORS", detail);
        }
        let local = scopes
            .innermost(|it| it.rate_limits.local.as_ref(), |it| it.rate_limits.local.as_ref());
        if let Some((scope, LocalRateLimit { capacity, refill, interval, status, .. })) = local {
            let status = status.unwrap_or(429);
            let detail = format!(
                "{refill} in {interval:?} for each Envoy, {capacity} at once; then {status}"
            );
            self.guard(scope, "local rate limit", detail);
        }
        if let Some((scope, filter)) =
            scopes.innermost(|it| it.ip_filter.as_ref(), |it| it.ip_filter.as_ref())
        {
            self.of_addresses(scope, filter);
        }
        self.of_tokens(scopes);
        self.of_authorization(scopes);
        let global = scopes.innermost(
            |it| it.rate_limits.global.as_deref(),
            |it| it.rate_limits.global.as_deref(),
        );
        if let Some((scope, descriptors @ [_, ..])) = global
            && let Some(service) = &scopes.gateway.rate_limit_service
        {
            let by = descriptors.iter().map(descriptor);
            let detail =
                format!("asks ExtensionService {} about {}", service.extension.key, list(by));
            self.guard(scope, "global rate limit", detail);
        }
    }

    fn of_tokens(&mut self, scopes: &Scopes<'_>) {
        let mut providers = scopes.chain.iter().flat_map(|chain| &chain.jwt_providers);
        let (scope, provider) = match scopes.route.access.as_ref().and_then(|it| it.jwt.as_ref()) {
            Some(JwtRequirement::Skip) => return self.note("route", "JWT", "is turned off"),
            Some(JwtRequirement::Provider(name)) => {
                ("route", providers.find(|it| it.name == *name))
            }
            None => ("host", providers.find(|it| it.is_default)),
        };
        let Some(provider) = provider else { return };
        let detail = clauses([
            Some(format!(
                "needs a token of {}, with keys from {}",
                provider.name, provider.keys_uri
            )),
            (!provider.issuer.is_empty()).then(|| format!("issuer {}", provider.issuer)),
            (!provider.audiences.is_empty())
                .then(|| format!("audience {}", list(&provider.audiences))),
        ]);
        self.guard(scope, "JWT", detail);
    }

    fn of_authorization(&mut self, scopes: &Scopes<'_>) {
        const NAME: &str = "authorization";
        let own = scopes.chain.and_then(|chain| chain.authorization.as_ref());
        let of_gateway = scopes.gateway.authorization.as_ref();
        let server = (own.map(|server| ("host", server, None)))
            .or(of_gateway.map(|(server, policy)| ("gateway", server, Some(("gateway", policy)))));
        if let Some((scope, server, usual)) = server
            && scopes.route.action != Action::RedirectToHttps
        {
            let policy =
                scopes.innermost(|it| it.authorization.as_ref(), |it| it.authorization.as_ref());
            if let Some((scope, AuthorizationPolicy::Skip)) = policy.or(usual) {
                self.note(scope, NAME, "is turned off");
            } else {
                let fate = if server.fail_open { "passes" } else { "is refused" };
                let key = &server.extension.key;
                let detail =
                    format!("asks ExtensionService {key}; with no answer a request {fate}");
                self.guard(scope, NAME, detail);
            }
        }
        if let Some(server) = scopes.route.access.as_ref().and_then(|it| it.server.as_ref()) {
            let service = &server.cluster.target.service;
            self.guard(
                "route",
                NAME,
                format_args!("asks Service {service}:{}", server.cluster.port),
            );
        }
    }
}

fn descriptor(Descriptor(entries): &Descriptor) -> String {
    let entries = entries.iter().map(|entry| match entry {
        DescriptorEntry::Fixed { key, value } if key.is_empty() => format!("generic_key={value}"),
        DescriptorEntry::Fixed { key, value } => format!("{key}={value}"),
        DescriptorEntry::Header { name, key } => format!("{key}=header {name}"),
        DescriptorEntry::HeaderMatch { value, .. } => format!("header_match={value}"),
        DescriptorEntry::RemoteAddress => "remote_address".into(),
    });
    format!("({})", list(entries))
}
