use std::time::Duration;

use isoline_lab::{User, ensure, eventually, eventually_within, isolated};
use tokio::net::TcpStream;

use super::service::Service;
use super::{each, envoy, replica};
use crate::cluster::prepare;
use crate::support::{ISOLINE, follows, root};

/// Enough to start and to use the Lease, but not to watch.
const LISTING: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leases, namespace: projectcontour}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: contour}
subjects: [{kind: User, name: guest}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: listing}
rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: listing}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: listing}
subjects: [{kind: User, name: guest}]
";

#[test]
fn a_stale_replica_closes_its_port_and_hands_its_envoy_over_while_a_peer_is_fresh() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(LISTING).await?;
        let stale = lab.isoline(ISOLINE).args(["--insecure", "--kubeconfig"]);
        let stale = stale.arg(cluster.kubeconfig(User::Guest)).start().await?;
        let replicas = [stale, replica(&lab, &cluster, 1, &[]).await?];
        let stale = &replicas[0];
        let service = Service::new();
        service.add(stale, Some("a"));
        service.add(&replicas[1], Some("b"));
        let port = service.listen(Some("a")).await?;
        let _envoy = envoy(&lab, &port, &["--xds-protocol=sotw"]).await?;
        eventually("an Envoy with separate streams weighs more than 1", async || {
            ensure!(stale.metric("isoline_xds_envoys").await? == 1.0);
            ensure!(stale.metric("isoline_balance_load").await? >= 2.0);
            Ok(())
        })
        .await?;

        // This comes 75 s after its lists.
        eventually_within(Duration::from_secs(240), "it fails both probes", async || {
            stale.get("/readyz").expect(503).await?;
            ensure!(TcpStream::connect(stale.xds_address()).await.is_err(), "its port is open");
            Ok(())
        })
        .await?;
        service.remove(stale);
        eventually("the Envoy moves", async || {
            let counts = each(&replicas, "isoline_xds_envoys").await?;
            ensure!(counts == [0, 1], "they have {counts:?}");
            Ok(())
        })
        .await?;
        assert!(stale.metric("isoline_xds_shed_total{reason=\"stale\"}").await? >= 1.0);
        cluster.apply(&root("web", "web.test", "a")).await?;
        follows(&lab, &[("http://web.test/", "a")]).await?;

        replicas[1].terminate().await?;
        stale.ready().await?;
        envoy(&lab, &stale.xds_address().port().to_string(), &[]).await?;
        Ok(())
    });
}
