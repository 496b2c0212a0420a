//! The names of clusters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use isoline_base::Key;
use isoline_model::UpstreamProtocol::{H2, H2c, Http1, Tls, Udp};
use isoline_model::{
    Bundle, Certificate, Cluster, ClusterPolicy, Timeout, Trust, UpstreamProtocol,
    UpstreamValidation,
};
use isoline_resource::ResourceType;

use crate::support::*;

fn name_of(cluster: Cluster) -> String {
    let gateway = Gateway::with([plain("a", "a.test", [forward("/", cluster)])]);
    gateway.resources.keys().find(|id| id.kind == ResourceType::Cluster).unwrap().name.to_string()
}

fn name(protocol: UpstreamProtocol, sni: Option<&str>, idle_timeout: Timeout) -> String {
    name_of(Cluster { protocol, sni: sni.map(Into::into), idle_timeout, ..cluster("web") })
}

fn micros(micros: u64) -> Timeout {
    Timeout::After(Duration::from_micros(micros))
}

#[test]
fn the_hash_is_of_the_text_that_contour_hashes() {
    for (name, text) in [
        (name(Http1, None, Timeout::Default), ""),
        (name(H2c, None, Timeout::Disabled), "h2c0s"),
        (name(Tls, Some("api.shop.test"), micros(1_500)), "tlsapi.shop.test1.5ms"),
        (name(Http1, Some("api.shop.test"), Timeout::Default), "api.shop.test"),
        (name(H2, Some("api"), micros(100_000)), "h2api100ms"),
        (name(Http1, None, micros(10_250_000)), "10.25s"),
        (name(Http1, None, micros(600_000_000)), "10m0s"),
        (name(Http1, None, micros(3_630_000_000)), "1h0m30s"),
    ] {
        let sum = ring::digest::digest(&ring::digest::SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes());
        let hash: String = sum.as_ref()[..5].iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(name, format!("shop/web/80/{hash}"), "{text}");
    }
}

#[test]
fn different_settings_never_share_a_name() {
    let snis =
        ["c", "db", "db1", "db.", "db1.", "db5s", "db1m", "5s", "c5s", "tls", "h2c", "tlsdb"]
            .map(Some);
    let mut kinds = vec![
        (Http1, None),
        (H2c, None),
        (Tls, None),
        (H2, None),
        (Udp, None),
        (Http1, Some("udp")),
    ];
    kinds
        .extend(snis.into_iter().flat_map(|sni| [(Tls, sni), (H2, sni), (Http1, sni), (H2c, sni)]));
    let limits = [1_500_000, 5_000_000, 15_000_000, 65_000_000].map(micros);
    let mut seen = BTreeSet::new();
    for (protocol, sni) in kinds {
        for idle in limits.into_iter().chain([Timeout::Default, Timeout::Disabled]) {
            assert!(seen.insert(name(protocol, sni, idle)), "{protocol:?} {sni:?} {idle:?}");
        }
    }
}

#[test]
fn a_name_covers_whom_a_cluster_trusts_and_presents_but_outlasts_rotation() {
    let key = |name| Key::new("shop", name);
    let bundle = |pem: &'static str| Arc::new(Bundle { secret: key("ca"), pem: pem.into() });
    let trusting = |authority, names: &[&str], uris: &[&str]| {
        let [names, uris] = [names, uris].map(|all| all.iter().map(|&it| it.into()).collect());
        let validation = Some(UpstreamValidation { authority, names, uris });
        ClusterPolicy { validation, ..Default::default() }
    };
    let presenting = |name, certificate_is_chosen| {
        let own = Certificate { secret: key(name), chain: "c".into(), private_key: "k".into() };
        let client_certificate = Some(own.into());
        ClusterPolicy { client_certificate, certificate_is_chosen, ..Default::default() }
    };
    let of_policy = |name, pem| Trust::Policy(key(name), [bundle(pem)].into());
    let name = |policy: ClusterPolicy| {
        name_of(Cluster { protocol: Tls, policy: Some(policy.into()), ..cluster("web") })
    };
    let mut seen = BTreeSet::new();
    for policy in [
        trusting(Trust::Secret(bundle("old")), &["a"], &[]),
        trusting(of_policy("ca", "old"), &["a"], &[]),
        trusting(of_policy("other", "old"), &["a"], &[]),
        trusting(Trust::System, &["a"], &[]),
        trusting(Trust::System, &["b"], &[]),
        trusting(Trust::System, &[], &["a"]),
        trusting(Trust::System, &["a"], &["a"]),
        presenting("one", false),
        presenting("one", true),
        presenting("two", true),
    ] {
        assert!(seen.insert(name(policy.clone())), "{policy:?}");
    }
    assert!(seen.contains(&name(trusting(of_policy("ca", "new"), &["a"], &[]))));
}

/// Contour calls both of these [`SHORT`].
const TWINS: [&str; 2] = [
    "a-service-with-a-name-that-is-very-long-4354",
    "a-service-with-a-name-that-is-very-long-6924",
];
const SHORT: &str = "shop/a-servic-c76f08/80/da39a3ee5e";

#[test]
fn a_long_name_is_shortened_as_by_contour() {
    assert_eq!(name_of(cluster(TWINS[0])), SHORT);
    let mut far = cluster("web");
    far.target.service.namespace = "a-namespace-with-a-name-that-is-very-long-too".into();
    assert_eq!(name_of(far), "a-namesp-185a0e/web/80/da39a3ee5e");
}

#[test]
fn clusters_that_would_share_a_short_name_keep_their_own_for_as_long() {
    let full = |service| format!("shop/{service}/80/da39a3ee5e");
    let served = |gateway: &Gateway| -> Vec<_> {
        let hosts = gateway.json(ResourceType::Routes, "ingress_http")["virtual_hosts"].take();
        let name = |host: &serde_json::Value| {
            host["routes"][0]["route"]["cluster"].as_str().unwrap().to_owned()
        };
        hosts.as_array().unwrap().iter().map(name).collect()
    };
    let blamed = |gateway: &Gateway, name: &str| {
        gateway.renderer.blame(&id(ResourceType::Cluster, name), "")[0].key.name.to_string()
    };
    let mut gateway = Gateway::with([plain("a", "a.test", to(TWINS[0]))]);
    gateway.forbids_idle_puts = false;
    for rival in [TWINS[1], "a-servic-c76f08"] {
        let added = gateway.add(plain("b", "b.test", to(rival)));
        gateway.flush();
        assert_eq!(served(&gateway), [full(TWINS[0]), full(rival)]);
        assert_eq!(blamed(&gateway, &full(rival)), "b");
        gateway.remove(&added);
        gateway.flush();
        assert_eq!(served(&gateway), [SHORT]);
        assert_eq!(blamed(&gateway, SHORT), "a");
        let clusters = gateway.resources.keys().filter(|id| id.kind == ResourceType::Cluster);
        assert_eq!(clusters.count(), 1);
        let endpoints =
            &gateway.json(ResourceType::Cluster, SHORT)["eds_cluster_config"]["service_name"];
        assert_eq!(*endpoints, format!("shop/{}/http", TWINS[0]));
    }
}

#[test]
fn no_service_can_take_the_name_of_an_extensions_endpoints() {
    let key = Key::new;
    let port = isoline_model::ServicePort::new(key("extension", "auth"), "server".into());
    let of_extension = isoline_envoy::extension_assignment_id(&key("auth", "server"));
    assert_eq!(of_extension.name, "extension/auth/server");
    assert_ne!(isoline_envoy::assignment_id(&port), of_extension);
}
