//! Classes, Gateways, ListenerSets and their fleets.

use isoline_api::Event;
use isoline_base::Kind;
use isoline_compile::Settings;
use isoline_lab::manifest;
use isoline_model::{Conditions, Fleet};
use serde_json::json;

use super::{HTTP, created, gateway, https, listener_set, objects, of_kind, route};
use crate::compiled::TRUST;
use crate::harness::{CERTIFICATES, Harness, events, object};

const SOME_INVALID: &str = "Accepted=true/ListenersNotValid";

fn fleet(harness: &Harness) -> &Fleet {
    harness.fleets.values().next().unwrap()
}

fn on(name: &str, port: u16, protocol: &str) -> String {
    format!("{{name: {name}, port: {port}, protocol: {protocol}}}")
}

fn conflicted(name: &str, why: &str) -> String {
    format!("{name} (0): Accepted=false/{why} Programmed=false/{why} Conflicted=true/{why}")
}

#[test]
fn a_class_lists_its_features_in_order() {
    let harness = Harness::with(&objects(&[]));
    let conditions = harness.verdicts.values().next().unwrap().conditions.as_deref();
    let Some(Conditions::Class { features, .. }) = conditions else { panic!("{conditions:?}") };
    assert!(features.is_sorted() && features.contains(&"HTTPRoute"));
    assert_eq!(harness.status(Kind::GatewayClass, "ours"), ["fine"]);
}

#[test]
fn container_ports_avoid_each_other_and_envoys_own() {
    let ports = [2, 80, 90, 1001, 8080, 57_536, 58_559].map(|it| on(&format!("p{it}"), it, "TCP"));
    let listeners = format!("{}, {}", ports.join(", "), on("udp", 80, "UDP"));
    let harness = Harness::with(&objects(&[gateway(&listeners, "")]));
    let ports = &fleet(&harness).plan.as_ref().unwrap().ports;
    let found: Vec<_> = ports.iter().map(|it| (it.port, it.container_port)).collect();
    let low = [(2, 7998), (80, 8080), (80, 8080), (90, 7999), (1001, 8000)];
    assert_eq!(found, [&low[..], &[(8080, 16_080), (57_536, 1024)]].concat());
    let refused = "p58559 (0): Accepted=false/PortUnavailable Programmed=false/Invalid";
    assert_eq!(harness.gateway_status()[7], refused);
}

#[test]
fn rival_listeners_of_one_gateway_all_lose_and_the_rest_are_served() {
    let passthrough = "{name: pass, port: 443, protocol: TLS, tls: {mode: Passthrough}}";
    let secure = https("https", "{name: cert}", "");
    let (tcp, odd, good) = (on("tcp", 80, "TCP"), on("odd", 7, "SCTP"), on("good", 81, "HTTP"));
    let listeners = [HTTP, &tcp, &secure, passthrough, &odd, &good].join(", ");
    let harness = Harness::with(&objects(&[gateway(&listeners, "")]));
    let expected = [
        SOME_INVALID,
        &conflicted("http", "ProtocolConflict"),
        &conflicted("tcp", "ProtocolConflict"),
        &conflicted("https", "HostnameConflict"),
        &conflicted("pass", "HostnameConflict"),
        "odd (0): Accepted=false/UnsupportedProtocol Programmed=false/Invalid",
        "good (0): fine",
    ];
    assert_eq!(harness.gateway_status(), expected);
    assert_eq!(fleet(&harness).plan.as_ref().unwrap().ports.len(), 1);
    assert_eq!(harness.verdicts[&object(Kind::Gateway, "default/gw")].diagnostics.len(), 5);
}

#[test]
fn a_listener_set_yields_to_its_gateway_and_to_older_sets() {
    let named = "{name: own, port: 80, protocol: HTTP, hostname: a.test}";
    let attached = "parentRefs: [{kind: ListenerSet, name: new}], \
                    rules: [{matches: [{path: {value: /of-new}}]}]";
    let mut harness = Harness::with(&objects(&[
        gateway(HTTP, "allowedListeners: {namespaces: {from: Same}}"),
        created(2020, &listener_set("default/old", &format!("{named}, {}", on("tcp", 80, "TCP")))),
        created(2021, &listener_set("default/new", named)),
        listener_set("other/stranger", named),
        of_kind("HTTPRoute", "default/r", attached),
    ]));
    let set = |harness: &Harness, id| harness.status(Kind::ListenerSet, id);
    let old = [SOME_INVALID, "own (0): fine", &conflicted("tcp", "ProtocolConflict")];
    assert_eq!(set(&harness, "default/old"), old);
    let none_valid = "Accepted=false/ListenersNotValid Programmed=false/ListenersNotValid";
    let loser = conflicted("own", "HostnameConflict").replace("(0)", "(1)");
    assert_eq!(set(&harness, "default/new"), [none_valid, &loser]);
    let not_allowed = "Accepted=false/NotAllowed Programmed=false/NotAllowed";
    assert_eq!(set(&harness, "other/stranger"), [not_allowed]);
    let verdict = &harness.verdicts[&object(Kind::Gateway, "default/gw")];
    let conditions = verdict.conditions.as_deref();
    assert!(matches!(conditions, Some(Conditions::Gateway { attached_listener_sets: 1, .. })));
    assert!(!harness.serves("/of-new"), "a loser's route is served on the winner's host");

    harness.work(vec![Event::Delete(object(Kind::ListenerSet, "default/old"))]);
    assert_eq!(set(&harness, "default/new"), ["fine", "own (1): fine"]);
    assert!(harness.serves("/of-new"));
}

#[test]
fn a_certificate_elsewhere_needs_a_grant_for_that_kind_and_name() {
    let grant = |kind: &str, name: &str| {
        let from =
            format!("{{group: gateway.networking.k8s.io, kind: {kind}, namespace: default}}");
        let fields = format!("from: [{from}], to: [{{group: '', kind: Secret, name: {name}}}]");
        events(&of_kind("ReferenceGrant", "vault/grant", &fields))
    };
    let mut harness = Harness::with(&objects(&[
        gateway(&https("https", "{namespace: vault, name: key}", ""), ""),
        manifest::tls_secret("vault/key", &CERTIFICATES[1]),
        route("default/r", "", ""),
    ]));
    let refused = "https (1): Programmed=false/Invalid ResolvedRefs=false/RefNotPermitted";
    for (kind, name, expected) in [
        ("ListenerSet", "key", refused),
        ("Gateway", "key", "https (1): fine"),
        ("Gateway", "another", refused),
    ] {
        harness.work(grant(kind, name));
        assert_eq!(harness.gateway_status()[1], expected, "{kind} {name}");
        let has_key = harness.versions().keys().any(|name| name.contains(":sds/"));
        assert_eq!(has_key, expected != refused);
    }
}

#[test]
fn a_certificate_outside_the_root_namespaces_is_refused_with_that_reason() {
    let settings = Settings { root_namespaces: vec!["roots".into()], ..Settings::default() };
    let manifests = objects(&[gateway(&https("https", "{name: cert}", ""), "")]);
    let harness = Harness::started(settings, events(&manifests));
    let faults = &harness.verdicts[&object(Kind::Gateway, "default/gw")].diagnostics;
    assert!(faults[0].message.contains("outside the root namespaces"), "{faults:?}");
}

#[test]
fn a_listener_that_cannot_check_its_clients_serves_none() {
    let authority = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"},
        "data": {"ca.crt": TRUST[0]},
    });
    let listeners = format!("{HTTP}, {}", https("https", "{name: cert}", ""));
    let start = |tls: &str| {
        Harness::with(&objects(&[gateway(&listeners, tls), format!("---\n{authority}\n")]))
    };
    let checked = "tls: {frontend: {default: {validation: \
                   {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}}}}";
    let harness = start(checked);
    assert_eq!(harness.gateway_status(), ["fine", "http (0): fine", "https (0): fine"]);
    assert!(harness.serves("\"require_client_certificate\":true"));

    let unusable =
        "Accepted=false/NoValidCACertificate Programmed=false/Invalid ResolvedRefs=false";
    let misspelt = "Accepted=false/UnsupportedValue Programmed=false/Invalid";
    for (right, wrong, expected) in [
        ("name: ca", "name: absent", format!("{unusable}/InvalidCACertificateRef")),
        ("ConfigMap", "Service", format!("{unusable}/InvalidCACertificateKind")),
        ("name: ca", "name: ca, namespace: x", format!("{unusable}/RefNotPermitted")),
        ("validation", "validaton", misspelt.to_owned()),
        ("tls", "tsl", misspelt.to_owned()),
    ] {
        let harness = start(&checked.replace(right, wrong));
        assert_eq!(harness.gateway_status()[2], format!("https (0): {expected}"));
        assert!(!harness.versions().keys().any(|name| name.contains(":sds/")), "{wrong}");
    }

    let exempt = checked.replace("{default", "{perPort: [{port: 443, tls: {}}], default");
    assert!(!start(&exempt).serves("require_client_certificate"));
    let lenient = start(&checked.replace("{caCert", "{mode: AllowInsecureFallback, caCert"));
    let warned = "InsecureFrontendValidationMode=true/ConfigurationChanged";
    assert_eq!(lenient.gateway_status()[0], warned);
}

#[test]
fn a_malformed_listener_leaves_its_names_to_no_broader_one_and_to_no_set() {
    let plain =
        |name: &str, rest: &str| format!("{{name: {name}, port: 80, protocol: HTTP, {rest}}}");
    let secure = |name: &str, rest: &str| https(name, "{name: cert}", rest);
    let host = "hostname: own.test";
    let old_field = secure("own", host).replace("tls: {", "tls: {frontendValidation: {}, ");
    for (malformed, broad, rival) in [
        (old_field, secure("any", ""), secure("own", host)),
        (
            plain("own", &format!("{host}, allowedRoute: {{}}")),
            plain("any", ""),
            plain("own", host),
        ),
    ] {
        let open = "allowedListeners: {namespaces: {from: All}}";
        let mut harness = Harness::with(&objects(&[
            gateway(&format!("{malformed}, {broad}"), open),
            route("default/r", "", "hostnames: [own.test]"),
        ]));
        let is_routed = |harness: &Harness| {
            let mut tables = harness.json().into_iter().filter(|(name, _)| name.contains("rds/"));
            tables.any(|(_, table)| table.to_string().contains("default/web"))
        };
        assert!(!is_routed(&harness), "{malformed}");
        harness.work(events(&listener_set("default/set", &rival)));
        let status = harness.status(Kind::ListenerSet, "default/set");
        assert_eq!(status[1], conflicted("own", "HostnameConflict"));
        harness.work(events(&gateway(&broad, "")));
        assert!(is_routed(&harness), "{broad}");

        harness.work(events(&gateway(&malformed, "")));
        assert!(!harness.json().keys().any(|name| name.contains("lds/http")));
    }
}

#[test]
fn only_listeners_whose_names_meet_are_said_to_overlap() {
    let listeners = [("a", "a.x.test"), ("b", "b.test"), ("c", "'*.x.test'")]
        .map(|(name, host)| https(name, "{name: cert}", &format!("hostname: {host}")));
    let harness = Harness::with(&objects(&[gateway(&listeners.join(", "), "")]));
    let overlapping = |name| format!("{name} (0): OverlappingTLSConfig=true/OverlappingHostnames");
    let expected = ["fine", &overlapping("a"), "b (0): fine", &overlapping("c")];
    assert_eq!(harness.gateway_status(), expected);
}

#[test]
fn a_gateway_that_loses_its_parameters_keeps_its_fleet_and_its_routes() {
    let reference = "infrastructure: {parametersRef: \
                     {group: isoline.internal, kind: GatewayParameters, name: big}}";
    let parameters =
        manifest::object("isoline.internal/v1alpha1", "GatewayParameters", "big", "replicas: 5");
    let routed = route("default/r", "", "hostnames: [kept.test]");
    let mut harness = Harness::with(&objects(&[gateway(HTTP, reference), parameters, routed]));
    assert_eq!(fleet(&harness).plan.as_ref().unwrap().parameters.replicas, Some(5));

    let work = harness.work(vec![Event::Delete(object(Kind::GatewayParameters, "default/big"))]);
    let refused = "Accepted=false/InvalidParameters Programmed=false/Invalid";
    assert_eq!(harness.gateway_status()[0], refused);
    assert!(
        work.changed.is_empty() && harness.serves("kept.test") && fleet(&harness).plan.is_none()
    );

    harness.work(vec![Event::Delete(object(Kind::Gateway, "default/gw"))]);
    assert!(harness.fleets.is_empty() && !harness.serves("kept.test"));
    assert!(harness.status(Kind::HttpRoute, "default/r").is_empty());
}

#[test]
fn only_ip_addresses_can_be_asked_for() {
    let start = |list| Harness::with(&objects(&[gateway(HTTP, &format!("addresses: [{list}]"))]));
    let harness = start("{value: 10.245.0.9}, {type: IPAddress}");
    let addresses = &fleet(&harness).plan.as_ref().unwrap().addresses;
    assert_eq!(format!("{addresses:?}"), "[10.245.0.9]");
    let refused = "Accepted=false/UnsupportedAddress Programmed=false/Invalid";
    assert_eq!(start("{type: Hostname, value: a.test}").gateway_status()[0], refused);
}
