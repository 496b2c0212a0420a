use isoline_lab::manifest::{ingress, proxy};

use super::serving;
use crate::support::{backend, check_urls, root, rules};

#[test]
fn a_host_matches_in_any_case_and_on_any_port() {
    serving(&[root("web", "Web.test", "a")], async |lab| {
        let cases = [
            ("http://web.test/", "a"),
            ("http://WEB.test/", "a"),
            ("http://web.test:8080/", "a"),
            ("http://web.test./", "404"),
            ("http://other.test/", "404"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn a_wildcard_covers_one_label_and_yields_to_an_exact_host() {
    let manifests = [root("any", "*.shop.test", "a"), root("www", "www.shop.test", "b")];
    serving(&manifests, async |lab| {
        let cases = [
            ("http://eu.shop.test/", "a"),
            ("http://eu.shop.test:8080/", "a"),
            ("http://www.shop.test/", "b"),
            ("http://x.eu.shop.test/", "404"),
            ("http://shop.test/", "404"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn a_host_claimed_twice_is_served_for_neither() {
    let manifests = [
        root("one", "shop.test", "a"),
        root("two", "SHOP.test", "b"),
        root("bystander", "web.test", "c"),
    ];
    serving(&manifests, async |lab| {
        check_urls(lab, &[("http://shop.test/", "404"), ("http://web.test/", "c")]).await
    });
}

#[test]
fn an_invalid_proxy_harms_only_itself() {
    let lookahead = "
        virtualhost: {fqdn: bad.test}
        routes:
          - services: [{name: a, port: 80}]
          - {conditions: [{regex: '/(?=x)'}], services: [{name: a, port: 80}]}";
    serving(&[proxy("bad", lookahead), root("good", "good.test", "b")], async |lab| {
        check_urls(lab, &[("http://bad.test/", "404"), ("http://good.test/", "b")]).await
    });
}

#[test]
fn a_proxy_and_an_ingress_share_a_host_and_the_proxy_wins_ties() {
    let extra = format!(
        "rules: [{{host: web.test, http: {{paths: [
           {{path: /extra, pathType: Prefix, backend: {}}}]}}}}]",
        backend("c")
    );
    let manifests = [
        root("web", "web.test", "a"),
        ingress("same", &rules("web.test", "b")),
        ingress("extra", &extra),
    ];
    serving(&manifests, async |lab| {
        check_urls(lab, &[("http://web.test/", "a"), ("http://web.test/extra", "c")]).await
    });
}
