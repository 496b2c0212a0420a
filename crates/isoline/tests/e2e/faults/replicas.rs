//! A leader and a follower, each with an Envoy, under constant traffic.

use isoline_lab::manifest::{endpoints, service};
use isoline_lab::{Backend, Cluster, Envoy, Result, Traffic, ensure, isolated};

use super::{
    both_follow, envoy_at, hosts, is_status_write, lease_holder, metric_reaches, no_request_failed,
    reaches, replica,
};
use crate::cluster::{judged, prepare};
use crate::support::{POD_PORT, nothing_rejected, root};

const BACKLOG: usize = 100;

#[test]
fn no_request_fails_through_a_status_backlog_a_rollout_and_the_loss_of_the_leader() {
    isolated(async |lab| {
        let (cluster, pods) = prepare(&lab).await?;
        cluster.apply(&service("web", POD_PORT, &["10.244.1.1", "10.244.1.2"])).await?;
        cluster.apply(&root("web", "web.test", "web")).await?;
        let taps = [lab.tap(&cluster).await?, lab.tap(&cluster).await?];
        let leader = replica(&lab, &taps[0], 0).start().await?;
        judged(&cluster, "web", "valid").await?;
        let follower = replica(&lab, &taps[1], 1).start().await?;
        let relay = lab.relay(leader.xds_address()).await?;
        let moving = envoy_at(&lab, relay.address()).await?;
        let envoys = [&moving, &envoy_at(&lab, follower.xds_address()).await?];
        let traffic = lab.traffic(lab.get("http://web.test/"));

        taps[0].hold(is_status_write);
        cluster.apply(&hosts(BACKLOG)).await?;
        both_follow(&lab, &[(&format!("http://host-{}.test/", BACKLOG - 1), "a")]).await?;
        roll(&cluster, &pods, &envoys, &traffic).await?;
        metric_reaches(&leader, "isoline_status_pending", BACKLOG.try_into()?).await?;
        assert_eq!(taps[1].count(is_status_write), 0);

        let first_holder = lease_holder(&cluster).await?;
        relay.aim(follower.xds_address());
        leader.kill().await?;
        cluster.apply(&root("web", "web.test", "b")).await?;
        both_follow(&lab, &[("http://web.test/", "b")]).await?;
        metric_reaches(&follower, "isoline_leader", 1).await?;
        assert_ne!(lease_holder(&cluster).await?, first_holder);
        judged(&cluster, "web", "valid").await?;
        for n in 0..BACKLOG {
            judged(&cluster, &format!("host-{n}"), "valid").await?;
        }

        assert!(follower.terminate().await?.status.success());
        assert_eq!(lease_holder(&cluster).await?, "");
        no_request_failed(traffic).await?;
        nothing_rejected(envoys[0]).await?;
        nothing_rejected(envoys[1]).await
    });
}

/// Replaces both pods of `web` twice, one at a time. A pod that has left fails every request.
async fn roll(
    cluster: &Cluster,
    pods: &Backend,
    envoys: &[&Envoy],
    traffic: &Traffic,
) -> Result<()> {
    for oldest in 1..=4 {
        let [old, kept, new] = [0, 1, 2].map(|n| format!("10.244.1.{}", oldest + n));
        cluster.apply(&endpoints("web", POD_PORT, &[&old, &kept, &new])).await?;
        reaches(traffic, &new).await?;
        cluster.apply(&endpoints("web", POD_PORT, &[&kept, &new])).await?;
        for envoy in envoys {
            let replaced = async || {
                let page = envoy.admin("/clusters").expect(200).await?;
                let has = |pod| page.text().contains(&format!("::{pod}:"));
                ensure!(has(&new) && !has(&old), "it has not replaced {old} with {new}");
                Ok(())
            };
            envoy.until("drops a pod", replaced).await?;
        }
        traffic.advance(100).await?;
        pods.retire(&old);
    }
    Ok(())
}
