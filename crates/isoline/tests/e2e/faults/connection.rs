//! Envoy loses its control plane.

use isoline_lab::manifest::{service, tls_secret};
use isoline_lab::{Certificate, Context, Isoline, Result, ensure, isolated};

use super::{
    envoy_at, hosts, metric_reaches, no_request_failed, reaches, site_replica, stat_reaches,
};
use crate::files::Site;
use crate::support::{
    self, POD_PORT, check_urls, follows, nothing_rejected, on_both_layouts, root, secure_root,
};

const CONNECTED: &str = "control_plane.connected_state";

#[test]
fn kill_9_loses_no_request_and_envoy_learns_what_changed_meanwhile() {
    on_both_layouts(async |lab| {
        let before = web("10.244.1.1") + &root("old", "old.test", "a");
        let site = Site::start(&lab, &before, &[]).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        reaches(&traffic, "10.244.1.1").await?;

        site.isoline.kill().await?;
        stat_reaches(&site.envoy, CONNECTED, 0).await?;
        let after = root("web", "web.test", "c") + &root("new", "new.test", "b");
        lab.write("site/routes.yaml", after)?;
        traffic.advance(100).await?;
        check_urls(&lab, &[("http://old.test/", "a"), ("http://new.test/", "404")]).await?;

        let _next = site_replica(&lab, 0).start().await?;
        follows(&lab, &[("http://old.test/", "404"), ("http://new.test/", "b")]).await?;
        reaches(&traffic, "10.244.0.3").await?;
        stat_reaches(&site.envoy, "cluster_manager.cluster_removed", 2).await?;
        no_request_failed(traffic).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn both_ends_notice_a_silent_connection_and_envoy_catches_up() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        lab.write("site/routes.yaml", web("10.244.1.1"))?;
        let isoline = site_replica(&lab, 0).start().await?;
        let relay = lab.relay(isoline.xds_address()).await?;
        let envoy = envoy_at(&lab, relay.address()).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        reaches(&traffic, "10.244.1.1").await?;

        relay.drop_silently();
        relay.restore();
        lab.write("site/routes.yaml", web("10.244.1.2"))?;
        reaches(&traffic, "10.244.1.2").await?;
        no_request_failed(traffic).await?;
        let port = relay.address().port();
        let missed_pings = format!("cluster.projectcontour_contour_{port}.http2.keepalive_timeout");
        assert_eq!(envoy.stat(&missed_pings).await?, 1);
        isoline.logged("answers no ping").await?;
        metric_reaches(&isoline, "isoline_xds_connections", 1).await
    });
}

#[test]
fn an_envoy_that_moves_to_another_replica_downloads_no_resource() {
    on_both_layouts(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let secret = tls_secret("safe", &Certificate::self_signed(&["safe.test"])?);
        let secure = secret + &secure_root("safe", "safe.test", "safe", "b");
        lab.write("site/others.yaml", support::services("default") + &hosts(200) + &secure)?;
        lab.write("site/routes.yaml", web("10.244.1.1"))?;
        let first = site_replica(&lab, 0).start().await?;
        let second = site_replica(&lab, 1).start().await?;
        let relay = lab.relay(first.xds_address()).await?;
        let envoy = envoy_at(&lab, relay.address()).await?;
        let traffic = lab.traffic(lab.get("https://safe.test/"));
        reaches(&traffic, "10.244.0.2").await?;
        let whole = relay.bytes_to_client();

        relay.aim(second.xds_address());
        first.terminate().await?;
        second.until("answers for every type", async || answered_all(&second).await).await?;
        // A change arrives behind whatever the move has caused.
        lab.write("site/routes.yaml", web("10.244.1.2"))?;
        follows(&lab, &[("http://web.test/", "10.244.1.2")]).await?;
        assert_eq!(second.metric("isoline_xds_sent_resources_total").await?, 1.0);
        let again = relay.bytes_to_client() - whole;
        assert!(again < 4000 && whole > 20_000, "{whole} bytes at first, and then {again}");
        no_request_failed(traffic).await?;
        nothing_rejected(&envoy).await
    });
}

async fn answered_all(isoline: &Isoline) -> Result<()> {
    let metrics = isoline.metrics().await?;
    metrics.sum("isoline_xds_responses_total").context("no responses are counted")?;
    let mut series = metrics.0.lines().filter(|line| line.starts_with("isoline_xds_responses_"));
    // Only one of the layouts has scopes.
    let unanswered = series.find(|line| line.ends_with(" 0") && !line.contains("srds"));
    ensure!(unanswered.is_none(), "{unanswered:?}");
    Ok(())
}

/// `web.test`, on a Service of its own with one pod.
fn web(pod: &str) -> String {
    service("web", POD_PORT, &[pod]) + &root("web", "web.test", "web")
}
