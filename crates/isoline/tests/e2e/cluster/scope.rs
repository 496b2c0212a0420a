use isoline_lab::manifest::{ingress, namespace, proxy, with_metadata};
use isoline_lab::{Cluster, Lab, Result, isolated, json};

use super::{judged, prepare, serve};
use crate::support::{self, check_urls, follows, root, rules};

#[test]
fn flags_choose_classes_and_namespaces() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&classed_objects()).await?;
        default_class(&lab, &cluster).await?;
        named_classes(&lab, &cluster).await?;

        for name in ["team", "other"] {
            let objects = root(&format!("{name}/web"), &format!("{name}.test"), "b");
            cluster.apply(&(namespace(name) + &support::services(name) + &objects)).await?;
        }
        watched_namespaces(&lab, &cluster).await?;
        root_namespaces(&lab, &cluster).await
    });
}

fn classed_objects() -> String {
    let web = |name: &str| root(name, &format!("{name}.test"), "a");
    let in_spec = |name, class| format!("{}  ingressClassName: {class}\n", web(name));
    let classed_ingress = format!("ingressClassName: blue\n{}", rules("ingress.test", "a"));
    [
        web("none"),
        in_spec("contour", "contour"),
        in_spec("blue", "blue"),
        with_metadata(
            &in_spec("both", "contour"),
            "annotations: {kubernetes.io/ingress.class: red}",
        ),
        ingress("blue", &classed_ingress),
    ]
    .concat()
}

async fn default_class(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let isoline = serve(lab, cluster, &[]).await?;
    let _envoy = support::envoy(lab).await?;
    let cases = [
        ("http://none.test/", "a"),
        ("http://contour.test/", "a"),
        ("http://blue.test/", "404"),
        ("http://both.test/", "404"),
        ("http://ingress.test/", "404"),
    ];
    check_urls(lab, &cases).await?;
    judged(cluster, "none", "valid").await?;

    let handed_over = json!({"spec": {"ingressClassName": "green"}});
    cluster.patch("HTTPProxy", "contour", &handed_over).await?;
    follows(lab, &[("http://contour.test/", "404")]).await?;
    isoline.terminate().await?;
    never_judged(cluster, "blue").await
}

async fn named_classes(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let isoline = serve(lab, cluster, &["--ingress-class-name=blue,red"]).await?;
    let _envoy = support::envoy(lab).await?;
    let cases = [
        ("http://none.test/", "404"),
        ("http://contour.test/", "404"),
        ("http://blue.test/", "a"),
        ("http://both.test/", "a"),
        ("http://ingress.test/", "a"),
    ];
    check_urls(lab, &cases).await?;
    isoline.terminate().await.map(drop)
}

async fn watched_namespaces(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let isoline = serve(lab, cluster, &["--watch-namespaces=default,team"]).await?;
    let _envoy = support::envoy(lab).await?;
    let cases =
        [("http://none.test/", "a"), ("http://team.test/", "b"), ("http://other.test/", "404")];
    check_urls(lab, &cases).await?;
    judged(cluster, "team/web", "valid").await?;
    isoline.terminate().await?;
    never_judged(cluster, "other/web").await
}

async fn root_namespaces(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let parent = "{virtualhost: {fqdn: parent.test}, includes: [{name: child, namespace: team}]}";
    let child = "routes: [{services: [{name: c, port: 80}]}]";
    cluster.apply(&(proxy("parent", parent) + &proxy("team/child", child))).await?;
    let _isoline = serve(lab, cluster, &["--root-namespaces=default"]).await?;
    let _envoy = support::envoy(lab).await?;
    check_urls(lab, &[("http://parent.test/", "c"), ("http://team.test/", "404")]).await?;
    let valid = judged(cluster, "team/web", "invalid").await?;
    assert_eq!(valid["errors"][0]["reason"], "RootProxyNotAllowedInNamespace");
    Ok(())
}

async fn never_judged(cluster: &Cluster, id: &str) -> Result<()> {
    assert_eq!(cluster.get("HTTPProxy", id).await?["status"]["currentStatus"], "NotReconciled");
    Ok(())
}
