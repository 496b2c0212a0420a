use isoline_lab::{Cluster, Isoline, Lab, Result, ensure, eventually, isolated};

use super::service::Service;
use super::{each, envoy, nothing_moves, replica, total};
use crate::cluster::prepare;
use crate::support::{follows, root};

const ZONES: [&str; 3] = ["a", "b", "c"];

/// One Envoy and one replica name this Node in place of their zone.
const NODE: &str = "
apiVersion: v1
kind: Node
metadata: {name: in-c, labels: {topology.kubernetes.io/zone: c}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodes}
rules: [{apiGroups: [''], resources: [nodes], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodes}
subjects: [{kind: User, name: contour}]
";

#[test]
fn envoys_return_to_their_own_zone_when_its_replica_does() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(NODE).await?;
        cluster.apply(&root("web", "web.test", "a")).await?;
        let service = Service::new();
        let (mut replicas, mut envoys) = (Vec::new(), Vec::new());
        for (index, zone) in (0..).zip(ZONES) {
            replicas.push(start(&lab, &cluster, &service, index).await?);
            let port = service.listen(Some(zone)).await?;
            envoys.push(envoy(&lab, &port, &["--zone", zone]).await?);
            envoys.push(envoy(&lab, &port, &place(zone)).await?);
        }
        at_home(&replicas).await?;
        follows(&lab, &[("http://web.test/", "a")]).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));

        for dying in replicas.split_off(1) {
            service.remove(&dying);
            dying.kill().await?;
        }
        eventually("the survivor has them all", async || {
            ensure!(total(&replicas, "isoline_xds_envoys").await? == 6);
            Ok(())
        })
        .await?;
        for index in 1..3 {
            replicas.push(start(&lab, &cluster, &service, index).await?);
        }
        at_home(&replicas).await?;
        assert!(total(&replicas, "isoline_xds_shed_total{reason=\"zone\"}").await? >= 4);
        // One that has yet to read of the last arrivals may still shed by load.
        eventually("they all know it", async || {
            ensure!(each(&replicas, "isoline_balance_share").await? == [2; 3]);
            ensure!(each(&replicas, "isoline_balance_state{state=\"steady\"}").await? == [1; 3]);
            ensure!(each(&replicas, "isoline_xds_envoys").await? == [2; 3]);
            Ok(())
        })
        .await?;
        nothing_moves(&cluster, &service, 3).await?;
        traffic.stop().await.flawless()?;
        assert!(!replicas[0].log().contains("nodes"), "the watch of Nodes failed");
        Ok(())
    });
}

#[test]
fn rebalancing_stays_off_when_told_to_or_without_the_permission() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        let elsewhere = ["--leader-election-resource-namespace", "default"];
        let replicas = [
            replica(&lab, &cluster, 0, &["--xds-rebalance=false"]).await?,
            replica(&lab, &cluster, 1, &elsewhere).await?,
        ];
        eventually("both are off", async || {
            ensure!(each(&replicas, "isoline_balance_state{state=\"off\"}").await? == [1, 1]);
            Ok(())
        })
        .await?;
        for (replica, notices) in replicas.iter().zip([0, 1]) {
            let log = replica.terminate().await?.log;
            assert_eq!(log.matches("does not rebalance").count(), notices, "{log}");
        }
        assert!(cluster.get("Lease", "projectcontour/isoline-balance").await.is_err());
        Ok(())
    });
}

fn place(zone: &str) -> [&str; 2] {
    if zone == "c" { ["--node-name", "in-c"] } else { ["--zone", zone] }
}

async fn start(lab: &Lab, cluster: &Cluster, service: &Service, index: u16) -> Result<Isoline> {
    let zone = ZONES[usize::from(index)];
    let replica = replica(lab, cluster, index, &place(zone)).await?;
    service.add(&replica, Some(zone));
    Ok(replica)
}

async fn at_home(replicas: &[Isoline]) -> Result<()> {
    eventually("each replica has the Envoys of its zone", async || {
        for (replica, zone) in replicas.iter().zip(ZONES) {
            let own = replica.metric(&format!("isoline_xds_envoys{{zone=\"{zone}\"}}")).await?;
            ensure!(own == 2.0, "the one in {zone} has {own}");
        }
        Ok(())
    })
    .await
}
