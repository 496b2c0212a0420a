//! Envoy refuses something that Isoline had no way to foresee.

use isoline_lab::manifest::{endpoints, proxy, tls_secret};
use isoline_lab::{Certificate, Cluster, Envoy, Isoline, Lab, Result, Traffic, isolated};

use super::{metric_reaches, no_request_failed, reaches};
use crate::cluster::{judged, prepare, serve};
use crate::support::{self, POD_PORT, check_urls, follows, presents, root, secure_root};

const INVALID: &str = "isoline_objects_faulty{status=\"invalid\"}";
const TOO_LARGE: &str = "/orders/[a-z0-9-]{40}/items";

#[test]
fn a_rejection_is_traced_to_its_object_never_repeated_and_cleared_by_a_fix() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&tls_secret("safe", &Certificate::self_signed(&["safe.test"])?)).await?;
        cluster.apply(&secure_root("safe", "safe.test", "safe", "a")).await?;
        cluster.apply(&(root("web", "web.test", "a") + &culprit("/orders/.*"))).await?;
        let isoline = serve(&lab, &cluster, &[]).await?;
        let envoy = support::envoy(&lab).await?;
        let lower_limit = "/runtime_modify?re2.max_program_size.error_level=60";
        envoy.admin(lower_limit).method("POST").expect(200).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));

        cluster.apply(&culprit(TOO_LARGE)).await?;
        only_the_culprit_is_blamed(&cluster, &isoline).await?;
        assert!(isoline.logged("Envoy rejected a resource").await?.contains("program size"));
        check_urls(&lab, &[("http://culprit.test/orders/1", "b")]).await?;
        other_resources_flow_and_nothing_is_repeated(&lab, &cluster, &envoy, &traffic).await?;
        assert_eq!(isoline.metric("isoline_xds_rejections_total").await?, 1.0);

        // A neighbour's edit brings the same fault before Envoy again, and is not its cause.
        cluster.apply(&root("web", "web.test", "c")).await?;
        metric_reaches(&isoline, "isoline_xds_rejections_total", 2).await?;
        cluster.apply(&secure_root("safe", "safe.test", "safe", "c")).await?;
        follows(&lab, &[("https://safe.test/", "c")]).await?;
        judged(&cluster, "safe", "valid").await?;
        only_the_culprit_is_blamed(&cluster, &isoline).await?;

        cluster.apply(&culprit("/fixed/.*")).await?;
        follows(&lab, &[("http://culprit.test/fixed/1", "b"), ("http://web.test/", "c")]).await?;
        judged(&cluster, "culprit", "valid").await?;
        metric_reaches(&isoline, INVALID, 0).await?;
        no_request_failed(traffic).await
    });
}

#[test]
fn a_rejection_by_a_followers_envoy_reaches_the_status_that_the_leader_writes() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&(root("web", "web.test", "a") + &culprit("/orders/.*"))).await?;
        let replica = |number| {
            let flags = ["--insecure", "--xds-rebalance=false"];
            lab.isoline(support::ISOLINE).cluster(&cluster).args(flags).replica(number).start()
        };
        let leader = replica(1).await?;
        metric_reaches(&leader, "isoline_leader", 1).await?;
        let _follower = replica(0).await?;
        let envoy = support::envoy(&lab).await?;
        let lower_limit = "/runtime_modify?re2.max_program_size.error_level=60";
        envoy.admin(lower_limit).method("POST").expect(200).await?;

        cluster.apply(&culprit(TOO_LARGE)).await?;
        only_the_culprit_is_blamed(&cluster, &leader).await?;
        assert_eq!(leader.metric("isoline_xds_connections").await?, 0.0);

        // The leader still hears the rejection when only an innocent host is left in the table.
        cluster.delete("HTTPProxy", "culprit").await?;
        metric_reaches(&leader, INVALID, 0).await?;
        let log = leader.log();
        let blames_web =
            |line: &&str| line.contains("RejectedByEnvoy") && line.contains("default/web");
        assert_eq!(log.lines().find(blames_web), None);
        Ok(())
    });
}

async fn only_the_culprit_is_blamed(cluster: &Cluster, isoline: &Isoline) -> Result<()> {
    let error = judged(cluster, "culprit", "invalid").await?["errors"][0].take();
    assert_eq!(error["reason"], "RejectedByEnvoy");
    assert!(error["message"].to_string().contains("program size"), "{error}");
    judged(cluster, "web", "valid").await?;
    metric_reaches(isoline, INVALID, 1).await?;
    for line in isoline.log().lines().filter(|line| line.contains("RejectedByEnvoy")) {
        assert!(line.contains("default/culprit"), "{line}");
    }
    Ok(())
}

async fn other_resources_flow_and_nothing_is_repeated(
    lab: &Lab,
    cluster: &Cluster,
    envoy: &Envoy,
    traffic: &Traffic,
) -> Result<()> {
    let rejections = envoy.rejections().await?;
    cluster.apply(&endpoints("a", POD_PORT, &["10.244.1.1"])).await?;
    reaches(traffic, "10.244.1.1").await?;
    let renewed = Certificate::self_signed(&["safe.test"])?;
    cluster.apply(&tls_secret("safe", &renewed)).await?;
    presents(lab, "https://safe.test/", &renewed).await?;
    cluster.apply(&secure_root("safe", "safe.test", "safe", "b")).await?;
    follows(lab, &[("https://safe.test/", "b")]).await?;
    traffic.advance(200).await?;
    assert_eq!(envoy.rejections().await?, rejections);
    Ok(())
}

fn culprit(regex: &str) -> String {
    let route = format!("conditions: [{{regex: '{regex}'}}], services: [{{name: b, port: 80}}]");
    proxy("culprit", &format!("virtualhost: {{fqdn: culprit.test}}\nroutes: [{{{route}}}]"))
}
