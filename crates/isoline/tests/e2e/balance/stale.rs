use std::time::Duration;

use isoline_lab::{User, ensure, eventually_within, isolated};

use super::service::Service;
use super::{each, envoy, replica};
use crate::cluster::prepare;
use crate::support::{ISOLINE, follows, root};

/// Contour's permissions, in two bindings that can be taken away separately.
const BINDINGS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reading}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: contour}
subjects: [{kind: User, name: guest}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leases, namespace: projectcontour}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: contour}
subjects: [{kind: User, name: guest}]
";

#[test]
fn a_replica_whose_watches_stop_hands_its_envoy_to_a_fresh_one() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(BINDINGS).await?;
        let doomed = lab.isoline(ISOLINE).args(["--insecure", "--kubeconfig"]);
        let doomed = doomed.arg(cluster.kubeconfig(User::Guest)).start().await?;
        cluster.delete("ClusterRoleBinding", "reading").await?;
        let replicas = [doomed, replica(&lab, &cluster, 1, &[]).await?];
        let service = Service::new();
        service.add(&replicas[0], None);
        let _envoy = envoy(&lab, &service.listen(None).await?, &[]).await?;
        service.add(&replicas[1], None);

        // The open watches last for up to 20 s, and the handover comes 75 s after that.
        eventually_within(Duration::from_secs(240), "the Envoy moves", async || {
            let counts = each(&replicas, "isoline_xds_envoys").await?;
            ensure!(counts == [0, 1], "they have {counts:?}");
            Ok(())
        })
        .await?;
        assert!(replicas[0].metric("isoline_xds_shed_total{reason=\"stale\"}").await? >= 1.0);
        cluster.apply(&root("web", "web.test", "a")).await?;
        follows(&lab, &[("http://web.test/", "a")]).await
    });
}
