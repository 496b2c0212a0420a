use std::time::Instant;

use bytes::Bytes;
use isoline_resource::ResourceType::{
    Cluster, Endpoints, Listener, Routes, Runtime, Scopes, Secret,
};
use isoline_resource::{BodyBuilder, Change, Resource, ResourceId};
use tokio::sync::mpsc;

use super::client::*;
use super::*;
use crate::Limits;
use crate::protocol::tests::rig::resource;

#[tokio::test]
async fn every_method_serves_small_and_large_bodies_intact() {
    let server = Running::start(Options::default(), "e1").await;
    let mut client = server.client().await;
    let services = [
        (Cluster, "discovery.v3.Aggregated", "AggregatedResources"),
        (Cluster, "cluster.v3.Cluster", "Clusters"),
        (Endpoints, "endpoint.v3.Endpoint", "Endpoints"),
        (Listener, "listener.v3.Listener", "Listeners"),
        (Routes, "route.v3.Route", "Routes"),
        (Secret, "secret.v3.Secret", "Secrets"),
        (Runtime, "runtime.v3.Runtime", "Runtime"),
        (Scopes, "route.v3.ScopedRoutes", "ScopedRoutes"),
    ];
    let sizes = [0, 127, 128, 8191, 8192, 16_384, 3_000_000, 100];
    for ((kind, service, noun), size) in services.into_iter().zip(sizes) {
        let value: Vec<_> = (0..size).map(|n| (n % 251) as u8).collect();
        let id = ResourceId { kind, name: "x".into() };
        let put = Resource { id: id.clone(), body: value.clone().into(), ..resource("c1") };
        server.cache.publish(vec![Change::Put(put)]);
        let (_, version, _) = server.cache.snapshot().into_iter().find(|r| r.0 == id).unwrap();
        let any = Any { type_url: kind.type_url().into(), value };

        let mut call = client.call(&format!("{service}DiscoveryService/Delta{noun}")).await;
        call.send(&delta(kind, &["x"]));
        let response: DeltaResponse = call.next().await;
        let version = version.to_string();
        assert_eq!(response.type_url, kind.type_url());
        assert!(
            response.resources
                == [DeltaResource { version, resource: any.clone(), name: "x".into() }]
        );

        let mut call = client.call(&format!("{service}DiscoveryService/Stream{noun}")).await;
        call.send(&sotw(kind, "x"));
        assert!(call.next::<SotwResponse>().await.resources == [any]);
    }
    server.until_metric(r#"responses_total{type="sds"} 2"#).await;
}

#[tokio::test]
async fn a_body_has_the_same_bytes_and_version_however_it_is_cut() {
    let server = Running::start(Options::default(), "e1").await;
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = [1, 20, 700, 9000].map(|size| Bytes::from_iter((0..size).map(|_| rng.u8(..))));
    for count in [1, 2, 3, 5, 300] {
        let mut builder = BodyBuilder::default();
        for _ in 0..count {
            let piece = &pieces[rng.usize(..pieces.len())];
            if rng.bool() { builder.share(piece) } else { builder.copy(piece) }
        }
        let (cut, mut responses) = (builder.finish(), Vec::new());
        for body in [cut.clone(), cut.to_vec().into()] {
            server.cache.publish(changes("-e1"));
            server.cache.publish(vec![Change::Put(Resource { body, ..resource("e1") })]);
            let mut call = server.client().await.call(DELTA_ADS).await;
            call.send(&delta(Endpoints, &["e1"]));
            responses.extend(call.next::<DeltaResponse>().await.resources);
        }
        assert!(responses[0] == responses[1] && responses[0].resource.value == cut.to_vec());
    }
}

#[tokio::test]
async fn a_secret_overtakes_the_responses_that_have_not_begun() {
    let server = Running::start(Options::default(), "s1, r1, r2, r3").await;
    let mut call = server.client().await.call(DELTA_ADS).await;
    call.send(&delta(Routes, &["r1", "r2", "r3"]));
    let nonce = call.next::<DeltaResponse>().await.nonce;
    call.send(&DeltaRequest { nonce, ..delta(Routes, &[]) });
    let table = |name| Change::Put(Resource { body: vec![0; 1 << 20].into(), ..resource(name) });
    server.cache.publish(["r1", "r2", "r3"].map(table).into());
    server.until_metric(r#"responses_total{type="rds"} 2"#).await;
    call.send(&delta(Secret, &["s1"]));
    let mut order = Vec::new();
    for _ in 0..4 {
        order.push(call.next::<DeltaResponse>().await.resources.remove(0).name);
    }
    assert_eq!(order, ["r1", "s1", "r2", "r3"]);
}

#[tokio::test]
async fn propagation_counts_the_acks_of_changes_and_not_of_a_first_sync() {
    let server = Running::start(Options::default(), "c1").await;
    server.cache.publish_since(changes("e1, e2"), Instant::now());
    let mut call = server.client().await.call(DELTA_ADS).await;
    for (subscribe, change) in [(&["e1"][..], "c1"), (&[], "e1=2"), (&["e2"], "c1"), (&[], "e2=2")]
    {
        call.send(&delta(Endpoints, subscribe));
        server.cache.publish_since(changes(change), Instant::now());
        let nonce = call.next::<DeltaResponse>().await.nonce;
        call.send(&DeltaRequest { nonce, ..delta(Endpoints, &[]) });
    }
    call.send(&delta(Cluster, &[]));
    call.next::<DeltaResponse>().await;
    server.until_metric(r#"propagation_seconds_count{type="eds"} 2"#).await;
}

#[tokio::test]
async fn a_missing_name_is_removed_on_delta_and_empty_otherwise() {
    let server = Running::start(Options::default(), "e1").await;
    let mut client = server.client().await;
    let mut call = client.call(DELTA_ADS).await;
    call.send(&delta(Endpoints, &["e2"]));
    assert_eq!(call.next::<DeltaResponse>().await.removed, ["e2"]);
    let mut call = client.call(SOTW_EDS).await;
    call.send(&sotw(Endpoints, "e2"));
    assert_eq!(call.next::<SotwResponse>().await.resources[0].value, b"\x0a\x02e2");
}

#[tokio::test]
async fn a_reconnect_with_100_000_names_fits_and_downloads_nothing() {
    let names: Vec<_> = (0..100_000).map(|n| format!("e-namespace/service-{n}")).collect();
    let server = Running::start(Options::default(), &format!("c1,{}", names.join(","))).await;
    let mut call = server.client().await.call(DELTA_ADS).await;
    let snapshot = server.cache.snapshot();
    for (kind, subscribe) in [(Cluster, Vec::new()), (Endpoints, names)] {
        let held = snapshot.iter().filter(|(id, ..)| id.kind == kind);
        let versions = held.map(|(id, v, _)| (id.name.to_string(), v.to_string())).collect();
        call.send(&DeltaRequest { subscribe, versions, ..delta(kind, &[]) });
        assert_eq!(call.next::<DeltaResponse>().await.resources, []);
    }
    server.cache.publish(changes("e-namespace/service-7=2"));
    assert_eq!(call.next::<DeltaResponse>().await.resources.len(), 1);
    assert!(call.received < 1000);
}

#[tokio::test]
async fn a_client_that_stops_reading_delays_nobody_and_then_skips_to_the_latest() {
    let server = Running::start(Options::default(), "e1").await;
    let mut stalled = server.client().await.call(DELTA_ADS).await;
    let mut reading = server.client().await.call(DELTA_ADS).await;
    for call in [&mut stalled, &mut reading] {
        call.send(&delta(Endpoints, &["e1"]));
        call.next::<DeltaResponse>().await;
    }
    for round in 1..=100 {
        let body = vec![round; 40_000].into();
        server.cache.publish(vec![Change::Put(Resource { body, ..resource("e1") })]);
        assert_eq!(reading.next::<DeltaResponse>().await.resources[0].resource.value[0], round);
    }
    while stalled.next::<DeltaResponse>().await.resources[0].resource.value[0] < 100 {}
    assert!(stalled.received < 4 * 40_000);
}

#[tokio::test]
async fn the_rejection_of_a_secret_is_reported_without_its_text() {
    let server = Running::start(Options::default(), "s1").await;
    let (tell, mut told) = mpsc::unbounded_channel();
    let cache = server.cache.clone();
    server.cache.on_rejections_changed(move || tell.send(cache.rejections()).unwrap());
    let mut call = server.client().await.call(DELTA_ADS).await;
    call.send(&delta(Secret, &["s1"]));
    let nonce = call.next::<DeltaResponse>().await.nonce;
    let error =
        Some(Status { code: 13, message: "Failed to load private key MIGHAgEAMBMG".into() });
    call.send(&DeltaRequest { nonce, error, ..delta(Secret, &[]) });
    let message = &told.recv().await.unwrap()[0].message;
    assert_eq!(message, "Failed to load private key (details withheld: they may quote the key)");
    server.until_metric(r#"rejections_total{type="sds"} 1"#).await;
    drop(call);
    assert_eq!(told.recv().await.unwrap(), []);
    server.until_metric(r#"streams{variant="delta_ads"} 0"#).await;
}

#[tokio::test]
async fn bad_requests_and_limits_end_one_stream_with_a_clear_status() {
    let limits = Limits { request_bytes: 200, streams: 2, names: 2, ..Limits::default() };
    let server = Running::start(Options { limits, ..Options::default() }, "e1").await;
    let mut client = server.client().await;
    let mut healthy = client.call(DELTA_ADS).await;
    let long = "x".repeat(200);
    for (names, status) in [
        (&[&[&*long][..]][..], "8 a request of 271 bytes is over the limit of 200"),
        (&[&["a", "b", "c"]], "8 a request lists more than 2 names"),
        (&[&["a", "b"], &["c"]], "8 a stream may watch at most 2 names of a type"),
    ] {
        let mut call = client.call(DELTA_ADS).await;
        names.iter().for_each(|names| call.send(&delta(Endpoints, names)));
        assert_eq!(call.status().await, status);
    }
    let mut call = client.call(SOTW_EDS).await;
    let status = client.call(SOTW_EDS).await.status().await;
    assert_eq!(status, "8 a connection may have at most 2 streams");
    call.send(&sotw(Secret, "s1"));
    assert_eq!(call.status().await, "3 the type URL of a request does not suit its stream");
    let mut call = client.call(SOTW_EDS).await;
    call.send.send_data(vec![0, 0, 0, 0, 9, 1].into(), true).unwrap();
    assert_eq!(call.status().await, "3 a request is not a valid discovery request");
    let mut call = client.call("endpoint.v3.EndpointDiscoveryService/FetchEndpoints").await;
    assert!(call.status().await.starts_with("12 only the streaming methods"));

    healthy.send(&delta(Endpoints, &["e1"]));
    assert_eq!(healthy.next::<DeltaResponse>().await.resources.len(), 1);
}

#[test]
fn the_task_of_a_stream_stays_small() {
    assert!(size_of::<crate::server::stream::Stream>() <= 432);
}
