use std::net::TcpStream;

use isoline_lab::{Cluster, Isoline, Lab, Result, User, ensure, eventually, isolated, json};

use super::prepare;
use crate::support::{ISOLINE, failed_saying};

#[test]
fn an_unreachable_cluster_and_a_missing_permission_are_one_line_each_and_waited_out() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        unreachable(&lab, &cluster).await?;
        forbidden(&lab, &cluster).await
    });
}

#[test]
fn a_missing_kubeconfig_is_one_line_with_its_path() {
    isolated(async |lab| {
        let serve = lab.isoline(ISOLINE).args(["--insecure", "--kubeconfig"]);
        let isoline = serve.arg(lab.dir().join("no-such-config")).spawn()?;
        failed_saying(&isoline.wait().await?, &["no-such-config", "--kubeconfig"])
    });
}

async fn unreachable(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let relay = lab.relay(cluster.address()).await?;
    relay.cut().await;
    let kubeconfig = cluster.kubeconfig_via(User::Contour, relay.address())?;
    let serve = lab.isoline(ISOLINE).args(["--insecure", "--kubeconfig"]);
    let isoline = serve.arg(kubeconfig).spawn()?;
    let line = isoline.logged("cannot reach").await?;
    assert!(line.contains(&relay.address().to_string()) && line.contains("check"), "{line}");
    alive_but_serving_nothing(&isoline).await?;

    relay.restore();
    isoline.ready().await?;
    assert_eq!(isoline.terminate().await?.log.matches("cannot reach").count(), 1);
    Ok(())
}

async fn forbidden(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let rules = cluster.get("ClusterRole", "contour").await?["rules"].take();
    let all = rules.as_array().into_iter().flatten();
    let fewer: Vec<_> = all.filter(|rule| rule["resources"][0] != "endpointslices").collect();
    cluster.patch("ClusterRole", "contour", &json!({"rules": fewer})).await?;
    let (mut api, slice) = (cluster.api(User::Contour), Cluster::path("EndpointSlice", "a")?);
    eventually("the permission is gone", async || {
        ensure!(api.request("GET", &slice, "").await?.status == 403);
        Ok(())
    })
    .await?;

    let isoline = lab.isoline(ISOLINE).arg("--insecure").cluster(cluster).spawn()?;
    let line = isoline.logged("not permitted").await?;
    assert!(line.contains("list endpointslices") && line.contains("grant"), "{line}");
    alive_but_serving_nothing(&isoline).await?;

    cluster.patch("ClusterRole", "contour", &json!({"rules": rules})).await?;
    isoline.ready().await?;
    assert_eq!(isoline.log().matches("not permitted").count(), 1);
    Ok(())
}

async fn alive_but_serving_nothing(isoline: &Isoline) -> Result<()> {
    isoline.until("is alive", async || isoline.get("/healthz").expect(200).await).await?;
    isoline.get("/readyz").expect(503).await?;
    assert!(TcpStream::connect(isoline.xds_address()).is_err());
    Ok(())
}

#[test]
fn in_a_pod_the_service_account_is_used() {
    isolated(async |lab| {
        let (cluster, _pods) = super::prepare(&lab).await?;
        cluster.apply(&crate::support::root("web", "web.test", "a")).await?;
        let serve = || lab.isoline(ISOLINE).args(["--insecure", "--incluster"]);
        failed_saying(&serve().spawn()?.wait().await?, &["--incluster"])?;

        // Only this test's mount namespace sees it.
        let mut mount = std::process::Command::new("mount");
        let mounted = lab.spawn("mount", mount.args(["-t", "tmpfs", "tmpfs", "/var/run"]))?;
        let mounted = mounted.wait().await?;
        assert!(mounted.status.success(), "{}", mounted.log);
        let account = std::path::Path::new("/var/run/secrets/kubernetes.io/serviceaccount");
        std::fs::create_dir_all(account)?;
        std::fs::copy(
            cluster.kubeconfig(User::Contour).with_file_name("ca.crt"),
            account.join("ca.crt"),
        )?;
        std::fs::write(account.join("token"), User::Contour.name())?;
        std::fs::write(account.join("namespace"), "projectcontour")?;

        let address = cluster.address();
        let in_pod = (serve().env("KUBERNETES_SERVICE_HOST", address.ip().to_string()))
            .env("KUBERNETES_SERVICE_PORT", address.port().to_string());
        let _isoline = in_pod.start().await?;
        super::judged(&cluster, "web", "valid").await.map(drop)
    });
}
