//! A Secret's data is held only while it is used, and a lookup may be pending.

use isoline_api::Event;
use isoline_base::{Key, Kind};
use isoline_compile::Settings;
use isoline_lab::manifest;
use isoline_model::Standing;

use crate::harness::{CERTIFICATES, Harness, events, object};

fn secret(name: &str, which: usize) -> String {
    manifest::tls_secret(&format!("default/{name}"), &CERTIFICATES[which])
}

fn host(secret: &str) -> String {
    let spec = format!(
        "virtualhost: {{fqdn: a.test, tls: {{secretName: {secret}}}}}\n\
         routes: [{{services: [{{name: web, port: 80}}]}}]"
    );
    manifest::service("default/web", 9000, &["10.244.0.1"]) + &manifest::proxy("default/a", &spec)
}

fn serves(harness: &Harness, secret: &str) -> bool {
    harness.versions().contains_key(&format!("sds/default/{secret}"))
}

#[test]
fn a_cold_start_fetches_nothing_and_publishes_nothing_until_it_is_synced() {
    let mut harness = Harness::new(Settings::default());
    for part in [host("old"), secret("old", 0)] {
        harness.send(events(&part));
        harness.step();
        assert!(harness.versions().is_empty() && harness.verdicts.is_empty());
    }
    harness.send(vec![Event::Synced]);
    harness.step();
    assert!(harness.is_published() && serves(&harness, "old"));
    assert_eq!(harness.fetches, []);
}

#[test]
fn a_cold_start_waits_for_a_fetch() {
    let mut harness = Harness::new(Settings::default());
    harness.send(events(&secret("old", 0)));
    harness.step();
    harness.send(events(&host("old")));
    harness.send(vec![Event::Synced]);
    harness.step();
    assert!(!harness.is_published());
    harness.settle();
    assert!(harness.is_published() && serves(&harness, "old"));
}

#[test]
fn a_host_keeps_its_old_secret_and_status_while_the_new_one_is_fetched() {
    let mut harness = Harness::with(&[host("old"), secret("old", 0), secret("new", 1)].concat());
    let before = harness.versions();
    harness.send(events(&host("new")));
    harness.step();
    assert_eq!(harness.fetches, [Key::new("default", "new")]);
    assert_eq!(harness.versions(), before);
    assert_eq!(harness.verdicts[&object(Kind::HttpProxy, "default/a")].standing(), Standing::Valid);

    harness.settle();
    assert!(serves(&harness, "new") && !serves(&harness, "old"));

    harness.send(events(&host("old")));
    harness.step();
    assert_eq!(
        harness.fetches,
        [Key::new("default", "old")],
        "its data was dropped with its last use"
    );
}

#[test]
fn an_answer_that_the_watch_has_overtaken_is_dropped() {
    let mut harness = Harness::with(&secret("cert", 0));
    harness.send(events(&host("cert")));
    harness.step();
    let stale = harness.answers();
    assert_eq!(stale.len(), 1);
    harness.work(events(&secret("cert", 1)));
    assert!(serves(&harness, "cert"));
    assert_eq!(harness.work(stale).changed, [""; 0]);
}

#[test]
fn a_secret_is_asked_for_once_while_it_is_awaited() {
    let mut harness = Harness::with(&(secret("one", 0) + &secret("two", 1)));
    let tls = "tls: [{hosts: [a.test], secretName: one}, {hosts: [b.test], secretName: two}]";
    let path = "{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}";
    let rules = ["a", "b"].map(|host| format!("{{host: {host}.test, http: {{paths: [{path}]}}}}"));
    let spec = format!("{tls}\nrules: [{}]", rules.join(", "));
    let ingress = events(&manifest::ingress("default/a", &spec));
    harness.work(events(&manifest::service("default/web", 9000, &[])));
    harness.send(ingress.clone());
    harness.step();
    let mut answers = harness.answers();
    assert_eq!(answers.len(), 2);
    harness.send(answers.split_off(1));
    assert_eq!((harness.step(), &harness.fetches[..]), (1, &[][..]));

    // An answer that nobody awaits is not kept, so a later reader must ask again.
    harness.work(vec![Event::Delete(object(Kind::Ingress, "default/a"))]);
    harness.work(answers);
    harness.work(ingress);
    assert!(serves(&harness, "one") && serves(&harness, "two"));
}

#[test]
fn a_deleted_object_is_served_until_the_secret_of_its_successor_is_there() {
    let path = "{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}";
    let rules = format!("rules: [{{host: a.test, http: {{paths: [{path}]}}}}]");
    let ingress =
        manifest::ingress("b", &format!("{rules}\ntls: [{{hosts: [a.test], secretName: two}}]"));
    for successor in [host("two").replace("name: a\n", "name: b\n"), ingress] {
        let mut harness = Harness::with(&(secret("one", 0) + &secret("two", 1) + &host("one")));
        let before = harness.versions();
        let deletion = Event::Delete(object(Kind::HttpProxy, "default/a"));
        harness.send(events(&successor).into_iter().chain([deletion]).collect());
        harness.step();
        assert_eq!(harness.versions(), before);
        harness.settle();
        assert!(serves(&harness, "two") && !serves(&harness, "one"));
    }
}
