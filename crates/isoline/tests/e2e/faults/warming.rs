//! Clusters come, change and go under traffic.

use std::time::Duration;

use isoline_lab::manifest::{proxy, service};
use isoline_lab::{Envoy, Lab, Result, ensure, isolated};
use tokio::time::interval;

use super::{metric_reaches, no_request_failed, reaches, site_replica, stat_reaches};
use crate::files::Site;
use crate::support::{
    self, ISOLINE, POD_PORT, check_urls, follows, nothing_rejected, on_both_layouts, root,
};

#[test]
fn a_route_that_flips_between_services_every_200_ms_loses_no_request() {
    on_both_layouts(async |lab| {
        let site = Site::start(&lab, &root("web", "web.test", "a"), &[]).await?;
        let clusters = site.envoy.stat("cluster_manager.active_clusters").await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        let mut ticks = interval(Duration::from_millis(200));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        for (flips, service) in ["b", "a"].iter().cycle().enumerate() {
            ticks.tick().await;
            lab.write("site/routes.yaml", root("web", "web.test", service))?;
            // A busy machine merges flips, so count those that Envoy has completed.
            if site.envoy.stat("cluster_manager.cluster_removed").await? >= 30 {
                break;
            }
            ensure!(flips < 450, "Envoy does not follow");
        }
        lab.write("site/routes.yaml", root("web", "web.test", "c"))?;
        reaches(&traffic, "10.244.0.3").await?;
        stat_reaches(&site.envoy, "cluster_manager.active_clusters", clusters).await?;
        assert_eq!(traffic.report().served_by.len(), 3);
        no_request_failed(traffic).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn a_backend_scaled_to_zero_answers_503_and_does_not_stall_a_new_envoy() {
    isolated(async |lab| {
        let routes = root("web", "web.test", "a") + &root("idle", "idle.test", "idle");
        let scaled = |pods| routes.clone() + &service("idle", POD_PORT, pods);
        let site = Site::start(&lab, &scaled(&["10.244.1.1"]), &[]).await?;
        check_urls(&lab, &[("http://idle.test/", "10.244.1.1")]).await?;
        lab.write("site/routes.yaml", scaled(&[]))?;
        let cases = [("http://idle.test/", "503"), ("http://web.test/", "a")];
        follows(&lab, &cases).await?;
        site.envoy.kill().await?;
        for protocol in ["--xds-protocol=delta", "--xds-protocol=sotw"] {
            let envoy = lab.envoy(&lab.bootstrap(ISOLINE, &[protocol]).await?).await?;
            check_urls(&lab, &cases).await?;
            nothing_timed_out(&envoy).await?;
        }
        Ok(())
    });
}

#[test]
fn every_added_or_changed_cluster_finishes_warming() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        lab.write("site/services.yaml", support::services("default"))?;
        for protocol in ["--xds-protocol=delta", "--xds-protocol=sotw"] {
            lab.write("site/routes.yaml", tunable(60, 100))?;
            let isoline = site_replica(&lab, 0).start().await?;
            let envoy = lab.envoy(&lab.bootstrap(ISOLINE, &[protocol]).await?).await?;
            churn_then_tune(&lab, &envoy).await?;
            metric_reaches(&isoline, "isoline_xds_stuck_clusters", 0).await?;
            nothing_timed_out(&envoy).await?;
            nothing_rejected(&envoy).await?;
        }
        Ok(())
    });
}

#[test]
fn on_separate_streams_a_route_waits_for_a_new_cluster_on_the_same_endpoints() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        lab.write("site/routes.yaml", tunable(60, 100))?;
        let _isoline = site_replica(&lab, 0).start().await?;
        let envoy = lab.envoy(&lab.bootstrap(ISOLINE, &["--xds-protocol=sotw"]).await?).await?;
        let clients: Vec<_> = (0..4).map(|_| lab.traffic(lab.get("http://web.test/"))).collect();
        for flip in 1..=60 {
            lab.write("site/routes.yaml", tunable(60 + flip, 100))?;
            stat_reaches(&envoy, "cluster_manager.cluster_removed", flip.into()).await?;
        }
        for traffic in clients {
            no_request_failed(traffic).await?;
        }
        Ok(())
    });
}

async fn churn_then_tune(lab: &Lab, envoy: &Envoy) -> Result<()> {
    let clusters = envoy.stat("cluster_manager.active_clusters").await?;
    let traffic = lab.traffic(lab.get("http://web.test/"));
    let mut churn = String::new();
    for round in 0..10 {
        let name = format!("empty-{round}");
        churn += &(service(&name, POD_PORT, &[]) + &root(&name, &format!("{name}.test"), &name));
        let passing = root("passing", "passing.test", ["a", "b"][round % 2]);
        lab.write("site/routes.yaml", tunable(60, 100) + &churn + &passing)?;
        traffic.advance(10).await?;
    }
    follows(lab, &[("http://empty-9.test/", "503"), ("http://passing.test/", "b")]).await?;

    // A timeout makes a new cluster on the same endpoints, and a limit changes one in place.
    let added = envoy.stat("cluster_manager.cluster_added").await?;
    lab.write("site/routes.yaml", tunable(61, 100))?;
    stat_reaches(envoy, "cluster_manager.cluster_added", added + 1).await?;
    stat_reaches(envoy, "cluster_manager.active_clusters", clusters).await?;
    lab.write("site/routes.yaml", tunable(61, 77))?;
    let in_force = async || {
        let page = envoy.admin("/clusters").expect(200).await?;
        ensure!(page.text().contains("::max_connections::77"), "no active cluster has it");
        Ok(())
    };
    envoy.until("applies the limit", in_force).await?;
    stat_reaches(envoy, "cluster_manager.warming_clusters", 0).await?;
    no_request_failed(traffic).await
}

/// `web.test` and its Service, with two settings of the cluster between them.
fn tunable(idle_seconds: u32, connections: u32) -> String {
    let spec = format!(
        "virtualhost: {{fqdn: web.test}}
routes:
  - services: [{{name: tuned, port: 80}}]
    timeoutPolicy: {{idleConnection: {idle_seconds}s}}"
    );
    let annotated = format!(
        "metadata: {{annotations: {{projectcontour.io/max-connections: '{connections}'}}, "
    );
    service("tuned", POD_PORT, &["10.244.1.1"]).replacen("metadata: {", &annotated, 1)
        + &proxy("web", &spec)
}

/// On separate streams, Envoy goes on without an answer after 15 s.
async fn nothing_timed_out(envoy: &Envoy) -> Result<()> {
    let timeouts = envoy.stats("init_fetch_timeout").await?;
    ensure!(!timeouts.is_empty() && timeouts.iter().all(|(_, count)| *count == 0), "{timeouts:?}");
    Ok(())
}
