//! Differences that an object's own fields show.

use isoline_api::Record;
use isoline_api::httpproxy::{Route, Spec};
use isoline_api::record::Gateway;
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::Standing;

use super::{Case, Survey};

impl Survey<'_> {
    pub(super) fn look_at_specs(&mut self) {
        for (object, entry) in self.inventory.admitted() {
            let Some(verdict) = self.world.verdicts.get(object) else { continue };
            if verdict.standing() == Standing::Orphaned {
                continue;
            }
            match &entry.record {
                Record::HttpProxy(proxy) => self.proxy(object, &proxy.spec.unpack()),
                Record::Extension(extension) => {
                    let mut weights = extension.spec.services.iter().map(|it| it.weight);
                    let first = weights.next();
                    let differ = weights.any(|weight| Some(weight) != first);
                    self.note_each(object, "spec.services", [(Case::ExtensionWeights, differ)]);
                }
                Record::Gateway(gateway) => self.gateway(object, gateway),
                Record::ListenerSet(_) => self.note(Case::NewlyServed, object, ""),
                _ => {}
            }
        }
    }

    fn proxy(&mut self, object: &ObjectRef, spec: &Spec) {
        let filters = spec.virtualhost.as_ref().is_some_and(|host| {
            !host.ip_allow_policy.is_empty() || !host.ip_deny_policy.is_empty()
        });
        let cases = [(Case::TcpIpFilter, filters && spec.tcpproxy.is_some())];
        self.note_each(object, "spec.tcpproxy", cases);
        for (index, route) in spec.routes.iter().enumerate() {
            self.note_each(object, &format!("spec.routes[{index}]"), of_route(route));
        }
    }

    fn gateway(&mut self, object: &ObjectRef, gateway: &Gateway) {
        let spec = &gateway.spec;
        let class = Key::cluster_scoped(spec.gateway_class_name.clone());
        // Files need none, and a cluster may keep its classes from being listed.
        let can_tell =
            self.world.server.is_some() && !self.world.denied.contains(&Kind::GatewayClass);
        let is_missing = can_tell && self.inventory.record(Kind::GatewayClass, &class).is_none();
        self.note_each(object, "spec.gatewayClassName", [(Case::ClassMissing, is_missing)]);
        let has_tls =
            spec.tls.frontend.is_some() || spec.tls.backend.client_certificate_ref.is_some();
        self.note_each(object, "spec.tls", [(Case::NewlyServed, has_tls)]);
        for (index, listener) in spec.listeners.iter().enumerate() {
            let cases = [(Case::NewlyServed, listener.protocol == "UDP")];
            self.note_each(object, &format!("spec.listeners[{index}]"), cases);
        }
        for fault in gateway.faults.iter().filter(|it| it.path.ends_with(".frontendValidation")) {
            self.note(Case::FrontendValidation, object, &fault.path);
        }
    }
}

fn of_route(route: &Route) -> [(Case, bool); 6] {
    let is_redirect = route.request_redirect_policy.is_some();
    let answers_itself = is_redirect || route.direct_response_policy.is_some();
    let has_rule = !route.ip_allow_policy.is_empty()
        || !route.ip_deny_policy.is_empty()
        || route.jwt_verification_policy.as_ref().is_some_and(|it| !it.require.is_empty())
        || route.rate_limit_policy.as_ref().is_some_and(|it| it.local.is_some());
    let has_policy = (is_redirect && route.auth_policy.is_some())
        || (answers_itself && route.response_headers_policy.is_some());
    let hashes = route.load_balancer_policy.iter().flat_map(|it| &it.request_hash_policies);
    let mut parameters = hashes.flat_map(|it| &it.query_parameter_hash_options);
    let rewrites_cookies = !route.cookie_rewrite_policies.is_empty()
        || route.services.iter().any(|it| !it.cookie_rewrite_policies.is_empty());
    [
        (Case::RuleWithoutBackend, answers_itself && has_rule),
        (Case::PolicyWithoutBackend, has_policy),
        (Case::ExactNotLast, route.conditions.iter().rev().skip(1).any(|it| !it.exact.is_empty())),
        (Case::NoRetries, route.retry_policy.as_ref().is_some_and(|it| it.count == -1)),
        (
            Case::ParameterCapitals,
            parameters.any(|it| it.parameter_name.contains(char::is_uppercase)),
        ),
        (Case::CookieAttributes, rewrites_cookies && !answers_itself),
    ]
}
