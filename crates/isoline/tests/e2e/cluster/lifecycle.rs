use isoline_lab::manifest::{endpoints, ingress, tls_secret};
use isoline_lab::{Backend, Certificate, Cluster, Lab, Result, isolated};

use super::{prepare, serve};
use crate::support::{
    self, POD_PORT, follows, nothing_rejected, presents, root, rules, secure_root,
};

#[test]
fn traffic_follows_proxies_ingresses_pods_and_certificates() {
    isolated(async |lab| {
        let (cluster, pods) = prepare(&lab).await?;
        let early = Certificate::self_signed(&["early.test"])?;
        cluster.apply(&tls_secret("early", &early)).await?;
        let isoline = serve(&lab, &cluster, &[]).await?;
        let envoy = support::envoy(&lab).await?;

        create(&lab, &cluster).await?;
        change(&lab, &cluster).await?;
        replace_pod(&lab, &cluster, &pods).await?;
        rotate_certificate(&lab, &cluster).await?;

        // Nothing has referred to this Secret since before Isoline started.
        cluster.apply(&secure_root("early", "early.test", "early", "a")).await?;
        presents(&lab, "https://early.test/", &early).await?;

        delete(&lab, &cluster).await?;
        nothing_rejected(&envoy).await?;
        assert!(!isoline.log().contains("not permitted"));
        assert_eq!(isoline.terminate().await?.status.code(), Some(0));
        Ok(())
    });
}

/// An HTTPProxy without TLS, one with it, and an Ingress that serves both ways.
fn routes_to(service: &str) -> String {
    let tls = "tls: [{hosts: [ingress.test], secretName: web}]";
    root("plain", "plain.test", service)
        + &secure_root("secure", "secure.test", "web", service)
        + &ingress("web", &format!("{tls}\n{}", rules("ingress.test", service)))
}

async fn all_reach(lab: &Lab, outcome: &str) -> Result<()> {
    let urls = [
        "http://plain.test/",
        "https://secure.test/",
        "http://ingress.test/",
        "https://ingress.test/",
    ];
    follows(lab, &urls.map(|url| (url, outcome))).await
}

fn certificate() -> Result<Certificate> {
    Certificate::self_signed(&["secure.test", "ingress.test"])
}

async fn create(lab: &Lab, cluster: &Cluster) -> Result<()> {
    cluster.apply(&(routes_to("a") + &tls_secret("web", &certificate()?))).await?;
    all_reach(lab, "a").await?;
    follows(lab, &[("http://secure.test/", "301")]).await
}

async fn change(lab: &Lab, cluster: &Cluster) -> Result<()> {
    cluster.apply(&routes_to("b")).await?;
    all_reach(lab, "b").await
}

async fn replace_pod(lab: &Lab, cluster: &Cluster, pods: &Backend) -> Result<()> {
    cluster.apply(&endpoints("b", POD_PORT, &["10.244.1.1"])).await?;
    pods.retire("10.244.0.2");
    all_reach(lab, "10.244.1.1").await
}

async fn rotate_certificate(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let renewed = certificate()?;
    cluster.apply(&tls_secret("web", &renewed)).await?;
    presents(lab, "https://secure.test/", &renewed).await?;
    presents(lab, "https://ingress.test/", &renewed).await
}

async fn delete(lab: &Lab, cluster: &Cluster) -> Result<()> {
    cluster.apply(&root("stays", "stays.test", "c")).await?;
    cluster.delete("HTTPProxy", "plain").await?;
    cluster.delete("HTTPProxy", "secure").await?;
    cluster.delete("Ingress", "web").await?;
    let cases = [
        ("http://plain.test/", "404"),
        ("http://secure.test/", "404"),
        ("https://secure.test/", "refused"),
        ("http://ingress.test/", "404"),
        ("https://ingress.test/", "refused"),
        ("http://stays.test/", "c"),
        ("https://early.test/", "a"),
    ];
    follows(lab, &cases).await
}
