//! What backends and hosts take from the operator's policies and from one another.

use isoline_base::{Key, Kind};
use isoline_compile::{EndpointIndex, Globals, Settings};
use isoline_lab::manifest;
use isoline_model::ListenerProtocol::{Http, Https};
use isoline_model::{Limits, TlsVersion, ValuePart};
use serde_json::{from_value, json};

use crate::compiled::{Compiled, WEB, root};
use crate::harness::events;

fn serving(fields: &str) -> String {
    root("", &format!("routes: [{{services: [{{name: web, port: 80, {fields}}}]}}]"))
}

#[test]
fn a_host_that_uses_no_policy_holds_none() {
    let compiled = Compiled::with(&root(
        "tls: {secretName: cert}",
        &format!("routes: [{{permitInsecure: true, {WEB}}}]"),
    ));
    assert!(compiled.contributions.iter().all(|it| it.policy.is_none()));
    assert!(compiled.on(Https)[0].tls.as_ref().unwrap().policy.is_none());
    assert!(compiled.route(Https, "/").unwrap().access.is_none());
    let forward = compiled.forward();
    assert!(forward.policy.is_none() && forward.backends[0].headers.is_none());
    assert!(forward.backends[0].cluster.policy.is_none());
}

#[test]
fn a_host_gets_the_stricter_of_its_tls_versions_and_the_operators() {
    let compile = |fields: &str| {
        let globals = Globals { min_tls_version: TlsVersion::V1_3, ..Globals::default() };
        let host = format!("tls: {{secretName: cert, {fields}}}");
        Compiled::with_globals(globals, &root(&host, &format!("routes: [{{{WEB}}}]")))
    };
    let lax = compile("minimumProtocolVersion: '1.2'");
    assert_eq!(lax.on(Https)[0].tls.as_ref().unwrap().min_version, TlsVersion::V1_3);
    let impossible = compile("maximumProtocolVersion: '1.2'");
    impossible.expect(Kind::HttpProxy, "a", &["TLSError/TLSConfigNotValid global"]);
}

#[test]
fn a_services_own_headers_and_limits_beat_the_operators() {
    let set =
        json!([{"name": "A", "value": "global"}, {"name": "b", "value": "%CONTOUR_SERVICE_PORT%"}]);
    let globals = Globals {
        request_headers: from_value(json!({"set": set, "remove": ["c"]})).unwrap(),
        circuit_breakers: Limits {
            requests: Some(5),
            retries: Some(6),
            connections: Some(0),
            ..Limits::default()
        },
        ..Globals::default()
    };
    let service = manifest::object("v1", "Service", "web", "ports: [{port: 80}]");
    let service =
        manifest::with_metadata(&service, "annotations: {projectcontour.io/max-requests: '9'}");
    let own = serving("requestHeadersPolicy: {set: [{name: a, value: own}], remove: [C]}");
    let compiled = Compiled::with_globals(globals, &(service + &own));
    let backend = &compiled.forward().backends[0];
    let edits = &backend.headers.as_ref().unwrap().request;
    let values: Vec<_> = edits.set.iter().map(|(_, value)| value.0[0].clone()).collect();
    assert_eq!(values, ["own", "80"].map(|text| ValuePart::Literal(text.into())));
    assert_eq!(*edits.remove, ["c"]);
    let limits = Limits { requests: Some(9), retries: Some(6), ..Limits::default() };
    assert_eq!(backend.cluster.limits.as_deref(), Some(&limits));
}

#[test]
fn a_services_cookie_attributes_are_laid_over_its_routes() {
    let of_route =
        "cookieRewritePolicies: [{name: a, secure: true, sameSite: Lax}, {name: b, secure: true}]";
    let service = "name: web, port: 80, cookieRewritePolicies: [{name: a, secure: false}]";
    let compiled =
        Compiled::with(&root("", &format!("routes: [{{{of_route}, services: [{{{service}}}]}}]")));
    let cookies = &compiled.forward().backends[0].headers.as_ref().unwrap().cookies;
    let seen: Vec<_> =
        cookies.iter().map(|it| (&*it.name, it.secure, it.same_site.as_deref())).collect();
    assert_eq!(seen, [("a", Some(false), Some("Lax")), ("b", Some(true), None)]);
}

#[test]
fn a_missing_client_certificate_costs_only_the_routes_that_would_present_it() {
    let compile = |secret: &str, fields| {
        let client_certificate = Some(Key::new("default", secret));
        Compiled::with_globals(
            Globals { client_certificate, ..Globals::default() },
            &serving(fields),
        )
    };
    compile("absent", "").expect(Kind::HttpProxy, "a", &[]);
    let expected = "TLSError/SecretNotValid envoy-client-certificate";
    compile("absent", "protocol: tls").expect(Kind::HttpProxy, "a", &[expected]);
    let sound = compile("cert", "protocol: tls");
    assert!(
        sound.forward().backends[0].cluster.policy.as_ref().unwrap().client_certificate.is_some()
    );
}

#[test]
fn an_external_name_must_be_enabled_and_lead_elsewhere() {
    let compile = |enable_external_names, name: &str| {
        let spec = format!("{{type: ExternalName, externalName: {name}, ports: [{{port: 80}}]}}");
        let manifests = manifest::object("v1", "Service", "web", &spec) + &serving("protocol: tls");
        Compiled::with_globals(Globals { enable_external_names, ..Globals::default() }, &manifests)
    };
    let sound = compile(true, "DB.test.");
    let cluster = &sound.forward().backends[0].cluster;
    assert_eq!(cluster.policy.as_ref().unwrap().external.as_ref().unwrap().host, "db.test.");
    assert_eq!(cluster.sni.as_deref(), Some("db.test"));
    for (refused, why) in [
        (compile(false, "db.test"), "enableExternalNameService"),
        (compile(true, "LocalHost."), "loopback"),
    ] {
        refused.expect(
            Kind::HttpProxy,
            "a",
            &[&format!("ServiceError/ServiceUnresolvedReference {why}")],
        );
        assert_eq!(refused.fate(Http, "/"), "503");
    }
}

#[test]
fn each_pod_has_the_health_port_of_its_own_slice() {
    let route = "healthCheckPolicy: {path: /}, services: [{name: web, port: 80, healthPort: 81}]";
    let compiled = Compiled::with(&root("", &format!("routes: [{{{route}}}]")));
    let mut index = EndpointIndex::new(&Settings::default());
    index.want(compiled.forward().backends[0].cluster.target.clone());
    let mut changed = Vec::new();
    for (pod, other) in [(1, "health"), (2, "spare")] {
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": {"name": format!("web-{pod}"), "labels": {"kubernetes.io/service-name": "web"}},
            "ports": [{"name": "http", "port": 9000}, {"name": other, "port": 9001}],
            "endpoints": [{"addresses": [format!("10.244.0.{pod}")]}],
        });
        changed = index.apply(&events(&slice.to_string())[0]);
    }
    assert_eq!(changed[0].health_ports, [9001, 0]);
}
