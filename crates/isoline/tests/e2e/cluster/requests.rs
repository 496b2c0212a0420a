//! What Isoline asks of the API server, counted.

use isoline_lab::manifest::{ingress, tls_secret};
use isoline_lab::{
    Certificate, Cluster, Isoline, Lab, Result, Tap, User, ensure, eventually, isolated,
};

use super::prepare;
use crate::support::{self, ISOLINE, POD_PORT, backend, presents, root, secure_root};

/// More than one page.
const SECRETS: usize = 510;

#[test]
fn a_server_that_streams_lists_is_asked_for_no_page_and_any_other_is() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&root("web", "web.test", "a")).await?;
        // That depends on the version of etcd.
        let probe = "/api/v1/services?watch=true&sendInitialEvents=true&allowWatchBookmarks=true\
                     &resourceVersionMatch=NotOlderThan&timeoutSeconds=5";
        let answer = cluster.api(User::Admin).request("GET", probe, "").await?;
        let streams = answer.text().contains("k8s.io/initial-events-end");

        let tap = lab.tap(&cluster).await?;
        let isoline = serve(&lab, &tap).await?;
        let _envoy = support::envoy(&lab).await?;
        support::check_urls(&lab, &[("http://web.test/", "a")]).await?;
        let pages = tap.count(|request| request.contains("/v1/services?limit=500"));
        assert_eq!(pages, usize::from(!streams));
        assert!(!isoline.log().contains("retrying"), "{}", isoline.log());
        Ok(())
    });
}

#[test]
fn new_references_a_rotation_a_cold_start_and_a_relist_read_no_secrets_one_by_one() {
    isolated(async |lab| {
        let flags = ["--feature-gates=WatchList=false"];
        let cluster = lab.cluster_with(&lab.dir().join("etcd"), &flags).await?;
        cluster.install_crds().await?;
        cluster.apply(&support::services("default")).await?;
        let _pods = lab.backend(POD_PORT).await?;
        let certificate = store_secrets(&cluster).await?;
        let tap = lab.tap(&cluster).await?;
        let isoline = serve(&lab, &tap).await?;
        let _envoy = support::envoy(&lab).await?;
        let whole_lists = |request: &str| request.contains("/secrets?resourceVersionMatch=");
        assert_eq!(tap.count(whole_lists), 1);

        cluster.apply(&ingress_of_every_secret()).await?;
        all_present(&lab, &certificate).await?;
        assert_eq!(tap.count(whole_lists), 2);

        let rotated = store_secrets(&cluster).await?;
        all_present(&lab, &rotated).await?;

        isoline.terminate().await?;
        let isoline = serve(&lab, &tap).await?;
        relist(&cluster, &isoline, &tap).await?;
        all_present(&lab, &rotated).await?;
        assert_eq!(tap.count(is_single_read), 0);
        Ok(())
    });
}

#[test]
fn no_request_fails_while_a_newly_used_secret_is_read() {
    isolated(async |lab| {
        const URL: &str = "https://web.test/";
        let (cluster, _pods) = prepare(&lab).await?;
        let old = Certificate::self_signed(&["web.test"])?;
        let new = Certificate::self_signed(&["web.test"])?;
        cluster.apply(&(tls_secret("old", &old) + &tls_secret("new", &new))).await?;
        cluster.apply(&secure_root("web", "web.test", "old", "a")).await?;
        let tap = lab.tap(&cluster).await?;
        let _isoline = serve(&lab, &tap).await?;
        let _envoy = support::envoy(&lab).await?;
        let traffic = lab.traffic(lab.get(URL));

        tap.hold(is_single_read);
        cluster.apply(&secure_root("web", "web.test", "new", "a")).await?;
        eventually("the Secret is asked for", async || {
            ensure!(tap.count(is_single_read) == 1);
            Ok(())
        })
        .await?;
        traffic.advance(20).await?;
        presents(&lab, URL, &old).await?;
        tap.release();
        presents(&lab, URL, &new).await?;
        traffic.advance(20).await?;
        traffic.stop().await.flawless().map(drop)
    });
}

fn is_single_read(request: &str) -> bool {
    request.contains("/secrets/")
}

async fn serve(lab: &Lab, tap: &Tap) -> Result<Isoline> {
    lab.isoline(ISOLINE).args(["--insecure", "--kubeconfig"]).arg(tap.kubeconfig()).start().await
}

async fn store_secrets(cluster: &Cluster) -> Result<Certificate> {
    let certificate = Certificate::self_signed(&["*.many.test"])?;
    let secrets = (0..SECRETS).map(|index| tls_secret(&format!("s{index}"), &certificate));
    cluster.apply(&secrets.collect::<String>()).await?;
    Ok(certificate)
}

fn ingress_of_every_secret() -> String {
    let path = format!("{{path: /, pathType: Prefix, backend: {}}}", backend("a"));
    let (mut tls, mut rules) = (String::new(), String::new());
    for index in 0..SECRETS {
        tls += &format!("- {{hosts: [h{index}.many.test], secretName: s{index}}}\n");
        rules += &format!("- {{host: h{index}.many.test, http: {{paths: [{path}]}}}}\n");
    }
    ingress("many", &format!("tls:\n{tls}rules:\n{rules}"))
}

async fn all_present(lab: &Lab, certificate: &Certificate) -> Result<()> {
    for index in [0, SECRETS / 2, SECRETS - 1] {
        presents(lab, &format!("https://h{index}.many.test/"), certificate).await?;
    }
    Ok(())
}

/// A restarted server has forgotten the point that the watches had reached.
async fn relist(cluster: &Cluster, isoline: &Isoline, tap: &Tap) -> Result<()> {
    tap.hold(|_| true);
    cluster.stop_api_server().await?;
    cluster.start_api_server().await?;
    cluster.apply(&tls_secret("unused", &Certificate::self_signed(&["unused.test"])?)).await?;
    tap.release();
    eventually("the Secrets are listed again", async || {
        ensure!(isoline.metric("isoline_kube_lists_total{kind=\"Secret\"}").await? >= 2.0);
        Ok(())
    })
    .await
}
