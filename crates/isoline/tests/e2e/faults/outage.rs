//! The API server is down, or slow.

use std::time::Duration;

use isoline_lab::manifest::tls_secret;
use isoline_lab::{Certificate, Cluster, Isoline, Lab, Result, Tap, ensure, eventually, isolated};
use tokio::time::{Instant, sleep};

use super::{
    LEASE, both_follow, envoy_at, is_status_write, metric_reaches, no_request_failed, replica,
    serves_nothing,
};
use crate::cluster::{judged, prepare};
use crate::support::{check_urls, nothing_rejected, root, secure_root};

const OLD_ROUTES: [(&str, &str); 2] = [("http://gone.test/", "b"), ("http://bare.test/", "c")];

#[test]
fn no_request_fails_through_an_outage_longer_than_the_lease_and_the_410_after_it() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        for (name, service) in [("web", "a"), ("gone", "b"), ("bare", "c")] {
            cluster.apply(&root(name, &format!("{name}.test"), service)).await?;
        }
        let taps = [lab.tap(&cluster).await?, lab.tap(&cluster).await?];
        let survivor = replica(&lab, &taps[0], 0).start().await?;
        judged(&cluster, "web", "valid").await?;
        let other = replica(&lab, &taps[1], 1).start().await?;
        let first = envoy_at(&lab, survivor.xds_address()).await?;
        let envoys = [&first, &envoy_at(&lab, other.xds_address()).await?];
        let traffic = lab.traffic(lab.get("http://web.test/"));
        traffic.advance(50).await?;

        cluster.stop_api_server().await?;
        other.kill().await?;
        let restarted = replica(&lab, &taps[1], 1).spawn()?;
        metric_reaches(&survivor, "isoline_leader", 0).await?;
        throughout(LEASE / 2, async || {
            serves_nothing(&restarted).await?;
            survivor.get("/readyz").expect(200).await?;
            check_urls(&lab, &OLD_ROUTES).await
        })
        .await?;

        // The restarted replica meets the server as it starts, and the other only afterwards.
        taps[0].hold(|_| true);
        cluster.start_api_server().await?;
        restarted.ready().await?;
        both_follow(&lab, &OLD_ROUTES).await?;
        relist(&lab, &cluster, &survivor, &taps[0]).await?;
        let cases = [("http://gone.test/", "404"), ("http://bare.test/", "503")];
        both_follow(&lab, &cases).await?;

        cluster.apply(&root("web", "web.test", "b")).await?;
        both_follow(&lab, &[("http://web.test/", "b")]).await?;
        judged(&cluster, "web", "valid").await?;
        no_request_failed(traffic).await?;
        nothing_rejected(envoys[0]).await?;
        nothing_rejected(envoys[1]).await
    });
}

/// Deletes a route and a Service unseen by a replica, whose watches the server has forgotten.
async fn relist(lab: &Lab, cluster: &Cluster, isoline: &Isoline, tap: &Tap) -> Result<()> {
    let resources = async || -> Result<String> {
        Ok(lab.get("http://127.0.0.1:6060/debug/resources").expect(200).await?.text().into())
    };
    let lists = |kind| tap.count(|request| request.contains(kind) && is_list(request));
    let (served, listed) = (resources().await?, ["/httpproxies?", "/v1/services?"].map(lists));
    cluster.delete("HTTPProxy", "gone").await?;
    cluster.delete("Service", "c").await?;
    tap.hold(is_list);
    eventually("the watches give way to lists", async || {
        ensure!(lists("/httpproxies?") > listed[0] && lists("/v1/services?") > listed[1]);
        ensure!(isoline.metric("isoline_kube_faults_total{cause=\"expired\"}").await? >= 2.0);
        Ok(())
    })
    .await?;
    assert_eq!(resources().await?, served);
    tap.release();
    Ok(())
}

/// Not the request for one item, which only asks for the server's resourceVersion.
fn is_list(request: &str) -> bool {
    request.contains("limit=500") || request.contains("sendInitialEvents")
}

#[test]
fn a_replica_whose_secrets_or_endpoints_take_30_s_serves_nothing_until_then() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&tls_secret("web", &Certificate::self_signed(&["web.test"])?)).await?;
        cluster.apply(&secure_root("web", "web.test", "web", "a")).await?;
        let taps = [lab.tap(&cluster).await?, lab.tap(&cluster).await?];
        let mut envoys = Vec::new();
        for (number, tap) in (0..).zip(&taps) {
            let isoline = replica(&lab, tap, number).start().await?;
            envoys.push(envoy_at(&lab, isoline.xds_address()).await?);
            isoline.terminate().await?;
        }
        let traffic = lab.traffic(lab.get("https://web.test/"));

        cluster.apply(&root("new", "new.test", "b")).await?;
        taps[0].hold(|request| request.contains("/secrets"));
        taps[1].hold(|request| request.contains("/endpointslices"));
        let replicas = [replica(&lab, &taps[0], 0).spawn()?, replica(&lab, &taps[1], 1).spawn()?];
        throughout(Duration::from_secs(30), async || {
            serves_nothing(&replicas[0]).await?;
            serves_nothing(&replicas[1]).await
        })
        .await?;

        taps.iter().for_each(|tap| tap.hold(is_status_write));
        for isoline in &replicas {
            isoline.ready().await?;
        }
        both_follow(&lab, &[("http://new.test/", "b")]).await?;
        assert!(cluster.get("HTTPProxy", "new").await?["status"]["conditions"].is_null());
        no_request_failed(traffic).await
    });
}

/// Keeps checking for as long as a fault is meant to last.
async fn throughout(duration: Duration, check: impl AsyncFn() -> Result<()>) -> Result<()> {
    let end = Instant::now() + duration;
    while Instant::now() < end {
        check().await?;
        sleep(Duration::from_millis(200)).await;
    }
    check().await
}
