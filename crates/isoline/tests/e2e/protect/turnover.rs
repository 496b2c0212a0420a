use std::time::{Duration, Instant};

use isoline_lab::{Context, DEADLINE, Result, ensure, isolated};
use tokio::task::JoinSet;

use super::Site;
use super::client::{Client, Protocol};
use crate::support::{self, nothing_rejected, on_both_layouts};

const CHANCE: &str = "--envoy-goaway-chance=0.02";

/// Sends `requests` one after another, and returns the numbers of those that had to reconnect.
async fn reconnections(protocol: Protocol, requests: usize) -> Result<Vec<usize>> {
    let mut client = Client::connect(protocol).await?;
    let mut reconnections = Vec::new();
    for request in 0..requests {
        if !client.get().await? {
            client = Client::connect(protocol).await?;
            ensure!(client.get().await?, "a new connection was turned away");
            reconnections.push(request);
        }
    }
    Ok(reconnections)
}

#[test]
fn the_goaway_chance_closes_connections_at_its_rate_and_fails_no_request() {
    on_both_layouts(async |lab| {
        let site = Site::start(&lab, &[CHANCE], &[]).await?;
        let (http1, http2) = tokio::try_join!(
            reconnections(Protocol::Http1, 3000),
            reconnections(Protocol::Http2, 3000)
        )?;
        // 60 are expected. Chance alone leaves this range once in ten million runs.
        for closed in [http1.len(), http2.len()] {
            assert!((22..=108).contains(&closed), "{} and {}", http1.len(), http2.len());
        }
        assert_eq!(site.envoy.stat("http.ingress_http.lua.errors").await?, 0);
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn two_envoys_draw_differently() {
    isolated(async |lab| {
        let site = Site::start(&lab, &[CHANCE], &[]).await?;
        let first = reconnections(Protocol::Http1, 500).await?;
        site.envoy.kill().await?;
        let _next = support::envoy(&lab).await?;
        assert_ne!(reconnections(Protocol::Http1, 500).await?, first);
        Ok(())
    });
}

/// How long a connection that is in use lasts. A busy machine can only make this longer.
async fn lifetime(protocol: Protocol) -> Result<Duration> {
    let start = Instant::now();
    let mut client = Client::connect(protocol).await?;
    while client.get().await? {
        ensure!(start.elapsed() < DEADLINE, "an {protocol:?} connection was never closed");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(start.elapsed())
}

#[test]
fn old_connections_close_gracefully_and_jitter_spreads_them() {
    const DURATION: Duration = Duration::from_secs(3);
    isolated(async |lab| {
        let flags =
            ["--envoy-max-connection-duration=3s", "--envoy-max-connection-duration-jitter=100"];
        let site = Site::start(&lab, &flags, &[]).await?;
        let mut clients = JoinSet::new();
        for protocol in [Protocol::Http1, Protocol::Http2].repeat(15) {
            clients.spawn(lifetime(protocol));
        }
        let lifetimes = clients.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        assert!(lifetimes.iter().all(|lifetime| *lifetime > DURATION * 9 / 10), "{lifetimes:?}");
        site.reaches("http.ingress_http.downstream_cx_max_duration_reached", 30).await?;

        let info = site.envoy.admin("/server_info").expect(200).await?.json()?;
        if info["version"].as_str().context("no version")?.contains("/1.38.") {
            assert!(site.envoy.stat("server.dynamic_unknown_fields").await? > 0);
        } else {
            assert!(lifetimes.iter().any(|lifetime| *lifetime > DURATION * 3 / 2), "{lifetimes:?}");
        }
        nothing_rejected(&site.envoy).await
    });
}
