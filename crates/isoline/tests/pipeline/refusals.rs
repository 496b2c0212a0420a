//! Each mistake gets Contour's type and reason, and a message that names it.

use isoline_base::Kind;
use isoline_lab::manifest;
use isoline_model::ListenerProtocol::{Http, Https};

use crate::compiled::{Compiled, WEB, root};

const TLS: &str = "tls: {secretName: cert}";

#[test]
fn a_fault_in_the_virtual_host_costs_the_host() {
    let tls = |fields: &str| format!("tls: {{secretName: cert, {fields}}}");
    let clients = |fields: &str| tls(&format!("clientValidation: {{{fields}}}"));
    let auth = |fields: &str| format!("{TLS}, authorization: {{{fields}}}");
    let keys =
        |fields: &str| format!("{TLS}, jwtProviders: [{{name: j, remoteJWKS: {{{fields}}}}}]");
    let two = |a: &str, b: &str| {
        let keys = "remoteJWKS: {uri: 'https://k.test'}";
        format!("{TLS}, jwtProviders: [{{{a}, {keys}}}, {{{b}, {keys}}}]")
    };
    let cors = |fields: &str| format!("corsPolicy: {{allowMethods: [GET], {fields}}}");
    let checked = |scheme: &str, secret: &str| {
        keys(&format!(
            "uri: '{scheme}://k.test', validation: {{caSecret: {secret}, subjectName: k}}"
        ))
    };
    let rule = "[{source: Peer, cidr: 10.0.0.0/8}]";
    for (host, expected) in [
        (tls("passthrough: true"), "TLSError/TLSConfigNotValid exactly one"),
        (
            tls("enableFallbackCertificate: true"),
            "TLSError/FallbackNotPresent tls.fallback-certificate",
        ),
        (
            tls("enableFallbackCertificate: true, clientValidation: {}"),
            "TLSError/TLSIncompatibleFeatures",
        ),
        (
            "tls: {passthrough: true, clientValidation: {}}".into(),
            "TLSError/TLSIncompatibleFeatures",
        ),
        (clients(""), "TLSError/ClientValidationInvalid needs a caSecret"),
        (clients("caSecret: absent"), "TLSError/ClientValidationInvalid does not exist"),
        (clients("caSecret: other/trust"), "TLSError/DelegationNotPermitted caSecret"),
        (
            clients("caSecret: trust, crlSecret: other/trust"),
            "TLSError/DelegationNotPermitted crlSecret",
        ),
        (
            clients("caSecret: trust, crlSecret: cert"),
            "TLSError/ClientValidationInvalid no crl.pem",
        ),
        (
            clients("skipClientCertValidation: true, crlSecret: trust"),
            "TLSError/ClientValidationInvalid crlSecret needs",
        ),
        ("authorization: {extensionRef: {name: auth}}".into(), "AuthError/AuthNotPermitted"),
        (auth("extensionRef: {name: absent}"), "AuthError/ExtensionServiceNotFound default/absent"),
        (auth("extensionRef: {name: auth, apiVersion: v2}"), "AuthError/AuthBadResourceVersion v2"),
        (
            auth("extensionRef: {name: auth}, responseTimeout: '5'"),
            "AuthError/AuthResponseTimeoutInvalid unit",
        ),
        ("jwtProviders: [{name: j}]".into(), "JWTVerificationError/JWTVerificationNotPermitted"),
        (two("name: j", "name: j"), "JWTVerificationError/DuplicateProviderName"),
        (
            two("name: j, default: true", "name: k, default: true"),
            "JWTVerificationError/MultipleDefaultProvidersSpecified",
        ),
        (keys("uri: 'ftp://k.test'"), "JWTVerificationError/RemoteJWKSSchemeInvalid"),
        (keys("uri: 'http://k.test', timeout: x"), "JWTVerificationError/RemoteJWKSTimeoutInvalid"),
        (
            keys("uri: 'http://k.test', cacheDuration: -1s"),
            "JWTVerificationError/RemoteJWKSCacheDurationInvalid",
        ),
        (
            keys("uri: 'http://k.test', dnsLookupFamily: v5"),
            "JWTVerificationError/RemoteJWKSDNSLookupFamilyInvalid",
        ),
        (
            checked("http", "trust"),
            "JWTVerificationError/RemoteJWKSUpstreamValidationInvalid https",
        ),
        (
            checked("https", "other/trust"),
            "JWTVerificationError/RemoteJWKSCACertificateNotDelegated",
        ),
        (cors("allowOrigin: ['(']"), "CORSError/PolicyDidNotParse neither"),
        (
            cors("allowOrigin: ['*'], allowHeaders: ['a,b']"),
            "CORSError/PolicyDidNotParse allowHeaders",
        ),
        (cors("allowOrigin: ['*'], maxAge: -1s"), "CORSError/PolicyDidNotParse maxAge"),
        (
            cors(&format!("allowOrigin: [{}]", ["'.{999}'"; 200].join(","))),
            "RouteError/FieldNotValid too large",
        ),
        (
            format!("ipAllowPolicy: {rule}, ipDenyPolicy: {rule}"),
            "IPFilterError/IncompatibleIPAddressFilters",
        ),
        (
            "rateLimitPolicy: {local: {requests: 0, unit: hour}}".into(),
            "VirtualHostError/RateLimitPolicyNotValid requests",
        ),
    ] {
        let compiled =
            Compiled::with(&root(&host, &format!("routes: [{{permitInsecure: true, {WEB}}}]")));
        compiled.expect(Kind::HttpProxy, "a", &[expected]);
        assert!([Http, Https].iter().all(|&on| compiled.fate(on, "/") != "forwarded"), "{host}");
    }
}

#[test]
fn a_fault_in_a_route_costs_its_object() {
    let route = |fields: &str| format!("{WEB}, {fields}");
    let service = |fields: &str| format!("services: [{{name: web, port: 80, {fields}}}]");
    let local =
        |fields: &str| route(&format!("rateLimitPolicy: {{local: {{unit: hour, {fields}}}}}"));
    let entry = |entry: &str| {
        route(&format!("rateLimitPolicy: {{global: {{descriptors: [{{entries: [{entry}]}}]}}}}"))
    };
    let checked =
        |fields: &str| service(&format!("protocol: tls, validation: {{subjectName: a, {fields}}}"));
    let eleven: Vec<_> = (0..11).map(|index| format!("{{name: h{index}, value: v}}")).collect();
    for (route, expected) in [
        (route("directResponsePolicy: {statusCode: 200}"), "RouteError/RouteActionCountNotValid"),
        (
            "requestRedirectPolicy: {path: /a, prefix: /b}".into(),
            "RouteError/RequestRedirectPolicy not both",
        ),
        (
            "requestRedirectPolicy: {statusCode: 200}".into(),
            "RouteError/RequestRedirectPolicy statusCode",
        ),
        (
            r#"requestRedirectPolicy: {path: "/a\nb"}"#.into(),
            "RouteError/RequestRedirectPolicy control",
        ),
        (
            format!("directResponsePolicy: {{statusCode: 200, body: {}}}", "x".repeat(4097)),
            "RouteError/FieldNotValid 4096",
        ),
        (
            route("internalRedirectPolicy: {redirectResponseCodes: [304]}"),
            "RouteError/FieldNotValid",
        ),
        (
            route("cookieRewritePolicies: [{name: a}]"),
            "RouteError/CookieRewritePoliciesInvalid at least one",
        ),
        (
            route("cookieRewritePolicies: [{name: a, secure: true}, {name: a, secure: true}]"),
            "RouteError/CookieRewritePoliciesInvalid twice",
        ),
        (
            service("cookieRewritePolicies: [{name: a, pathRewrite: {value: '/;x'}}]"),
            "RouteError/CookieRewritePoliciesInvalid path",
        ),
        (
            route("healthCheckPolicy: {path: /, expectedStatuses: [{start: 200, end: 200}]}"),
            "RouteError/HealthCheckPolicyInvalid expectedStatuses",
        ),
        (
            route("healthCheckPolicy: {path: /, intervalSeconds: -1}"),
            "RouteError/HealthCheckPolicyInvalid intervalSeconds",
        ),
        (local("requests: 4294967295, burst: 1"), "RouteError/RateLimitPolicyNotValid burst"),
        (local("requests: 1, responseStatusCode: 418"), "RouteError/RateLimitPolicyNotValid 418"),
        (
            local(&format!("requests: 1, responseHeadersToAdd: [{}]", eleven.join(","))),
            "RouteError/RateLimitPolicyNotValid more than 10",
        ),
        (entry("{}"), "RouteError/RateLimitPolicyNotValid exactly one"),
        (
            entry("{requestHeaderValueMatch: {value: v, headers: [{name: a, regex: '('}]}}"),
            "RouteError/RateLimitPolicyNotValid header",
        ),
        (
            route("jwtVerificationPolicy: {require: j}"),
            "JWTVerificationError/JWTProviderNotDefined",
        ),
        (
            route("jwtVerificationPolicy: {require: j, disabled: true}"),
            "JWTVerificationError/InvalidJWTVerificationPolicy",
        ),
        (
            route("ipDenyPolicy: [{source: Peer, cidr: x}, {source: Peer, cidr: '::1'}]"),
            "IPFilterError/InvalidCIDR \"x\"",
        ),
        (route("ipDenyPolicy: [{cidr: '::1'}]"), "IPFilterError/IPFilterPolicyNotValid source"),
        (
            service("mirror: true}, {name: web, port: 81, mirror: true"),
            "ServiceError/OnlyOneMirror",
        ),
        (
            service("slowStartPolicy: {window: 1s}") + ", loadBalancerPolicy: {strategy: Random}",
            "ServiceError/SlowStartInvalid strategy",
        ),
        (
            service("slowStartPolicy: {window: 1s, aggression: 'NaN'}"),
            "ServiceError/SlowStartInvalid aggression",
        ),
        (checked("caSecret: absent"), "ServiceError/TLSUpstreamValidation does not exist"),
        (checked("caSecret: trust, subjectNames: [b]"), "ServiceError/TLSUpstreamValidation first"),
        (checked("caSecret: other/trust"), "TLSError/CACertificateNotDelegated"),
    ] {
        let routes = format!("routes: [{{{route}}}, {{conditions: [{{prefix: /b}}], {WEB}}}]");
        let compiled = Compiled::with(&root("", &routes));
        compiled.expect(Kind::HttpProxy, "a", &[expected]);
        assert_ne!(compiled.fate(Http, "/b"), "forwarded", "{route}");
    }
}

#[test]
fn a_field_with_no_effect_gets_a_warning_and_the_route_is_served() {
    let route = |fields: &str| format!("{WEB}, {fields}");
    let service = |fields: &str| format!("services: [{{name: web, port: 80, {fields}}}]");
    for (host, route, mention) in [
        ("", route("loadBalancerPolicy: {strategy: Maglev}"), "Maglev"),
        ("", route("loadBalancerPolicy: {strategy: RequestHash}"), "RoundRobin is used"),
        (
            "",
            route("loadBalancerPolicy: {requestHashPolicies: [{hashSourceIP: true}]}"),
            "not RequestHash",
        ),
        ("", route("authPolicy: {context: {a: b}}"), "authPolicy"),
        (
            "",
            route("rateLimitPolicy: {global: {descriptors: [{entries: [{remoteAddress: {}}]}]}}"),
            "rateLimitService",
        ),
        ("", service("healthPort: 81"), "healthPort"),
        ("", service("validation: {caSecret: trust, subjectName: a}"), "without TLS"),
        ("", service("slowStartPolicy: {window: 0s}"), "window"),
        ("", service("}, {name: web, port: 81, mirror: true, weight: 101"), "percentage"),
        ("", "directResponsePolicy: {statusCode: 200}, retryPolicy: {}".into(), "retryPolicy"),
        ("authorization: {}", WEB.into(), "nobody is asked"),
        (
            "corsPolicy: {allowMethods: [GET], allowOrigin: ['https://*.a.test']}",
            WEB.into(),
            "plain text",
        ),
        ("tls: {passthrough: true}", route("permitInsecure: true"), "no tcpproxy"),
    ] {
        let compiled = Compiled::with(&root(host, &format!("routes: [{{{route}}}]")));
        compiled.expect(Kind::HttpProxy, "a", &[&format!("SpecError/IgnoredField {mention}")]);
        assert!(["forwarded", "200"].contains(&&*compiled.fate(Http, "/")), "{route}");
    }
}

fn has_tcp_proxy(compiled: &Compiled) -> bool {
    compiled.on(Https).iter().flat_map(|it| &it.policy).any(|policy| policy.tcp_proxy.is_some())
}

#[test]
fn a_fault_in_a_roots_tcp_proxy_costs_the_host() {
    for (host, tcp, expected) in [
        ("", WEB.to_owned(), "TCPProxyError/TLSMustBeConfigured"),
        (TLS, String::new(), "TCPProxyError/NothingDefined"),
        (TLS, format!("{WEB}, include: {{name: b}}"), "TCPProxyError/NoServicesAndInclude"),
        (
            TLS,
            "services: [{name: web, port: 82}]".into(),
            "TCPProxyError/ServiceUnresolvedReference 82",
        ),
        (TLS, "includes: {name: b}".into(), "TCPProxyIncludeError/IncludeNotFound default/b"),
        (TLS, "include: {name: a}".into(), "TCPProxyIncludeError/RootIncludesRoot"),
    ] {
        let compiled =
            Compiled::with(&root(host, &format!("tcpproxy: {{{tcp}}}, routes: [{{{WEB}}}]")));
        compiled.expect(Kind::HttpProxy, "a", &[expected]);
        assert!(!has_tcp_proxy(&compiled) && compiled.fate(Http, "/") == "unrouted");
    }
}

#[test]
fn a_chain_of_tcp_includes_ends_at_a_cycle_and_at_the_limit() {
    let chain = |length: usize, end: &str| {
        let link = |index| {
            manifest::proxy(
                &format!("p{index}"),
                &format!("tcpproxy: {{include: {{name: p{}}}}}", index + 1),
            )
        };
        let last = manifest::proxy(&format!("p{length}"), &format!("tcpproxy: {{{end}}}"));
        let top = root("tls: {passthrough: true}", "tcpproxy: {include: {name: p1}}");
        Compiled::with(&(1..length).map(link).chain([last, top]).collect::<String>())
    };
    let longest = chain(32, WEB);
    longest.expect(Kind::HttpProxy, "p32", &[]);
    assert!(has_tcp_proxy(&longest));

    let too_long = chain(33, WEB);
    too_long.expect(Kind::HttpProxy, "p32", &["TCPProxyIncludeError/IncludeLimitExceeded"]);
    too_long.expect(Kind::HttpProxy, "p33", &["Orphaned/Orphaned"]);
    let cycle = chain(2, "include: {name: p1}");
    cycle.expect(
        Kind::HttpProxy,
        "p2",
        &["TCPProxyIncludeError/IncludeCreatesCycle p1 -> default/p2"],
    );
    assert!(!has_tcp_proxy(&too_long) && !has_tcp_proxy(&cycle));
}
