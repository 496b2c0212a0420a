//! The names of clusters.

use std::collections::BTreeSet;
use std::time::Duration;

use isoline_model::UpstreamProtocol::{H2, H2c, Http1, Tls};
use isoline_model::{Cluster, Timeout, UpstreamProtocol};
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
    let snis = ["c", "db", "db1", "db.", "db1.", "db5s", "db1m", "5s", "c5s"].map(Some);
    let mut kinds = vec![(Http1, None), (H2c, None), (Tls, None), (H2, None)];
    kinds.extend(snis.into_iter().flat_map(|sni| [(Tls, sni), (H2, sni)]));
    let limits = [1_500_000, 5_000_000, 15_000_000, 65_000_000].map(micros);
    let mut seen = BTreeSet::new();
    for (protocol, sni) in kinds {
        for idle in limits.into_iter().chain([Timeout::Default, Timeout::Disabled]) {
            assert!(seen.insert(name(protocol, sni, idle)), "{protocol:?} {sni:?} {idle:?}");
        }
    }
}

#[test]
fn a_long_name_is_kept_whole() {
    let service = "s".repeat(63);
    assert_eq!(name_of(cluster(&service)), format!("shop/{service}/80/da39a3ee5e"));
}
