//! What two replicas write, from the installation of the CRD to its removal.

use isoline_lab::manifest::{ingress, object, proxy};
use isoline_lab::{Cluster, Lab, Result, Tap, User, Value, ensure, eventually, isolated, json};

use super::{envoy_at, is_status_write, metric_reaches, no_request_failed, replica};
use crate::cluster::judged;
use crate::support::{self, POD_PORT, follows, nothing_rejected, root, rules};

const ENVOY_SERVICE: &str = "projectcontour/envoy";

#[test]
fn status_is_written_only_when_it_changes_while_crds_and_replicas_come_and_go() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let cluster = lab.cluster().await?;
        cluster.apply(&support::services("default")).await?;
        cluster.apply(&ingress("plain", &rules("plain.test", "a"))).await?;
        let tap = lab.tap(&cluster).await?;
        let first = replica(&lab, &tap, 0).start().await?;
        metric_reaches(&first, "isoline_leader", 1).await?;
        let second = replica(&lab, &tap, 1).start().await?;
        let envoy = envoy_at(&lab, second.xds_address()).await?;

        cluster.install_crds().await?;
        cluster.apply(&root("web", "web.test", "b")).await?;
        follows(&lab, &[("http://web.test/", "b")]).await?;
        judged(&cluster, "web", "valid").await?;
        addresses_follow_envoys_service(&cluster).await?;
        two_errors_take_one_write(&cluster, &tap).await?;

        // Neither a shutdown, nor a new leader that knows no address, has anything to write.
        metric_reaches(&first, "isoline_status_pending", 0).await?;
        let (before, writes) = (objects(&cluster).await?, tap.count(is_write));
        cluster.delete("Service", ENVOY_SERVICE).await?;
        first.terminate().await?;
        metric_reaches(&second, "isoline_leader", 1).await?;
        let _third = replica(&lab, &tap, 0).start().await?;
        idle_until_the_watches_are_renewed(&tap).await?;
        assert_eq!(tap.count(is_write), writes);
        assert_eq!(objects(&cluster).await?, before);

        the_crd_goes_and_returns(&lab, &cluster).await?;
        nothing_rejected(&envoy).await
    });
}

async fn addresses_follow_envoys_service(cluster: &Cluster) -> Result<()> {
    let spec = "{type: LoadBalancer, ports: [{port: 80}]}";
    cluster.apply(&object("v1", "Service", ENVOY_SERVICE, spec)).await?;
    for address in [json!({"hostname": "balancer.test"}), json!({"ip": "10.244.9.9"})] {
        let balancer = json!({"ingress": [address]});
        let status = json!({"status": {"loadBalancer": balancer}});
        cluster.patch_status("Service", ENVOY_SERVICE, &status).await?;
        for (kind, name) in [("HTTPProxy", "web"), ("Ingress", "plain")] {
            eventually(&format!("{name} has the address"), async || {
                let shown = cluster.get(kind, name).await?["status"]["loadBalancer"].take();
                let only = shown["ingress"].as_array().filter(|all| all.len() == 1);
                let same = |key| only.is_some_and(|all| all[0][key] == address[key]);
                ensure!(same("ip") && same("hostname"), "it has {shown}");
                Ok(())
            })
            .await?;
        }
    }
    Ok(())
}

async fn two_errors_take_one_write(cluster: &Cluster, tap: &Tap) -> Result<()> {
    let spec = "
        ingressClassName: another
        virtualhost: {fqdn: twice.test}
        routes:
          - {conditions: [{prefix: /one}], services: [{name: absent, port: 80}]}
          - {conditions: [{prefix: /two}], services: [{name: missing, port: 80}]}";
    cluster.apply(&proxy("twice", spec)).await?;
    let foreign = json!({
        "type": "example.com/Audited", "status": "True", "reason": "Audited", "message": "",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    let status = json!({"status": {"conditions": [foreign]}});
    cluster.patch_status("HTTPProxy", "twice", &status).await?;
    cluster.patch("HTTPProxy", "twice", &json!({"spec": {"ingressClassName": null}})).await?;
    let valid = judged(cluster, "twice", "invalid").await?;
    assert_eq!(valid["errors"].as_array().map(Vec::len), Some(2));
    let conditions = cluster.get("HTTPProxy", "twice").await?["status"]["conditions"].take();
    assert!(conditions.as_array().is_some_and(|all| all.contains(&foreign)), "{conditions}");
    assert_eq!(tap.count(|request| is_status_write(request) && request.contains("/twice/")), 1);
    Ok(())
}

async fn idle_until_the_watches_are_renewed(tap: &Tap) -> Result<()> {
    let watches = || tap.count(|request| request.contains("/httpproxies?watch="));
    let renewals = || tap.count(|request| request.starts_with("PUT") && !is_write(request));
    let before = (watches(), renewals());
    eventually("a watch and the Lease are renewed", async || {
        ensure!(watches() >= before.0 + 2 && renewals() >= before.1 + 10);
        Ok(())
    })
    .await
}

async fn the_crd_goes_and_returns(lab: &Lab, cluster: &Cluster) -> Result<()> {
    const CRD: &str = "httpproxies.projectcontour.io";
    let traffic = lab.traffic(lab.get("http://plain.test/"));
    cluster.delete("CustomResourceDefinition", CRD).await?;
    follows(lab, &[("http://web.test/", "404")]).await?;
    let (mut api, path) =
        (cluster.api(User::Admin), Cluster::path("CustomResourceDefinition", CRD)?);
    eventually("the CRD is gone", async || {
        ensure!(api.request("GET", &path, "").await?.status == 404);
        Ok(())
    })
    .await?;
    cluster.install_crds().await?;
    let web = root("web", "web.test", "c");
    eventually("the CRD takes objects", async || cluster.apply(&web).await).await?;
    follows(lab, &[("http://web.test/", "c")]).await?;
    judged(cluster, "web", "valid").await?;
    no_request_failed(traffic).await
}

/// Any request that changes something other than a Lease.
fn is_write(request: &str) -> bool {
    !request.starts_with("GET ") && !request.contains("/leases")
}

async fn objects(cluster: &Cluster) -> Result<[Value; 3]> {
    Ok([
        cluster.get("HTTPProxy", "web").await?,
        cluster.get("HTTPProxy", "twice").await?,
        cluster.get("Ingress", "plain").await?,
    ])
}
