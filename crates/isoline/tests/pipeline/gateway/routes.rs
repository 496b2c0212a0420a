//! Which listeners take a route.

use isoline_api::Event;
use isoline_base::Kind;
use isoline_lab::manifest;

use super::{HTTP, WEB, created, gateway, objects, of_kind, route};
use crate::harness::{Harness, events, object};

fn refused(why: &str) -> String {
    format!("gw: Accepted=false/{why}")
}

#[test]
fn a_refused_route_says_why_and_is_neither_counted_nor_served() {
    let listener = "{name: http, port: 80, protocol: HTTP, hostname: '*.a.test'}";
    let tcp = of_kind("TCPRoute", "default/r", &format!("parentRefs: [{{name: gw}}], {WEB}"));
    for (kind, written, why) in [
        (Kind::HttpRoute, route("default/r", "sectionName: other", ""), "NoMatchingParent"),
        (
            Kind::HttpRoute,
            route("default/r", "sectionName: http, port: 81", ""),
            "NoMatchingParent",
        ),
        (Kind::TcpRoute, tcp, "NotAllowedByListeners"),
        (
            Kind::HttpRoute,
            route("default/r", "", "hostnames: [a.test]"),
            "NoMatchingListenerHostname",
        ),
        (
            Kind::HttpRoute,
            route("default/r", "", "hostnames: [ba.test]"),
            "NoMatchingListenerHostname",
        ),
        (Kind::HttpRoute, route("default/r", "", "hostname: x.a.test"), "UnsupportedValue"),
        (Kind::HttpRoute, route("default/r", "section: other", ""), "UnsupportedValue"),
    ] {
        let mut harness = Harness::with(&objects(&[gateway(listener, "")]));
        assert_eq!(harness.work(events(&written)).changed, [""; 0], "{written}");
        assert_eq!(harness.status(kind, "default/r"), [refused(why)], "{written}");
        assert_eq!(harness.gateway_status(), ["fine", "http (0): fine"]);
        assert_eq!(harness.verdicts[&object(kind, "default/r")].diagnostics.len(), 1);
    }
}

#[test]
fn a_route_whose_rules_cannot_be_read_is_not_accepted() {
    let listeners =
        format!("{HTTP}, {{name: tls, port: 443, protocol: TLS, tls: {{mode: Passthrough}}}}");
    for kind in [Kind::HttpRoute, Kind::GrpcRoute, Kind::TlsRoute] {
        for rules in ["rule: []", "rules: {}"] {
            let fields = format!("parentRefs: [{{name: gw}}], hostnames: [a.test], {rules}");
            let written = of_kind(kind.into(), "default/r", &fields);
            let harness = Harness::with(&objects(&[gateway(&listeners, ""), written]));
            assert_eq!(harness.status(kind, "default/r"), [refused("UnsupportedValue")], "{kind}");
        }
    }
}

#[test]
fn a_route_is_served_for_the_hosts_that_it_shares_with_its_listener() {
    let listener = "{name: http, port: 80, protocol: HTTP, hostname: '*.a.test'}";
    let hosts = "hostnames: [x.y.a.test, '*.test', elsewhere.example]";
    let harness = Harness::with(&objects(&[gateway(listener, ""), route("default/r", "", hosts)]));
    assert!(harness.serves("\"x.y.a.test\"") && harness.serves("\"*.a.test\""));
    assert!(!harness.serves("elsewhere") && !harness.serves("\"*.test\""));
}

#[test]
fn a_selector_follows_the_labels_of_a_namespace_and_takes_no_unknown_one() {
    let term = "{key: zone, operator: NotIn, values: [public]}";
    let allowed =
        format!("{{namespaces: {{from: Selector, selector: {{matchExpressions: [{term}]}}}}}}");
    let listener = format!("{{name: http, port: 80, protocol: HTTP, allowedRoutes: {allowed}}}");
    let web = manifest::service("team/web", 9000, &["10.244.0.2"]);
    let mut harness =
        Harness::with(&objects(&[gateway(&listener, ""), route("team/r", "", ""), web]));
    let not_allowed = refused("NotAllowedByListeners");
    assert_eq!(harness.status(Kind::HttpRoute, "team/r"), [&*not_allowed]);
    for (zone, expected) in [("private", "gw: fine"), ("public", &not_allowed)] {
        let metadata = format!("{{name: team, labels: {{zone: {zone}}}}}");
        harness.work(events(&format!("{{apiVersion: v1, kind: Namespace, metadata: {metadata}}}")));
        assert_eq!(harness.status(Kind::HttpRoute, "team/r"), [expected]);
    }
}

#[test]
fn equal_matches_go_to_the_narrower_hostname_then_the_older_route_then_the_first_name() {
    let listener = "{name: http, port: 80, protocol: HTTP, hostname: a.test}";
    let contender = |name: &str, year, host: &str| {
        let rule = format!(
            "{{filters: [{{type: RequestRedirect, requestRedirect: {{hostname: {name}.won}}}}]}}"
        );
        let fields = format!("parentRefs: [{{name: gw}}], hostnames: ['{host}'], rules: [{rule}]");
        created(year, &of_kind("HTTPRoute", &format!("default/{name}"), &fields))
    };
    let mut harness = Harness::with(&objects(&[
        gateway(listener, ""),
        contender("a", 2019, "*.test"),
        contender("b", 2021, "a.test"),
        contender("c", 2021, "a.test"),
        contender("d", 2020, "a.test"),
    ]));
    for winner in ["d", "b", "c", "a"] {
        let table = harness.json().into_iter().find(|(name, _)| name.contains(":rds/")).unwrap().1;
        let text = table.to_string();
        assert!(text[..text.find(".won").unwrap()].ends_with(winner), "{winner}: {text}");
        harness.work(vec![Event::Delete(object(Kind::HttpRoute, &format!("default/{winner}")))]);
    }
}

#[test]
fn a_host_belongs_to_the_kind_of_its_oldest_route() {
    let http = |name, year| created(year, &route(name, "", "hostnames: [a.test]"));
    let grpc = |name, hosts| {
        created(2021, &route(name, "", hosts).replace("kind: HTTPRoute", "kind: GRPCRoute"))
    };
    let mut harness = Harness::with(&objects(&[
        gateway(HTTP, ""),
        http("default/first", 2020),
        grpc("default/second", "hostnames: [a.test]"),
        grpc("default/wider", "hostnames: [a.test, b.test]"),
        http("default/third", 2022),
    ]));
    let rivals = |harness: &Harness| {
        let second = harness.status(Kind::GrpcRoute, "default/second");
        [second, harness.status(Kind::HttpRoute, "default/third")].concat()
    };
    assert_eq!(rivals(&harness), [&refused("HostnameConflict"), "gw: fine"]);
    let wider = &harness.verdicts[&object(Kind::GrpcRoute, "default/wider")].diagnostics;
    assert!(
        wider[0].is_warning() && wider[0].message.contains("a.test belongs to an older HTTPRoute")
    );
    assert_eq!(harness.gateway_status()[1], "http (3): fine");

    harness.work(vec![Event::Delete(object(Kind::HttpRoute, "default/first"))]);
    assert_eq!(rivals(&harness), ["gw: fine", &refused("HostnameConflict")]);
}

#[test]
fn a_route_counts_once_however_often_it_names_a_listener() {
    let parents =
        "parentRefs: [{name: gw, port: 80}, {namespace: default, name: gw}, {name: absent}]";
    let twice = of_kind("HTTPRoute", "default/r", &format!("{parents}, {WEB}"));
    let harness = Harness::with(&objects(&[gateway(HTTP, ""), twice]));
    assert_eq!(harness.status(Kind::HttpRoute, "default/r"), ["gw: fine", "gw: fine"]);
    assert_eq!(harness.gateway_status(), ["fine", "http (1): fine"]);
}

#[test]
fn a_default_gateway_takes_only_the_routes_that_ask() {
    let mut harness = Harness::with(&objects(&[
        gateway(HTTP, ""),
        of_kind("HTTPRoute", "default/asks", &format!("useDefaultGateways: All, {WEB}")),
        of_kind("HTTPRoute", "default/silent", WEB),
    ]));
    assert_eq!(harness.gateway_status()[1], "http (0): fine");
    harness.work(events(&gateway(HTTP, "defaultScope: All")));
    assert_eq!(harness.gateway_status()[1], "http (1): fine");
    assert_eq!(harness.status(Kind::HttpRoute, "default/asks"), ["gw: fine"]);
}

#[test]
fn a_policy_has_a_gateway_as_its_ancestor_while_a_route_leads_to_its_target() {
    let policy = |id, year| {
        let fields = "targetRefs: [{group: '', kind: Service, name: web}], \
                      validation: {hostname: pod.test, wellKnownCACertificates: System}";
        created(year, &of_kind("BackendTLSPolicy", id, fields))
    };
    let mut harness = Harness::with(&objects(&[
        gateway(HTTP, ""),
        policy("default/old", 2020),
        policy("default/new", 2021),
    ]));
    let both = |harness: &Harness| {
        ["default/old", "default/new"].map(|id| harness.status(Kind::BackendTlsPolicy, id)).concat()
    };
    assert_eq!(both(&harness), [""; 0]);
    harness.work(events(&(route("default/one", "", "") + &route("default/two", "", ""))));
    harness.work(vec![Event::Delete(object(Kind::HttpRoute, "default/one"))]);
    assert_eq!(both(&harness), ["gw: fine", &refused("Conflicted")]);
    harness.work(vec![Event::Delete(object(Kind::Service, "default/web"))]);
    assert_eq!(both(&harness)[0], refused("TargetNotFound"));
    harness.work(vec![Event::Delete(object(Kind::HttpRoute, "default/two"))]);
    assert_eq!(both(&harness), [""; 0]);
}
