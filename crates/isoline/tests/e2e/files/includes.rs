use isoline_lab::manifest::{proxy, service};

use super::serving;
use crate::support::{POD_PORT, check, check_urls, root};

#[test]
fn includes_join_paths_and_conditions_across_namespaces() {
    let parent = "
        virtualhost: {fqdn: web.test}
        routes: [{services: [{name: a, port: 80}]}]
        includes:
          - {name: child, namespace: team, conditions: [{prefix: /team/}]}
          - {name: beta, conditions: [{header: {name: x-beta, exact: 'on'}}]}";
    let child = "
        routes:
          - {conditions: [{prefix: /api}], services: [{name: a, port: 80}]}
          - {conditions: [{exact: /one}], services: [{name: a, port: 80}]}
          - {conditions: [{regex: '/v[0-9]'}], services: [{name: a, port: 80}]}
        includes: [{name: grandchild, namespace: default, conditions: [{prefix: /deep}]}]";
    let beta = "
        routes:
          - conditions: [{queryParameter: {name: q, present: true}}]
            services: [{name: c, port: 80}]";
    let manifests = [
        proxy("parent", parent),
        proxy("team/child", child),
        proxy("grandchild", "routes: [{services: [{name: b, port: 80}]}]"),
        proxy("beta", beta),
        service("team/a", POD_PORT, &["10.244.1.1"]),
    ];
    serving(&manifests, async |lab| {
        let get = |path| lab.get(&format!("http://web.test{path}"));
        check([
            (get("/team/api/x"), "10.244.1.1"),
            (get("/api"), "a"),
            (get("/team/one"), "10.244.1.1"),
            (get("/team/one/more"), "a"),
            (get("/team/v2"), "10.244.1.1"),
            (get("/team/deep"), "b"),
            (get("/?q").header("x-beta", "on"), "c"),
            (get("/?q"), "a"),
            (get("/").header("x-beta", "on"), "a"),
        ])
        .await
    });
}

#[test]
fn a_bad_include_answers_502_and_its_siblings_are_served() {
    let parent = "
        virtualhost: {fqdn: web.test}
        routes: [{services: [{name: a, port: 80}]}]
        includes:
          - {name: absent, conditions: [{prefix: /absent}]}
          - {name: rooted, conditions: [{prefix: /rooted}]}
          - {name: fine, conditions: [{prefix: /fine}]}";
    let manifests = [
        proxy("parent", parent),
        root("rooted", "rooted.test", "c"),
        proxy("fine", "routes: [{services: [{name: b, port: 80}]}]"),
    ];
    serving(&manifests, async |lab| {
        let cases = [
            ("http://web.test/absent", "502"),
            ("http://web.test/rooted", "502"),
            ("http://web.test/fine", "b"),
            ("http://web.test/", "a"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn own_routes_beat_included_ones_and_an_invalid_child_falls_through() {
    let parent = "
        virtualhost: {fqdn: web.test}
        routes:
          - {services: [{name: a, port: 80}]}
          - {conditions: [{prefix: /same}], services: [{name: c, port: 80}]}
        includes:
          - {name: child, conditions: [{prefix: /same}]}
          - {name: invalid, conditions: [{prefix: /invalid}]}";
    let invalid = "
        routes:
          - {services: [{name: b, port: 80}]}
          - {conditions: [{prefix: no-slash}], services: [{name: b, port: 80}]}";
    let manifests = [
        proxy("parent", parent),
        proxy("child", "routes: [{services: [{name: b, port: 80}]}]"),
        proxy("invalid", invalid),
    ];
    serving(&manifests, async |lab| {
        check_urls(lab, &[("http://web.test/same", "c"), ("http://web.test/invalid", "a")]).await
    });
}

#[test]
fn a_child_with_an_access_rule_never_falls_through() {
    let parent = "
        virtualhost: {fqdn: web.test}
        routes: [{services: [{name: a, port: 80}]}]
        includes: [{name: guarded, conditions: [{prefix: /private}]}]";
    let guarded = "
        routes:
          - services: [{name: b, port: 80}]
            ipAllowPolicy: [{source: Peer, cidr: not-a-network}]";
    serving(&[proxy("parent", parent), proxy("guarded", guarded)], async |lab| {
        check_urls(lab, &[("http://web.test/private", "503"), ("http://web.test/", "a")]).await
    });
}
