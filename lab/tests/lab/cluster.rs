use isoline_lab::{Cluster, User, isolated, manifest};

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

#[test]
fn a_cluster_enforces_contours_roles_and_keeps_its_objects_through_restarts() {
    isolated(async |lab| {
        let etcd = lab.dir().join("kept");
        let cluster = lab.cluster_with(&etcd, &[]).await?;
        cluster.apply(CRD).await?;
        cluster.apply(&manifest::object("example.com/v1", "Widget", "one", "size: 1")).await?;
        cluster.apply(&manifest::service("web", 9000, &["10.244.0.1"])).await?;

        let service = Cluster::path("Service", "web")?;
        let mut contour = cluster.api(User::Contour);
        assert_eq!(contour.request("GET", &service, "").await?.status, 200);
        assert_eq!(contour.request("DELETE", &service, "").await?.status, 403);
        assert_eq!(contour.request("GET", "/api/v1/pods", "").await?.status, 403);
        assert_eq!(cluster.api(User::Guest).request("GET", &service, "").await?.status, 403);

        cluster.stop_api_server().await?;
        assert!(contour.request("GET", &service, "").await.is_err());
        cluster.start_api_server().await?;
        cluster.delete("Service", "web").await?;
        cluster.shut_down().await?;

        let cluster = lab.cluster_with(&etcd, &[]).await?;
        assert_eq!(contour.request("GET", &service, "").await?.status, 404);
        let slice = cluster.get("EndpointSlice", "web").await?;
        assert_eq!(slice["endpoints"][0]["addresses"][0], "10.244.0.1");
        Ok(())
    });
}
