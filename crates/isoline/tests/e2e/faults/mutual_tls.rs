//! Who may speak xDS.

use std::path::{Path, PathBuf};
use std::process::Command;

use isoline_lab::{
    Authority, Cluster, Envoy, Isoline, Lab, Result, User, ensure, eventually, isolated, json,
};

use super::{edit_json, metric_reaches, no_request_failed, reaches};
use crate::support::{self, ISOLINE, POD_PORT, check_urls, root};

/// The role of Contour's certgen Job.
const CERTGEN_ROLE: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: certgen, namespace: projectcontour}
rules: [{apiGroups: [''], resources: [secrets], verbs: [create, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: certgen, namespace: projectcontour}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: guest}]
";

/// The files of one end: the CA that it trusts, its certificate and its key.
type Identity = [PathBuf; 3];

#[test]
fn only_a_client_with_a_certificate_of_the_ca_is_served() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        certgen(&lab, &["--pem"]).await?;
        let pem = |end: &str| {
            ["cacert.pem".into(), format!("{end}cert.pem"), format!("{end}key.pem")]
                .map(|name| lab.dir().join("certs").join(name))
        };
        let isoline = serve(&lab, &pem("contour")).await?;

        let anonymous = bootstrap(&lab, &pem("envoy"), &[]).await?;
        edit_json(&anonymous, |it| {
            let socket = &mut it["static_resources"]["clusters"][0]["transport_socket"];
            socket["typed_config"]["common_tls_context"]["tls_certificates"] = json!([]);
        })?;
        let ([ca, ..], other) = (pem("envoy"), Authority::new("another")?.issue(&["envoy"])?);
        let foreign = [ca, lab.write("crt", other.cert_pem)?, lab.write("key", other.key_pem)?];
        let foreign = bootstrap(&lab, &foreign, &[]).await?;
        for stranger in [anonymous, foreign, lab.bootstrap(ISOLINE, &[]).await?] {
            gets_nothing(&lab.spawn_envoy(&stranger, &[]).await?).await?;
        }
        isoline.logged("xDS handshake failed").await?;
        assert_eq!(isoline.metric("isoline_xds_responses_total").await?, 0.0);

        for protocol in ["--xds-protocol=delta", "--xds-protocol=sotw"] {
            let bootstrap = bootstrap(&lab, &pem("envoy"), &[protocol]).await?;
            let _envoy = lab.envoy(&bootstrap).await?;
            check_urls(&lab, &[("http://web.test/", "a")]).await?;
        }
        Ok(())
    });
}

#[test]
fn secrets_from_certgen_are_rotated_with_their_ca_and_nothing_restarts() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let cluster = lab.cluster().await?;
        cluster.apply(CERTGEN_ROLE).await?;
        let job = async || store(&lab, &cluster).await;
        eventually("certgen's role takes effect", job).await?;
        let isoline = serve(&lab, &mount(&lab, &cluster, "contourcert", "server").await?).await?;
        let relay = lab.relay(isoline.xds_address()).await?;
        let port = format!("--xds-port={}", relay.address().port());
        let resources = format!("--resources-dir={}", lab.dir().join("resources").display());
        let client = mount(&lab, &cluster, "envoycert", "client").await?;
        let _envoy = lab.envoy(&bootstrap(&lab, &client, &[&port, &resources]).await?).await?;
        let traffic = lab.traffic(lab.get("http://web.test/"));
        reaches(&traffic, "10.244.0.1").await?;

        let [_, old_certificate, old_key] = mount(&lab, &cluster, "envoycert", "old").await?;
        job().await?;
        mount(&lab, &cluster, "contourcert", "server").await?;
        let [new_ca, ..] = mount(&lab, &cluster, "envoycert", "client").await?;
        relay.cut().await;
        metric_reaches(&isoline, "isoline_xds_connections", 0).await?;
        lab.write("site/routes.yaml", root("web", "web.test", "b"))?;
        relay.restore();
        reaches(&traffic, "10.244.0.2").await?;
        isoline.logged("reloaded the xDS certificates").await?;

        let outdated = bootstrap(&lab, &[new_ca, old_certificate, old_key], &[]).await?;
        gets_nothing(&lab.spawn_envoy(&outdated, &[]).await?).await?;
        no_request_failed(traffic).await
    });
}

async fn certgen(lab: &Lab, flags: &[&str]) -> Result<()> {
    let mut command = Command::new(ISOLINE);
    command.env_clear().current_dir(lab.dir()).arg("certgen").args(flags);
    let finished = lab.spawn("certgen", &mut command)?.wait().await?;
    ensure!(finished.status.success(), "certgen failed: {}", finished.log);
    Ok(())
}

/// Runs certgen as Contour's Job does.
async fn store(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig(User::Guest).display());
    certgen(lab, &["--kube", &kubeconfig, "--overwrite", "--secrets-format=compact"]).await
}

async fn mount(lab: &Lab, cluster: &Cluster, secret: &str, folder: &str) -> Result<Identity> {
    let volume = lab.mount_secret(cluster, &format!("projectcontour/{secret}"), folder).await?;
    Ok(["ca.crt", "tls.crt", "tls.key"].map(|name| volume.join(name)))
}

fn flags(end: &str, identity: &Identity) -> Vec<String> {
    let flag = |(name, path): (_, &Path)| format!("--{end}-{name}={}", path.display());
    let paths = identity.iter().map(PathBuf::as_path);
    ["cafile", "cert-file", "key-file"].into_iter().zip(paths).map(flag).collect()
}

async fn serve(lab: &Lab, identity: &Identity) -> Result<Isoline> {
    lab.write("site/services.yaml", support::services("default"))?;
    lab.write("site/routes.yaml", root("web", "web.test", "a"))?;
    let serve = lab.isoline(ISOLINE).from(lab.dir().join("site"));
    serve.args(flags("contour", identity)).start().await
}

async fn bootstrap(lab: &Lab, identity: &Identity, more: &[&str]) -> Result<PathBuf> {
    let flags = flags("envoy", identity);
    let all = Vec::from_iter(flags.iter().map(String::as_str).chain(more.iter().copied()));
    lab.bootstrap(ISOLINE, &all).await
}

/// Waits until Envoy has lost several connections, and checks that it learnt nothing from them.
async fn gets_nothing(envoy: &Envoy) -> Result<()> {
    let tried = async || {
        let ended = envoy.stat("cluster.projectcontour_contour_8001.upstream_cx_destroy").await?;
        ensure!(ended >= 3, "{ended} connections have ended");
        Ok(())
    };
    envoy.until("is turned away", tried).await?;
    envoy.admin("/ready").expect(503).await?;
    let updates = envoy.stats("update_success").await?;
    ensure!(updates.iter().all(|(_, count)| *count == 0), "{updates:?}");
    Ok(())
}
