use isoline_lab::manifest::{proxy, service, with_metadata};
use isoline_lab::{Cluster, Result, isolated, json};

use super::{judged, prepare, serve};
use crate::support::{POD_PORT, root};

#[test]
fn status_follows_each_verdict_and_erases_nothing() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        let _isoline = serve(&lab, &cluster, &[]).await?;
        valid_with_everything_kept(&cluster).await?;
        invalid_until_its_service_exists(&cluster).await?;
        orphaned_unless_included(&cluster).await?;
        invalid_while_another_claims_its_host(&cluster).await
    });
}

async fn valid_with_everything_kept(cluster: &Cluster) -> Result<()> {
    let web = |service| {
        let labelled = with_metadata(&root("web", "web.test", service), "labels: {team: shop}");
        with_metadata(&labelled, "annotations: {example.com/note: kept}")
    };
    cluster.apply(&web("a")).await?;
    let valid = judged(cluster, "web", "valid").await?;
    assert_eq!([&valid["status"], &valid["reason"]], ["True", "Valid"]);

    let foreign = json!({
        "type": "example.com/Audited", "status": "True", "reason": "Audited", "message": "",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    let conditions = json!({"status": {"conditions": [valid, foreign]}});
    cluster.patch_status("HTTPProxy", "web", &conditions).await?;
    cluster.apply(&web("b")).await?;
    assert_eq!(judged(cluster, "web", "valid").await?["observedGeneration"], 2);

    let stored = cluster.get("HTTPProxy", "web").await?;
    assert_eq!(stored["status"]["description"], "Valid HTTPProxy");
    assert!(stored["status"]["conditions"].as_array().is_some_and(|all| all.contains(&foreign)));
    assert_eq!(stored["metadata"]["labels"], json!({"team": "shop"}));
    assert_eq!(stored["metadata"]["annotations"], json!({"example.com/note": "kept"}));
    assert_eq!(stored["spec"]["routes"][0]["services"][0]["name"], "b");
    Ok(())
}

async fn invalid_until_its_service_exists(cluster: &Cluster) -> Result<()> {
    cluster.apply(&root("eager", "eager.test", "late")).await?;
    let valid = judged(cluster, "eager", "invalid").await?;
    assert_eq!([&valid["status"], &valid["reason"]], ["False", "ErrorPresent"]);
    let error = &valid["errors"][0];
    assert_eq!([&error["type"], &error["reason"]], ["ServiceError", "ServiceUnresolvedReference"]);
    assert!(error["message"].to_string().contains("late"), "{error}");

    cluster.apply(&service("late", POD_PORT, &[])).await?;
    assert!(judged(cluster, "eager", "valid").await?["errors"][0].is_null());
    Ok(())
}

async fn orphaned_unless_included(cluster: &Cluster) -> Result<()> {
    cluster.apply(&proxy("child", "routes: [{services: [{name: a, port: 80}]}]")).await?;
    assert_eq!(judged(cluster, "child", "orphaned").await?["errors"][0]["reason"], "Orphaned");
    let parent = "{virtualhost: {fqdn: parent.test}, includes: [{name: child}]}";
    cluster.apply(&proxy("parent", parent)).await?;
    judged(cluster, "child", "valid").await?;
    cluster.delete("HTTPProxy", "parent").await?;
    judged(cluster, "child", "orphaned").await.map(drop)
}

async fn invalid_while_another_claims_its_host(cluster: &Cluster) -> Result<()> {
    cluster.apply(&root("rival", "web.test", "a")).await?;
    for id in ["web", "rival"] {
        assert_eq!(judged(cluster, id, "invalid").await?["errors"][0]["reason"], "DuplicateVhost");
    }
    cluster.delete("HTTPProxy", "rival").await?;
    judged(cluster, "web", "valid").await.map(drop)
}
