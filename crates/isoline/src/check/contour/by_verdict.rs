//! Differences that the compiler's diagnostics show.

use hashbrown::HashMap;
use isoline_api::httpproxy::{IpRule, Spec};
use isoline_api::record::FieldFault;
use isoline_base::{Kind, ObjectRef};
use isoline_model::{Cause, Diagnostic, Reason, Standing, Topic};

use super::{Case, Survey};
use crate::check::lack::split_path;

/// Parts of messages, and the case that each means.
const PHRASES: [(&str, Case); 15] = [
    ("ignoring permitInsecure: plain text", Case::PlainTextGuarded),
    ("clientValidation needs a caSecret", Case::ClientValidationWithoutCa),
    ("has the externalName", Case::LocalExternalName),
    ("tls.envoy-client-certificate:", Case::ClientCertificateUnusable),
    ("the private key does not match", Case::KeyMismatch),
    ("crlSecret needs a caSecret", Case::EnvoyWouldRefuse),
    ("body is over", Case::EnvoyWouldRefuse),
    ("each of expectedStatuses", Case::EnvoyWouldRefuse),
    ("which Envoy does not know", Case::EnvoyWouldRefuse),
    ("responseHeadersToAdd has more than", Case::EnvoyWouldRefuse),
    ("regular expressions are too large together", Case::OverLimits),
    ("the global TLS settings forbid", Case::NoCommonTlsVersion),
    ("cannot name a user", Case::JwksUser),
    ("it does not exist, so every call", Case::GlobalServerMissing),
    ("belongs to an HTTPProxy", Case::RouteOnProxyHost),
];

impl Survey<'_> {
    pub(super) fn look_at_verdicts(&mut self) {
        let mut roots = HashMap::<String, Vec<&ObjectRef>>::new();
        for (object, spec) in self.inventory.proxies() {
            if let Some(host) = &spec.virtualhost {
                roots.entry(host.fqdn.to_lowercase()).or_default().push(object);
            }
        }
        for (object, verdict) in &self.world.verdicts {
            let entry = self.inventory.get(object);
            let standing = verdict.standing();
            let stored = entry.and_then(|it| it.stored.as_ref()?.standing.as_ref());
            let differs = stored.is_some_and(|stored| *stored != <&str>::from(standing));
            let is_global =
                standing == Standing::Invalid && entry.is_some() && self.authorizes(object);
            let cases = [(Case::StatusChanges, differs), (Case::GlobalAuthInvalid, is_global)];
            self.note_each(object, "", cases);
            let spec = entry.filter(|_| !verdict.diagnostics.is_empty()).and_then(|it| it.proxy());
            for fault in &verdict.diagnostics {
                let path = split_path(&fault.message).0;
                case_of(object, fault).into_iter().for_each(|case| self.note(case, object, path));
                spec.iter().for_each(|spec| self.fault_of_proxy(object, spec, fault, &roots));
            }
        }
    }

    /// Whether it is the ExtensionService of `globalExtAuth`.
    fn authorizes(&self, ObjectRef { kind, key }: &ObjectRef) -> bool {
        let global = self.world.config.compile.globals.authorization.as_ref();
        let server = global.and_then(|it| it.extension_ref.as_ref());
        *kind == Kind::ExtensionService
            && server.is_some_and(|it| it.namespace == key.namespace && it.name == key.name)
    }

    fn fault_of_proxy(
        &mut self,
        object: &ObjectRef,
        spec: &Spec,
        fault: &Diagnostic,
        roots: &HashMap<String, Vec<&ObjectRef>>,
    ) {
        let (path, text) = split_path(&fault.message);
        let host = spec.virtualhost.as_ref().map(|host| host.fqdn.to_lowercase());
        let domain = host.as_ref().and_then(|host| host.split_once('.')).map(|it| it.1);
        let has_wildcard = domain.is_some_and(|domain| roots.contains_key(&format!("*.{domain}")));
        let is = |reason| fault.reason == reason;
        let is_included = host.is_none();
        let has_tls = spec.virtualhost.as_ref().is_some_and(|host| host.tls.is_some());
        let is_of_tcp = matches!(fault.topic, Topic::TCPProxyError | Topic::TCPProxyIncludeError);
        let is_nested = is_included && is(Reason::IncludeNotFound) && !is_of_tcp;
        let cases = [
            (Case::BadCidr, is(Reason::InvalidCIDR) && !is_last_cidr(spec, path, text)),
            (Case::WildcardOverClosedHost, is(Reason::ClientValidationInvalid) && has_wildcard),
            (Case::NestedIncludeMissing, is_nested),
            (Case::IncludedTcpProxy, is_included && is_of_tcp && !fault.is_warning()),
            (Case::NoHttpPort, has_tls && text.contains("needs one port for HTTP,")),
        ];
        self.note_each(object, path, cases);
        if is(Reason::RootProxyNotAllowedInNamespace) {
            let allowed = &self.world.config.compile.root_namespaces;
            let claimants = host.and_then(|host| roots.get(&host)).into_iter().flatten();
            let inside: Vec<_> =
                claimants.filter(|it| allowed.contains(&it.key.namespace)).collect();
            if let [only] = inside[..] {
                self.note(Case::RivalOutsideRootNamespaces, only, "spec.virtualhost.fqdn");
            }
        }
    }
}

fn case_of(object: &ObjectRef, fault: &Diagnostic) -> Option<Case> {
    let has = |part: &str| fault.message.contains(part);
    if let Some((_, case)) = PHRASES.iter().find(|(phrase, _)| has(phrase)) {
        return Some(*case);
    }
    Some(match fault.reason {
        Reason::JWTProviderNotDefined => Case::UndefinedProvider,
        Reason::IncludeLimitExceeded => Case::OverLimits,
        Reason::Condition(Cause::PortUnavailable) => Case::PortUnavailable,
        Reason::ClientValidationInvalid
        | Reason::TLSUpstreamValidation
        | Reason::RemoteJWKSUpstreamValidationInvalid
            if has(" is unusable") =>
        {
            Case::EnvoyWouldRefuse
        }
        // An Ingress has no status to hold it.
        Reason::IgnoredField if object.kind <= Kind::ExtensionService => Case::IgnoredField,
        _ => return None,
    })
}

/// Whether the CIDR that `message` quotes ends its list, in the route at `path` or in the host.
fn is_last_cidr(spec: &Spec, path: &str, message: &str) -> bool {
    let route =
        FieldFault::new(path, "").index_in("spec.routes").and_then(|it| spec.routes.get(it));
    let lists = match (route, &spec.virtualhost) {
        (Some(route), _) => [&route.ip_allow_policy, &route.ip_deny_policy],
        (None, Some(host)) => [&host.ip_allow_policy, &host.ip_deny_policy],
        (None, None) => return true,
    };
    let is_quoted = |rule: &IpRule| message.contains(&format!("{:?}", rule.cidr));
    lists.iter().filter_map(|list| list.last()).any(is_quoted)
}
