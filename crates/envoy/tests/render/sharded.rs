//! The sharded layout, and what a listener with many chains costs.

use isoline_envoy::{Advice, Layout};
use isoline_model::{Contribution, HostTls, TlsVersion};
use isoline_resource::ResourceType::{self, Listener, Routes, Scopes, Secret};

use crate::support::*;

fn sharded(contributions: impl IntoIterator<Item = Contribution>) -> Gateway {
    Gateway::laid_out(Layout::Sharded, contributions)
}

fn many(count: usize, make: fn(&str, &str) -> Contribution) -> impl Iterator<Item = Contribution> {
    (0..count).map(move |n| make(&format!("o{n}"), &format!("h{n}.example")))
}

fn plain_web(origin: &str, host: &str) -> Contribution {
    plain(origin, host, to("web"))
}

fn secure_web(origin: &str, host: &str) -> Contribution {
    secure(origin, host, to("web"))
}

fn strict(origin: &str, host: &str) -> Contribution {
    let tls = Some(HostTls { min_version: TlsVersion::V1_3, ..tls(origin, "first") });
    Contribution { tls, ..secure_web(origin, host) }
}

fn names(gateway: &Gateway, kind: ResourceType) -> Vec<&str> {
    gateway.resources.keys().filter(|id| id.kind == kind).map(|id| id.name.as_str()).collect()
}

#[test]
fn what_envoy_gets() {
    let gateway = sharded([
        plain_web("a", "a.test"),
        plain_web("any", "*"),
        secure_web("a", "a.test"),
        secure_web("wild", "*.test"),
        strict("strict", "strict.example"),
    ]);
    assert_eq!(names(&gateway, Scopes).len(), 512);
    assert_eq!(names(&gateway, Secret), ["a.test", "shop/strict", "shop/wild"]);
    let is_shown = |name: &str| name.ends_with("/10001000") || name.starts_with("ingress_");
    let mut shown = serde_json::Map::new();
    for id in gateway.resources.keys().filter(|id| is_shown(&id.name)) {
        if id.kind == Listener || id.name.ends_with("/10001000") {
            let mut json = gateway.json(id.kind, &id.name);
            // The other snapshots have what every chain repeats.
            prune(&mut json, &["http_filters", "access_log", "socket_options"]);
            shown.insert(id.to_string(), json);
        }
    }
    insta::assert_snapshot!(yaml(&shown.into()));
}

#[test]
fn one_hosts_change_touches_one_shard_and_no_serving_listener() {
    let mut gateway = sharded(many(500, plain_web).chain(many(500, secure_web)));
    gateway.add(plain_web("a", "a.test"));
    assert_eq!(gateway.flush(), ["put rds ingress_http/shard/10001000"]);
    let added = gateway.add(secure_web("a", "a.test"));
    let all =
        ["put sds a.test", "put rds ingress_https/shard/10001000", "put lds certificates/10001000"];
    assert_eq!(gateway.flush(), all);
    let rotated = Contribution { tls: Some(tls("a", "second")), ..secure_web("a", "a.test") };
    gateway.replace(&added, rotated);
    assert_eq!(gateway.flush(), ["put sds a.test"]);
}

#[test]
fn a_host_with_its_own_chain_is_in_no_shard_and_has_no_secret_by_its_name() {
    let gateway = sharded([strict("strict", "strict.test")]);
    assert_eq!(names(&gateway, Secret), ["shop/strict"]);
    let has_host = |name: &&str| gateway.json(Routes, name).to_string().contains("strict.test");
    let tables: Vec<_> = names(&gateway, Routes).into_iter().filter(has_host).collect();
    assert_eq!(tables, ["https/strict.test"]);
}

#[test]
fn a_rejected_shard_or_certificate_is_traced_to_its_object() {
    let gateway = sharded(many(20, secure_web).chain([secure_web("a", "a.test")]));
    let blamed = |kind, name| gateway.renderer.blame(&id(kind, name), "domain a.test");
    assert_eq!(blamed(Secret, "a.test")[0].to_string(), "HTTPProxy shop/a");
    assert_eq!(blamed(Routes, "ingress_https/shard/10001000"), blamed(Secret, "a.test"));
    assert_eq!(blamed(Listener, "certificates/10001000"), []);
    assert_eq!(blamed(Secret, "shop/a"), []);
}

#[test]
fn each_layout_speaks_up_once_where_the_other_would_be_better() {
    let mut standard = Gateway::with(many(3000, plain_web));
    assert_eq!(standard.renderer.take_advice(), None);
    standard.add(plain_web("a", "a.test"));
    standard.flush();
    assert_eq!(standard.renderer.take_advice(), Some(Advice::Shard(3001)));
    assert_eq!(standard.renderer.take_advice(), None);

    let routes = (0..101).map(|n| forward(&format!("/{n}"), cluster("web")));
    let mut sharded = sharded([plain("any", "*", routes)]);
    assert_eq!(sharded.renderer.take_advice(), Some(Advice::FewerWildcards(101)));
}

#[test]
fn a_chain_of_the_standard_layout_has_no_lua_and_is_held_in_an_eighth_of_its_size() {
    let gateway = Gateway::with(many(200, secure_web));
    let body = &gateway.resources[&id(Listener, "ingress_https")].body;
    assert!(body.footprint() * 8 < body.len(), "{} of {}", body.footprint(), body.len());
    assert!(!gateway.json(Listener, "ingress_https").to_string().contains("lua"));
}
