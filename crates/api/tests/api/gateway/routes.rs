use std::sync::Arc;

use isoline_api::Record;
use isoline_api::gateway::{FilterType, MatchType, PathMatch, PathMatchType};
use isoline_api::record::Route;
use isoline_base::{Key, Kind};

use super::{assert_faults, faults, read};

fn route(kind: Kind, yaml: &str) -> Arc<Route> {
    let Record::Route(route) = read(kind, yaml) else { panic!() };
    route
}

#[test]
fn a_route_without_rules_or_matches_takes_every_request() {
    for (kind, yaml) in [
        (Kind::HttpRoute, "{}"),
        (Kind::HttpRoute, "rules: [{matches: []}]"),
        (Kind::HttpRoute, "rules: [{matches: [{path: {}}], filters: null}]"),
        (Kind::GrpcRoute, "rules: [{}]"),
    ] {
        let route = route(kind, yaml);
        let rules = route.rules.unpack();
        assert_eq!((rules.len(), rules[0].matches.len(), route.faults.len()), (1, 1, 0), "{yaml}");
        assert_eq!(rules[0].matches[0].path, PathMatch::any());
    }
    assert!(route(Kind::GrpcRoute, "{}").rules.unpack().is_empty());
    assert!(route(Kind::TcpRoute, "rules: [{}]").rules.unpack()[0].matches.is_empty());
}

#[test]
fn the_defaults_of_the_crds_are_applied() {
    let route = route(
        Kind::HttpRoute,
        r#"
parentRefs: [{name: edge}, {name: mesh, group: "", kind: Service, namespace: other}]
rules:
- matches: [{headers: [{name: a, value: b}]}]
  backendRefs: [{name: web, port: 80}, {name: old, port: 80, weight: 0}]
  filters:
  - {type: RequestMirror, requestMirror: {backendRef: {name: a, port: 1}, fraction: {numerator: 3}}}
  - {type: CORS, cors: {}}
- filters: [{type: RequestRedirect, requestRedirect: {}}]
"#,
    );
    assert_eq!(*route.faults, []);
    let [edge, mesh] = &*route.parent_refs else { panic!() };
    assert!(edge.is(Kind::Gateway) && mesh.is(Kind::Service) && !mesh.is(Kind::Gateway));
    let own = "shop".into();
    assert_eq!(edge.key(&own), Key::new("shop", "edge"));
    assert_eq!(mesh.key(&own), Key::new("other", "mesh"));

    let [first, second] = &*route.rules.unpack() else { panic!() };
    assert_eq!(first.matches[0].headers[0].r#type, MatchType::Exact);
    assert!(first.backend_refs[0].is(Kind::Service));
    assert_eq!((first.backend_refs[0].weight, first.backend_refs[1].weight), (1, 0));
    let mirror = first.filters[0].request_mirror.as_ref().unwrap();
    assert_eq!(mirror.fraction.as_ref().unwrap().denominator, 100);
    assert_eq!(first.filters[1].cors.as_ref().unwrap().max_age, 5);
    assert_eq!(second.filters[0].request_redirect.as_ref().unwrap().status_code, 302);
}

#[test]
fn the_experimental_fields_are_read_and_survive_packing() {
    let route = route(
        Kind::HttpRoute,
        r#"
useDefaultGateways: All
rules:
- retry: {codes: [503], attempts: 2, backoff: 1m30s}
  timeouts: {request: 0s, backendRequest: 500ms}
  sessionPersistence: {sessionName: s, absoluteTimeout: 1h, cookieConfig: {lifetimeType: Permanent}}
  filters:
  - type: ExternalAuth
    externalAuth:
      {protocol: HTTP, backendRef: {name: a, port: 1}, http: {path: /a}, forwardBody: {maxSize: 9}}
  - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: ""}}}
"#,
    );
    assert_eq!((&*route.faults, route.use_default_gateways.as_str()), (&[][..], "All"));
    let rule = &route.rules.unpack()[0];
    assert_eq!(*rule.retry.as_ref().unwrap().codes, [503]);
    assert_eq!(rule.session_persistence.as_ref().unwrap().absolute_timeout, "1h");
    let auth = rule.filters[0].external_auth.as_ref().unwrap();
    assert_eq!((auth.protocol.as_str(), auth.forward_body.as_ref().unwrap().max_size), ("HTTP", 9));
    let path = rule.filters[1].url_rewrite.as_ref().unwrap().path.as_ref().unwrap();
    assert_eq!(path.replace_prefix_match.as_deref(), Some(""));
}

#[test]
fn a_method_is_an_object_in_a_grpc_route() {
    let route =
        route(Kind::GrpcRoute, "rules: [{matches: [{method: {service: .shop.v1.Orders}}]}]");
    assert_eq!(*route.faults, []);
    let each = &route.rules.unpack()[0].matches[0];
    assert_eq!(each.grpc_method.as_ref().unwrap().service, ".shop.v1.Orders");
    assert_faults(
        Kind::GrpcRoute,
        "rules: [{matches: [$]}]",
        "spec.rules[0].matches[0].",
        r#"
        {method: GET} => method: must be an object
        {method: {}} => method: must set service or method
        {method: {service: a..b}} => method: its service must be
        {method: {method: 1st}} => method: its method must be
        {grpcMethod: {method: A}} => grpcMethod: unknown field
        {path: {value: /a}} => path: unknown field
        "#,
    );
}

#[test]
fn a_field_of_another_kind_of_route_is_unknown() {
    for (kind, yaml, path) in [
        (Kind::TcpRoute, "hostnames: [a.test]", "hostnames"),
        (Kind::UdpRoute, "rules: [{timeouts: {}}]", "rules[0].timeouts"),
        (Kind::TlsRoute, "rules: [{matches: []}]", "rules[0].matches"),
        (Kind::GrpcRoute, "rules: [{retry: {}}]", "rules[0].retry"),
        (
            Kind::HttpRoute,
            "rules: [{matches: [{grpcMethod: {}}]}]",
            "rules[0].matches[0].grpcMethod",
        ),
    ] {
        assert_eq!(faults(kind, yaml), [format!("spec.{path}: unknown field")]);
    }
}

#[test]
fn a_fault_names_its_rule_though_an_earlier_one_is_unreadable() {
    let route = route(
        Kind::HttpRoute,
        "hostname: a.test\nrules: [7, {name: sound}, {name: last, filters: [{type: Teleport}, []]}]",
    );
    let indexes: Vec<_> = route.faults.iter().map(|it| it.index_in("spec.rules")).collect();
    assert_eq!(indexes, [None, Some(0), Some(2), Some(2)]);
    let rules = route.rules.unpack();
    assert_eq!((&*rules[1].name, &*rules[2].name), ("sound", "last"));
    let types: Vec<_> = rules[2].filters.iter().map(|filter| filter.r#type).collect();
    assert_eq!(types, [FilterType::Unknown; 2]);
}

#[test]
fn what_is_refused_does_not_pass_for_a_default() {
    let yaml = "hostnames: [A.test]\nrules: [{matches: [{path: {type: Prefix}}]}]";
    let route = route(Kind::HttpRoute, yaml);
    assert_eq!((route.hostnames.len(), route.faults.len()), (1, 2));
    assert_eq!(route.rules.unpack()[0].matches[0].path.r#type, PathMatchType::Unknown);
}

#[test]
fn matches_that_the_crd_refuses_are_faults() {
    assert_faults(
        Kind::HttpRoute,
        "rules: [{matches: [$]}]",
        "spec.rules[0].matches[0].",
        r#"
        {path: {value: a}} => path.value: must start with /
        {path: {value: "/a b"}} => path.value: must be made of
        {path: {value: /a%2}} => path.value: must be made of
        {path: {value: /a//b}} => path.value: may not have two slashes
        {path: {type: Exact, value: /a/..}} => path.value: may not have a . or ..
        {path: {type: exact}} => path.type: must be one of Exact, PathPrefix, RegularExpression, not "exact"
        {method: get} => method: must be an HTTP method
        {headers: [{name: "a:b", value: c}]} => headers[0].name: must be a name
        {headers: [{name: a, value: "b\n"}]} => headers[0].value: must be free of control
        {queryParams: [{name: a}]} => queryParams[0].value: is required
        {queryParams: [{name: a, value: 1}]} => queryParams[0].value: must be a string, not 1
        "#,
    );
}

#[test]
fn filters_that_the_crd_refuses_are_faults() {
    let cases = r#"
        {} => [0].type: is required
        {type: CORS} => [0].cors: is required when the type is CORS
        {type: CORS, cors: {}, urlRewrite: {}} => [0].urlRewrite: may not be set
        {type: CORS, cors: {}}, {type: CORS, cors: {}} => [1]: repeats CORS
        {type: CORS, cors: {allowOrigins: ["https://a.test/"]}} => [0].cors.allowOrigins[0]: must be * or
        {type: CORS, cors: {maxAge: 0}} => [0].cors.maxAge: must be from 1 to
        {type: RequestRedirect, requestRedirect: {}}, {type: URLRewrite, urlRewrite: {}} => [1]: RequestRedirect and
        {type: RequestRedirect, requestRedirect: {statusCode: 304}} => [0].requestRedirect.statusCode: must be one of 301,
        {type: RequestRedirect, requestRedirect: {statusCode: 99999}} => [0].requestRedirect.statusCode: must be one of 301,
        {type: RequestRedirect, requestRedirect: {hostname: "*.a"}} => [0].requestRedirect.hostname: must be a DNS name
        {type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath}}} => [0].urlRewrite.path.replaceFullPath: is required
        {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /}}} => [0].urlRewrite.path.replacePrefixMatch: needs a match
        {type: RequestMirror, requestMirror: {backendRef: {name: a}}} => [0].requestMirror.backendRef.port: is required
        {type: RequestMirror, requestMirror: {backendRef: {name: a, port: 1}, fraction: {numerator: 101}}} => [0].requestMirror.fraction.numerator: may not exceed
        {type: RequestMirror, requestMirror: {backendRef: {name: a, port: 1}, percent: 1, fraction: {numerator: 1}}} => [0].requestMirror.fraction: may not be set
        {type: ExternalAuth, externalAuth: {protocol: GRPC, backendRef: {name: a, port: 1}}} => [0].externalAuth.grpc: is required
        {type: ExtensionRef, extensionRef: {kind: A, name: a, namespace: b}} => [0].extensionRef.namespace: unknown field
    "#;
    let exact = "matches: [{path: {type: Exact}}]";
    let in_rule = format!("rules: [{{{exact}, filters: [$]}}]");
    assert_faults(Kind::HttpRoute, &in_rule, "spec.rules[0].filters", cases);
    let in_backend =
        format!("rules: [{{{exact}, backendRefs: [{{name: a, port: 1, filters: [$]}}]}}]");
    assert_faults(Kind::HttpRoute, &in_backend, "spec.rules[0].backendRefs[0].filters", cases);
}

#[test]
fn the_rest_of_a_rule_that_the_crd_refuses_is_a_fault() {
    assert_faults(
        Kind::HttpRoute,
        "rules: [{$}]",
        "spec.rules[0].",
        r#"
        backendRefs: [{name: a}] => backendRefs[0].port: is required for a Service
        backendRefs: [{name: a, port: 65536}] => backendRefs[0].port: must be from 1 to 65535
        backendRefs: [{name: a, port: 1, weight: -1}] => backendRefs[0].weight: must be from 0 to 1000000
        backendRefs: [{name: a, port: 1, namespace: a/b}] => backendRefs[0].namespace: must be a DNS label
        backendRefs: [{name: a, port: 1}], filters: [{type: RequestRedirect, requestRedirect: {}}] => backendRefs: may not be set
        timeouts: {request: 1.5s} => timeouts.request: must be a duration
        timeouts: {request: 100000s} => timeouts.request: must be a duration
        timeouts: {request: 1s, backendRequest: 1001ms} => timeouts.backendRequest: may not be longer
        retry: {codes: [503, 200]} => retry.codes[1]: must be from 400 to 599
        retry: {attempts: 4294967296} => retry.attempts: must be from 0 to
        sessionPersistence: {type: Header, cookieConfig: {}} => sessionPersistence.cookieConfig: may not be set
        sessionPersistence: {cookieConfig: {lifetimeType: Permanent}} => sessionPersistence.absoluteTimeout: is required
        "#,
    );
}
