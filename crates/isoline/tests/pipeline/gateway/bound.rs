//! The Gateway that `gatewayRef` binds to the default fleet.

use isoline_api::Event;
use isoline_base::{Key, Kind};
use isoline_compile::{GatewaySettings, Settings};
use isoline_lab::manifest;
use isoline_model::Reason;

use super::{HTTP, WEB, gateway, listener_set, objects, of_kind, route};
use crate::harness::{Harness, events, object};

const CONTOUR_HTTPS: &str = "{name: https, port: 443, protocol: projectcontour.io/https}";

fn bound(manifests: &[String]) -> Harness {
    let gateway_ref = Some(Key::new("default", "gw"));
    let gateways = GatewaySettings { gateway_ref, ..GatewaySettings::default() };
    Harness::started(Settings { gateways, ..Settings::default() }, events(&objects(manifests)))
}

fn proxy(host: &str) -> String {
    let routes = "routes: [{services: [{name: web, port: 80}]}]";
    manifest::proxy("default/p", &format!("{{virtualhost: {{fqdn: p.test, {host}}}, {routes}}}"))
}

/// Each listener for clients, as `name port`.
fn listeners(harness: &Harness) -> Vec<String> {
    let line = |(name, listener): (String, serde_json::Value)| {
        let name =
            name.strip_prefix("lds/").filter(|it| it.contains("http") || it.contains("tcp"))?;
        Some(format!("{name} {}", listener["address"]["socket_address"]["port_value"]))
    };
    harness.json().into_iter().filter_map(line).collect()
}

fn faults(harness: &Harness) -> Vec<Reason> {
    let verdict = &harness.verdicts[&object(Kind::HttpProxy, "default/p")];
    verdict.diagnostics.iter().map(|it| it.reason).collect()
}

#[test]
fn an_http_proxy_is_served_on_the_gateways_ports_under_contours_names() {
    let mut harness = bound(&[proxy("tls: {secretName: cert}")]);
    let without_gateway = ["ingress_http 8080", "ingress_https 8443"];
    assert_eq!(listeners(&harness), without_gateway);

    let usual = format!("{HTTP}, {CONTOUR_HTTPS}");
    harness.work(events(&gateway(&usual, "")));
    assert_eq!(listeners(&harness), ["http-80 8080", "https-443 8443"]);
    assert_eq!(harness.gateway_status(), ["fine", "http (0): fine", "https (0): fine"]);
    harness.work(events(&gateway(&usual.replace("443", "8443"), "")));
    assert_eq!(listeners(&harness), ["http-80 8080", "https-8443 16443"]);
    assert_eq!(faults(&harness), []);

    harness.work(vec![Event::Delete(object(Kind::Gateway, "default/gw"))]);
    assert_eq!(listeners(&harness), without_gateway);
}

#[test]
fn an_http_proxy_needs_exactly_one_port_of_the_gateways_own() {
    let second = "{name: second, port: 81, protocol: HTTP}";
    let open = "allowedListeners: {namespaces: {from: All}}";
    let mut harness = bound(&[gateway(HTTP, open), listener_set("team/set", second), proxy("")]);
    assert!(harness.serves("p.test"));
    for listeners in [&format!("{HTTP}, {second}"), "{name: tcp, port: 80, protocol: TCP}"] {
        harness.work(events(&gateway(listeners, "")));
        assert_eq!(faults(&harness), [Reason::ErrorIdentifyingListener]);
        assert!(!harness.serves("p.test"));
    }
}

#[test]
fn a_route_cannot_join_the_host_of_an_http_proxy_even_an_invalid_one() {
    let rules =
        "rules: [{matches: [{path: {value: /round}}], backendRefs: [{name: web, port: 80}]}]";
    let fields = format!("parentRefs: [{{name: gw}}], hostnames: [p.test], {rules}");
    let mut harness = bound(&[gateway(HTTP, ""), of_kind("HTTPRoute", "default/r", &fields)]);
    assert!(harness.serves("/round"));
    for cidr in ["10.0.0.0/8", "nonsense"] {
        harness.work(events(&proxy(&format!("ipAllowPolicy: [{{source: Peer, cidr: {cidr}}}]"))));
        let refused = "gw: Accepted=false/HostnameConflict";
        assert_eq!(harness.status(Kind::HttpRoute, "default/r"), [refused]);
        assert!(!harness.serves("/round"));
    }
}

#[test]
fn a_route_shares_the_host_of_an_ingress_and_wins_an_equal_match() {
    let path = |path| {
        format!(
            "{{path: {path}, pathType: Exact, backend: {{service: {{name: web, port: {{number: 80}}}}}}}}"
        )
    };
    let paths = format!("{}, {}", path("/both"), path("/only"));
    let rule = "{matches: [{path: {type: Exact, value: /both}}], \
                filters: [{type: RequestRedirect, requestRedirect: {hostname: route.won}}]}";
    let fields = format!("parentRefs: [{{name: gw}}], hostnames: [i.test], rules: [{rule}]");
    let harness = bound(&[
        gateway(HTTP, ""),
        manifest::ingress("i", &format!("rules: [{{host: i.test, http: {{paths: [{paths}]}}}}]")),
        of_kind("HTTPRoute", "default/r", &fields),
    ]);
    let table = &harness.json()["rds/http-80"];
    let mut hosts = table["virtual_hosts"].as_array().unwrap().iter();
    let routes =
        hosts.find(|it| it["domains"][0] == "i.test").unwrap()["routes"].as_array().unwrap();
    let first = |path| routes.iter().find(|it| it["match"]["path"] == path).unwrap();
    assert_eq!(first("/both")["redirect"]["host_redirect"], "route.won");
    assert!(first("/only")["route"].is_object());
}

#[test]
fn no_other_gateway_is_served_and_nothing_is_provisioned() {
    let other = gateway(HTTP, "").replace("name: gw", "name: other");
    let harness = bound(&[gateway(HTTP, ""), other]);
    let judged: Vec<_> = harness.verdicts.keys().map(ToString::to_string).collect();
    assert_eq!(judged, ["Gateway default/gw"]);
    assert!(harness.fleets.is_empty());
}

#[test]
fn what_contour_allows_beyond_the_specification_is_allowed() {
    let terminated =
        "{name: tls, port: 443, protocol: TLS, tls: {certificateRefs: [{name: cert}]}}";
    let harness = bound(&[
        gateway(&format!("{HTTP}, {{name: rival, port: 80, protocol: TCP}}, {terminated}"), ""),
        route("default/r", "", ""),
        route("default/r", "", "").replace("kind: HTTPRoute", "kind: GRPCRoute"),
        of_kind("TCPRoute", "default/r", &format!("parentRefs: [{{name: gw, port: 443}}], {WEB}")),
    ]);
    let status = harness.gateway_status();
    assert_eq!([&status[1], &status[3]], ["http (2): fine", "tls (1): fine"]);
    assert!(status[2].contains("Conflicted=true"));
}

#[test]
fn a_port_that_envoy_itself_uses_is_refused() {
    let harness = bound(&[gateway(&format!("{HTTP}, {{name: low, port: 2, protocol: TCP}}"), "")]);
    assert!(harness.gateway_status()[2].contains("Accepted=false/PortUnavailable"));
}
