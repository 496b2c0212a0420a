//! What is held, what is dropped on arrival, and the metrics that count both.

use isoline_api::Event;
use isoline_base::{Key, Kind};
use isoline_compile::Settings;
use isoline_lab::{json, manifest};
use isoline_model::{Reason, Standing};

use crate::harness::{CERTIFICATES, Harness, events, object};

const ROUTES: &str = "routes: [{services: [{name: web, port: 80}]}]";

fn web() -> String {
    manifest::service("default/web", 9000, &["10.244.0.1"])
}

fn proxy(id: &str, class: &str, spec: &str) -> String {
    manifest::proxy(id, &format!("ingressClassName: {class}\n{spec}"))
}

fn root(id: &str, class: &str) -> String {
    proxy(id, class, &format!("virtualhost: {{fqdn: a.test}}\n{ROUTES}"))
}

/// Held, and dropped.
fn counts(harness: &Harness, kind: Kind) -> (usize, usize) {
    let count = |metric| harness.count(metric, kind);
    (count("isoline_objects_held"), count("isoline_objects_dropped_total"))
}

fn reasons(harness: &Harness, id: &str) -> Vec<Reason> {
    let verdict = &harness.verdicts[&object(Kind::HttpProxy, id)];
    verdict.diagnostics.iter().map(|diagnostic| diagnostic.reason).collect()
}

#[test]
fn an_object_of_another_class_claims_nothing_until_it_changes_class() {
    let mut harness = Harness::with(&(root("default/a", "contour") + &root("default/b", "other")));
    harness.work(events(&web()));
    let alone = harness.versions();
    assert_eq!(counts(&harness, Kind::HttpProxy), (1, 1));
    assert_eq!((harness.verdicts.len(), reasons(&harness, "default/a")), (1, vec![]));

    harness.work(events(&root("default/b", "contour")));
    assert_eq!(counts(&harness, Kind::HttpProxy), (2, 1));
    assert_eq!(reasons(&harness, "default/a"), [Reason::DuplicateVhost]);

    harness.work(events(&root("default/b", "other")));
    assert_eq!(counts(&harness, Kind::HttpProxy), (1, 2));
    assert_eq!((harness.verdicts.len(), harness.versions()), (1, alone));
}

#[test]
fn an_include_follows_its_target_into_the_class_and_out() {
    let parent = "virtualhost: {fqdn: a.test}\nincludes: [{name: child}]";
    let mut harness = Harness::with(&(proxy("default/a", "contour", parent) + &web()));
    for (class, faults) in [
        ("other", vec![Reason::IncludeNotFound]),
        ("contour", vec![]),
        ("other", vec![Reason::IncludeNotFound]),
    ] {
        harness.work(events(&proxy("default/child", class, ROUTES)));
        assert_eq!(reasons(&harness, "default/a"), faults);
        assert_eq!(harness.versions().contains_key("rds/ingress_http"), faults.is_empty());
    }
}

#[test]
fn a_source_is_told_what_to_keep_by_class_and_namespace() {
    let settings = Settings {
        classes: vec!["ours".into()],
        namespaces: vec!["roots".into(), "team".into()],
        root_namespaces: vec!["roots".into()],
        ..Settings::default()
    };
    let ingress = |class| manifest::ingress("team/a", &format!("ingressClassName: '{class}'"));
    let secret = |id| manifest::tls_secret(id, &CERTIFICATES[0]);
    let service = |id| manifest::service(id, 9000, &["10.244.0.1"]);
    let sink = Harness::new(settings).sink();
    for (manifests, admitted) in [
        (root("roots/a", "ours") + &ingress("ours") + &secret("roots/a"), true),
        // Its status must say that it is in the wrong namespace.
        (root("team/a", "ours"), true),
        (service("team/a"), true),
        (root("roots/a", "contour") + &ingress("other") + &ingress(""), false),
        (secret("team/a"), false),
        (root("unwatched/a", "ours") + &service("unwatched/a"), false),
    ] {
        for event in events(&manifests) {
            let Event::Apply(key, record) = event else { unreachable!() };
            assert_eq!(sink.admits(&key, &record), admitted, "{} {key}", record.kind());
        }
    }
}

#[test]
fn each_kind_is_counted_while_it_is_held() {
    let tls = format!("virtualhost: {{fqdn: a.test, tls: {{secretName: used}}}}\n{ROUTES}");
    let grant = "delegations: [{secretName: used, targetNamespaces: ['*']}]";
    let objects = [
        web(),
        manifest::proxy("default/a", &tls),
        manifest::ingress(
            "default/a",
            "defaultBackend: {service: {name: web, port: {number: 80}}}",
        ),
        manifest::object("projectcontour.io/v1", "TLSCertificateDelegation", "default/a", grant),
        manifest::tls_secret("default/used", &CERTIFICATES[0]),
        manifest::tls_secret("default/unused", &CERTIFICATES[1]),
    ];
    let mut harness = Harness::with(&objects.concat());
    harness.work(events(&objects[..5].concat()));
    let kinds = [
        Kind::HttpProxy,
        Kind::Delegation,
        Kind::Ingress,
        Kind::Service,
        Kind::EndpointSlice,
        Kind::Secret,
    ];
    for kind in kinds {
        assert_eq!(counts(&harness, kind), (1, usize::from(kind == Kind::Secret)), "{kind}");
    }

    harness.work(vec![Event::Delete(object(Kind::HttpProxy, "default/a"))]);
    assert_eq!(counts(&harness, Kind::Secret), (0, 2), "its last reader is gone");
    harness.work(harness.objects.keys().cloned().map(Event::Delete).collect());
    assert!(kinds.iter().all(|&kind| counts(&harness, kind).0 == 0));
}

#[test]
fn a_new_route_has_the_pods_of_an_old_service_in_its_first_step() {
    let mut harness = Harness::with(&web());
    harness.send(events(&root("default/a", "contour")));
    harness.step();
    assert!(harness.json()["eds/default/web/http"].to_string().contains("10.244.0.1"));
    assert_eq!(harness.verdicts[&object(Kind::HttpProxy, "default/a")].standing(), Standing::Valid);
}

#[test]
fn a_source_is_asked_to_pause_while_4_mib_of_secrets_await_a_compile() {
    let mut harness = Harness::new(Settings::default());
    let json = json!({"metadata": {"name": "a"}, "stringData": {"tls.crt": "x".repeat(1 << 20)}});
    let large = isoline_api::decode(Kind::Secret, json.to_string().as_bytes()).unwrap().record;
    for round in 0..2 {
        for number in 0..4 {
            assert!(harness.sink().has_room_for_secrets());
            let key = Key::new("default", format!("s{round}-{number}"));
            harness.send(vec![Event::Apply(key, large.clone())]);
        }
        assert!(!harness.sink().has_room_for_secrets());
        harness.step();
    }
    assert_eq!(counts(&harness, Kind::Secret), (0, 8));
}
