//! The fields that Isoline does not implement. Using one makes an object invalid, since serving it
//! without that field would be serving something else.
//!
//! Each structure is taken apart in full, so that a new field cannot go unnoticed.

use isoline_api::httpproxy::{Route, Service, Spec, Tls, VirtualHost};
use isoline_model::{Diagnostic, Reason, Topic};

pub(super) fn fields(spec: &Spec) -> impl Iterator<Item = Diagnostic> {
    let Spec { virtualhost, routes, tcpproxy, includes: _, ingress_class_name: _ } = spec;
    let mut paths: Vec<_> = used([("tcpproxy", tcpproxy.is_some())]).map(String::from).collect();
    if let Some(host) = virtualhost {
        paths.extend(of_host(host).map(|field| format!("virtualhost.{field}")));
        let of_tls = host.tls.as_deref().into_iter().flat_map(of_tls);
        paths.extend(of_tls.map(|field| format!("virtualhost.tls.{field}")));
    }
    for (index, route) in routes.iter().enumerate() {
        paths.extend(of_route(route).map(|field| format!("routes[{index}].{field}")));
        for (place, service) in route.services.iter().enumerate() {
            let path = |field| format!("routes[{index}].services[{place}].{field}");
            paths.extend(of_service(service).map(path));
        }
    }
    paths.into_iter().map(|path| {
        let message = format_args!("spec.{path} is not supported by this version of Isoline");
        Diagnostic::new(Topic::SpecError, Reason::FieldNotSupported, message)
    })
}

fn used<const N: usize>(fields: [(&'static str, bool); N]) -> impl Iterator<Item = &'static str> {
    fields.into_iter().filter_map(|(name, is_used)| is_used.then_some(name))
}

fn of_host(host: &VirtualHost) -> impl Iterator<Item = &'static str> {
    let VirtualHost {
        fqdn: _,
        tls: _,
        authorization,
        cors_policy,
        ip_allow_policy,
        ip_deny_policy,
        jwt_providers,
        rate_limit_policy,
    } = host;
    used([
        ("authorization", authorization.is_some()),
        ("corsPolicy", cors_policy.is_some()),
        ("ipAllowPolicy", !ip_allow_policy.is_empty()),
        ("ipDenyPolicy", !ip_deny_policy.is_empty()),
        ("jwtProviders", !jwt_providers.is_empty()),
        ("rateLimitPolicy", rate_limit_policy.is_some()),
    ])
}

fn of_tls(tls: &Tls) -> impl Iterator<Item = &'static str> {
    let Tls {
        secret_name: _,
        minimum_protocol_version: _,
        maximum_protocol_version: _,
        client_validation,
        enable_fallback_certificate,
        passthrough,
    } = tls;
    used([
        ("clientValidation", client_validation.is_some()),
        ("enableFallbackCertificate", *enable_fallback_certificate),
        ("passthrough", *passthrough),
    ])
}

fn of_route(route: &Route) -> impl Iterator<Item = &'static str> {
    let Route {
        conditions: _,
        services: _,
        enable_websockets: _,
        permit_insecure: _,
        timeout_policy: _,
        retry_policy: _,
        path_rewrite_policy: _,
        request_headers_policy: _,
        response_headers_policy: _,
        auth_policy,
        cookie_rewrite_policies,
        direct_response_policy,
        health_check_policy,
        internal_redirect_policy,
        ip_allow_policy,
        ip_deny_policy,
        jwt_verification_policy,
        load_balancer_policy,
        rate_limit_policy,
        request_redirect_policy,
    } = route;
    used([
        ("authPolicy", auth_policy.is_some()),
        ("cookieRewritePolicies", !cookie_rewrite_policies.is_empty()),
        ("directResponsePolicy", direct_response_policy.is_some()),
        ("healthCheckPolicy", health_check_policy.is_some()),
        ("internalRedirectPolicy", internal_redirect_policy.is_some()),
        ("ipAllowPolicy", !ip_allow_policy.is_empty()),
        ("ipDenyPolicy", !ip_deny_policy.is_empty()),
        ("jwtVerificationPolicy", jwt_verification_policy.is_some()),
        ("loadBalancerPolicy", load_balancer_policy.is_some()),
        ("rateLimitPolicy", rate_limit_policy.is_some()),
        ("requestRedirectPolicy", request_redirect_policy.is_some()),
    ])
}

fn of_service(service: &Service) -> impl Iterator<Item = &'static str> {
    let Service {
        name: _,
        port: _,
        protocol: _,
        weight: _,
        request_headers_policy: _,
        response_headers_policy: _,
        cookie_rewrite_policies,
        health_port,
        mirror,
        slow_start_policy,
        validation,
    } = service;
    used([
        ("cookieRewritePolicies", !cookie_rewrite_policies.is_empty()),
        ("healthPort", *health_port != 0),
        ("mirror", *mirror),
        ("slowStartPolicy", slow_start_policy.is_some()),
        ("validation", validation.is_some()),
    ])
}
