//! The chart's pods at work, with their own arguments, mounts and ServiceAccounts.

use std::fs;
use std::process::Command;

use isoline_lab::{
    Authority, Certificate, Cluster, Context, GatewayCrds, Lab, Result, User, Value, ensure,
    eventually, isolated, json, manifest,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::site::{Pod, Site, ZONE, reaches};
use super::{helm, monitoring};
use crate::support::{ISOLINE, root, secure_root, services};

const ANOTHERS_CRD: &str = include_str!("../../../../../deploy/crds/gatewayparameters.yaml");
const GATEWAY: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: own, namespace: shop}
spec: {gatewayClassName: isoline, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: own, namespace: shop}
spec: {parentRefs: [{name: own}], rules: [{backendRefs: [{name: b, port: 80}]}]}
";

#[test]
fn a_release_serves_over_mutual_tls_from_its_install_to_its_removal() {
    isolated(async |lab| {
        let cluster = lab.cluster_for_pods().await?;
        helm::prepare(&cluster).await?;
        cluster.apply(ANOTHERS_CRD).await?;
        let on_call = json!({"kind": "User", "name": User::Guest.name()});
        let site = Site::start(&lab, cluster).await?;
        let mut values = json!({
            "rbac": {"onCall": {"subjects": [on_call], "readObjects": true}},
            "envoy": {"drain": {"delaySeconds": 1}},
            "monitoring": {"serviceMonitor": {"enabled": true}},
        });
        let said = helm::install(&lab, &site.cluster, &values).await?;
        assert!(said.contains("rollout status deployment/isoline-envoy"), "{said}");
        let replicas = site.ready("control-plane", 2).await?;
        let envoys = site.ready("envoy", 2).await?;

        serves_through_the_load_balancer(&site).await?;
        site.metric_is(&replicas, &format!(r#"isoline_xds_envoys{{zone="{ZONE}"}}"#), 2).await?;
        site.metric_is(&replicas, r#"isoline_xds_streams{variant="delta_ads"}"#, 2).await?;
        only_envoys_certificate_opens_xds(&site, &replicas[0]).await?;
        whoever_is_on_call_sees_the_fleet(&site, &replicas, &envoys).await?;
        monitoring::every_series_is_scraped(&site).await?;
        site.nothing_was_forbidden(&replicas).await?;

        the_cron_job_announces_a_new_ca(&site).await?;
        a_stopping_envoy_waits_for_its_client(&site, &envoys[0]).await?;

        values["config"] = json!({"policy": {"response-headers": {"set": {"edition": "2"}}}});
        an_upgrade_takes_effect(&site, &values).await?;
        the_removal_leaves_the_routes(&site).await
    });
}

/// The switches that change the roles or the arguments most, from `helm template` this time.
#[test]
fn roles_for_one_namespace_are_enough_for_its_proxies_and_gateways() {
    isolated(async |lab| {
        let cluster = lab.cluster_for_pods().await?;
        cluster.install_gateway_crds(GatewayCrds::Standard).await?;
        cluster.apply(&(manifest::namespace("shop") + &manifest::namespace("isoline"))).await?;
        let flags = ["certgen", "--kube", "--secrets-format=compact", "--namespace=isoline"];
        isoline(&lab, &cluster, User::Admin, &flags).await?;
        let secrets = json!({"controlPlane": "contourcert", "envoy": "envoycert"});
        let values = json!({
            "createNamespace": true,
            "ipv6": true,
            "watchNamespaces": ["shop"],
            "gatewayApi": {"enabled": true},
            "certificates": {"source": "secrets", "secrets": secrets},
            "controlPlane": {"replicas": 1, "logFormat": "json"},
            "envoy": {
                "kind": "DaemonSet",
                "xdsProtocol": "sotw",
                "overload": {"failReadiness": true, "maxHeap": "256Mi", "maxConnections": 1000},
            },
        });
        cluster.apply(&helm::template(&helm::chart(), &values)?).await?;
        for namespace in ["shop", "default"] {
            let proxy = root(&format!("{namespace}/web"), &format!("{namespace}.test"), "a");
            cluster.apply(&(services(namespace) + &proxy)).await?;
        }
        cluster.apply(GATEWAY).await?;
        let site = Site::start(&lab, cluster).await?;

        let replicas = site.ready("control-plane", 1).await?;
        site.ready("envoy", 1).await?;
        let address = site.address_of("isoline/isoline-envoy").await?;
        reaches(&lab.get("http://shop.test/").via((address, 80)), "a").await?;
        reaches(&lab.get("http://default.test/").via((address, 80)), "404").await?;
        site.is_published("shop/web", address).await?;
        let fleet = site.address_of("shop/isoline-own").await?;
        reaches(&lab.get("http://any.test/").via((fleet, 80)), "b").await?;
        site.nothing_was_forbidden(&replicas).await
    });
}

async fn serves_through_the_load_balancer(site: &Site) -> Result<()> {
    let certificate = Certificate::self_signed(&["secure.test"])?;
    let objects = [
        services("default"),
        manifest::tls_secret("tls", &certificate),
        root("web", "web.test", "a"),
        secure_root("secure", "secure.test", "tls", "b"),
        root("faulty", "faulty.test", "absent"),
    ];
    site.cluster.apply(&objects.concat()).await?;
    let address = site.address_of("isoline/isoline-envoy").await?;
    reaches(&site.lab.get("http://web.test/").via((address, 80)), "a").await?;
    reaches(&site.lab.get("https://secure.test/").via((address, 443)), "b").await?;
    site.is_published("web", address).await
}

async fn only_envoys_certificate_opens_xds(site: &Site, replica: &Pod) -> Result<()> {
    let identity = async |name: &str| -> Result<Certificate> {
        let secret = format!("isoline/{name}-isoline");
        let folder = site.lab.mount_secret(&site.cluster, &secret, name).await?;
        let read = |file| fs::read_to_string(folder.join(file));
        Ok(Certificate { cert_pem: read("tls.crt")?, key_pem: read("tls.key")?, der: Vec::new() })
    };
    let anonymous = site.lab.get("https://contour/").via((replica.address, 8001)).http2();
    anonymous.clone().identity(&identity("envoycert").await?).send().await?;
    let foreign = Authority::new("another")?.issue(&["envoy"])?;
    let strangers = [
        ("no certificate", anonymous.clone()),
        ("another CA's", anonymous.clone().identity(&foreign)),
        ("the server's own", anonymous.identity(&identity("contourcert").await?)),
        ("plain text", site.get(replica, 8001, "/").http2()),
    ];
    for (what, request) in strangers {
        ensure!(request.send().await.is_err(), "a client with {what} got an answer");
    }
    Ok(())
}

async fn whoever_is_on_call_sees_the_fleet(
    site: &Site,
    replicas: &[Pod],
    envoys: &[Pod],
) -> Result<()> {
    let ask = async |words: &[&str]| isoline(&site.lab, &site.cluster, User::Guest, words).await;
    eventually("status shows every pod", async || {
        let table = ask(&["status"]).await?;
        ensure!(replicas.iter().chain(envoys).all(|pod| table.contains(&pod.name)), "{table}");
        Ok(())
    })
    .await?;
    let replica = format!("--replica=isoline/{}", replicas[0].name);
    let answer = ask(&["explain", "http://web.test/", &replica]).await?;
    ensure!(answer.contains("10.244.0.1"), "{answer}");
    let report = ask(&["check", "--cluster"]).await.err().context("check finds no fault")?;
    ensure!(report.to_string().contains("default/absent"), "{report}");
    Ok(())
}

async fn the_cron_job_announces_a_new_ca(site: &Site) -> Result<()> {
    let Site { cluster, lab, .. } = site;
    cluster
        .patch("Secret", "isoline/xdsca-isoline", &json!({"stringData": {"since": "0"}}))
        .await?;
    let cron_job = cluster.get("CronJob", "isoline/isoline-certgen").await?;
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "now", "namespace": "isoline"},
        "spec": cron_job["spec"]["jobTemplate"]["spec"],
    });
    cluster.apply(&job.to_string()).await?;
    eventually("the Job succeeds", async || {
        let status = cluster.get("Job", "isoline/now").await?["status"].take();
        ensure!(status["succeeded"] == 1, "{status}");
        Ok(())
    })
    .await?;
    for secret in ["isoline/contourcert-isoline", "isoline/envoycert-isoline"] {
        let folder = lab.mount_secret(cluster, secret, "renewed").await?;
        let trusted = fs::read_to_string(folder.join("ca.crt"))?.matches("BEGIN").count();
        ensure!(trusted == 2, "{secret} trusts {trusted} CAs");
    }
    Ok(())
}

async fn a_stopping_envoy_waits_for_its_client(site: &Site, envoy: &Pod) -> Result<()> {
    let mut client = TcpStream::connect((envoy.address, 8080)).await?;
    client.write_all(b"GET / HTTP/1.1\r\nhost: web.test\r\n").await?;
    let id = format!("isoline/{}", envoy.name);
    site.cluster.delete("Pod", &id).await?;
    let readiness = site.get(envoy, 8002, "/ready");
    eventually("Envoy drains", async || readiness.expect(503).await).await?;

    client.write_all(b"connection: close\r\n\r\n").await?;
    let mut answer = String::new();
    client.read_to_string(&mut answer).await?;
    ensure!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    drop(client);
    // The grace period is far longer than this waits, so only the drain's end lets the pod go.
    site.ready("envoy", 2).await.map(drop)
}

async fn an_upgrade_takes_effect(site: &Site, values: &Value) -> Result<()> {
    let Site { cluster, lab, .. } = site;
    helm::install(lab, cluster, values).await?;
    let address = site.address_of("isoline/isoline-envoy").await?;
    let request = lab.get("http://web.test/").via((address, 80));
    eventually("the new configuration is served", async || {
        ensure!(request.expect(200).await?.header("edition") == Some("2"), "it is the old one");
        Ok(())
    })
    .await?;
    let managed = helm::on_release(lab, cluster, "get manifest").await?;
    ensure!(managed.contains("name: httpproxies."), "the release has let go of its CRDs");
    ensure!(!managed.contains("name: gatewayparameters."), "the release has taken another's CRD");
    Ok(())
}

async fn the_removal_leaves_the_routes(site: &Site) -> Result<()> {
    let Site { cluster, lab, .. } = site;
    helm::on_release(lab, cluster, "uninstall").await?;
    assert!(cluster.get("Deployment", "isoline/isoline").await.is_err());
    let crd = cluster.get("CustomResourceDefinition", "httpproxies.projectcontour.io").await?;
    assert_eq!(crd["metadata"]["deletionTimestamp"], Value::Null);
    cluster.get("HTTPProxy", "web").await.map(drop)
}

async fn isoline(lab: &Lab, cluster: &Cluster, user: User, words: &[&str]) -> Result<String> {
    let mut command = Command::new(ISOLINE);
    command.env_clear().args(words).arg("--kubeconfig").arg(cluster.kubeconfig(user));
    let finished = lab.spawn(words[0], &mut command)?.wait().await?;
    ensure!(finished.status.success(), "{words:?} failed: {}", finished.log);
    Ok(finished.log)
}
