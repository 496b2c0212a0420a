//! Whatever a client asks for or claims to be, it gets only the gateway of its certificate.

use std::process::Command;

use isoline_lab::{
    Authority, Certificate, Cluster, GatewayCrds, Isoline, Lab, Process, Result, ensure,
    eventually, isolated, manifest,
};

use crate::support::{self, ISOLINE, failed_saying};

const RBAC: &str = include_str!("../../../../../deploy/gateway-api/rbac.yaml");
const CLASS: &str = include_str!("../../../../../deploy/gateway-api/gatewayclass.yaml");

/// A Gateway with a route for `NAME.test`, and with a key.
fn tenant(name: &str) -> Result<String> {
    let certificate = Certificate::self_signed(&[&format!("{name}.test")])?;
    let objects = format!(
        "
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {{name: {name}, namespace: default}}
spec:
  gatewayClassName: isoline
  listeners:
  - {{name: http, port: 80, protocol: HTTP}}
  - {{name: https, port: 443, protocol: HTTPS, tls: {{certificateRefs: [{{name: key-{name}}}]}}}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {{name: {name}, namespace: default}}
spec:
  parentRefs: [{{name: {name}}}]
  hostnames: [{name}.test]
  rules: [{{backendRefs: [{{name: {name}, port: 80}}]}}]
"
    );
    Ok(manifest::tls_secret(&format!("default/key-{name}"), &certificate) + &objects)
}

/// The names of a gateway's resources of one type, once it has the route and its key.
async fn names(lab: &Lab, uid: &str, kind: &str) -> Result<String> {
    let url = format!("http://127.0.0.1:6060/debug/gateways/{uid}/resources");
    eventually("the Gateway is served", async || {
        let page = lab.get(&url).expect(200).await?.text().into_owned();
        ensure!(page.contains("sds/") && page.contains("cds/"), "{page}");
        let names = page.split_whitespace().filter_map(|word| word.strip_prefix(kind));
        Ok(names.map(|name| name.trim_start_matches('/')).collect::<Vec<_>>().join(" "))
    })
    .await
}

async fn uid(cluster: &Cluster, name: &str) -> Result<String> {
    let gateway = cluster.get("Gateway", &format!("default/{name}")).await?;
    Ok(gateway["metadata"]["uid"].as_str().unwrap_or_default().into())
}

/// The flags of a client that trusts the CA in one folder, and shows the pair in another.
fn showing(trust: &str, pair: &str) -> String {
    format!("--cafile {trust}/ca.crt --cert-file {pair}/tls.crt --key-file {pair}/tls.key")
}

fn cli(lab: &Lab, replica: &Isoline, words: &str) -> Result<Process> {
    let mut command = Command::new(ISOLINE);
    command.env_clear().current_dir(lab.dir()).arg("cli").args(words.split_whitespace());
    lab.spawn("cli", command.arg(format!("--contour={}", replica.xds_address())))
}

/// All that a client prints until it has had an answer, or has been refused.
async fn answer(client: Process) -> Result<(bool, String)> {
    eventually("the client is answered or refused", async || {
        let is_running = client.is_running();
        let log = client.log();
        let is_answered = log.contains("response_nonce");
        ensure!(is_answered || !is_running, "it waits");
        Ok((is_answered, log))
    })
    .await
}

#[test]
fn no_client_reads_the_routes_or_keys_of_another_gateway() {
    isolated(async |lab| {
        let cluster = lab.cluster().await?;
        cluster.install_crds().await?;
        let is_used = |kind: &str| ["gatewayclasses", "gateways", "httproutes"].contains(&kind);
        cluster.install_gateway_crds_where(GatewayCrds::Standard, is_used).await?;
        let account = "{kind: ServiceAccount, name: contour, namespace: projectcontour}";
        cluster.apply(&RBAC.replace(account, "{kind: User, name: contour}")).await?;
        cluster.apply(CLASS).await?;
        cluster.apply(&(support::services("default") + &tenant("a")? + &tenant("b")?)).await?;
        let (uid_a, uid_b) = (uid(&cluster, "a").await?, uid(&cluster, "b").await?);

        let authority = Authority::new("default")?;
        let ca = lab.write("default/ca.crt", &authority.cert_pem)?;
        let write = |folder: &str, name: &str| -> Result<_> {
            let pair = authority.issue_p256(&[name])?;
            let certificate = lab.write(&format!("{folder}/tls.crt"), pair.cert_pem)?;
            Ok((certificate, lab.write(&format!("{folder}/tls.key"), pair.key_pem)?))
        };
        let (certificate, key) = write("default", "contour")?;
        write("forged", &format!("{uid_b}.uid.isoline.internal"))?;
        let leader = (lab.isoline(ISOLINE).cluster(&cluster).env("CONTOUR_CAFILE", ca))
            .env("CONTOUR_CERT_FILE", certificate)
            .env("CONTOUR_KEY_FILE", key);
        let leader = leader.start().await?;
        for name in ["a", "b"] {
            let secret = format!("default/isoline-{name}");
            let mount = async || lab.mount_secret(&cluster, &secret, name).await;
            eventually("the Gateway has an identity", mount).await?;
        }
        let follower = lab.isoline(ISOLINE).cluster(&cluster).arg("--insecure").replica(1);
        let follower = follower.start().await?;

        let as_b = format!("--gateway {}", showing("b", "b"));
        for (kind, telltale) in [("rds", "b.test"), ("sds", "certificate_chain")] {
            let asking = format!("{kind} {} --node-id {uid_b}", names(&lab, &uid_b, kind).await?);
            for (replica, is_insecure) in [(&leader, false), (&follower, true)] {
                let ask = async |flags: &str| {
                    answer(cli(&lab, replica, &format!("{asking} {flags}"))?).await
                };
                eventually("B's own certificate works", async || {
                    let (_, log) = ask(&as_b).await?;
                    ensure!(log.contains(telltale), "{log}");
                    Ok(())
                })
                .await?;
                for (flags, is_served) in [
                    (format!("--gateway {}", showing("a", "a")), true),
                    (format!("--gateway {} --delta", showing("a", "a")), true),
                    (showing("default", "a"), false),
                    (showing("default", "default"), !is_insecure),
                    (format!("--gateway {}", showing("a", "default")), false),
                    (format!("--gateway {}", showing("a", "forged")), false),
                    (String::new(), is_insecure),
                ] {
                    let (is_answered, log) = ask(&flags).await?;
                    // A table's name may have its host in it, and the request is printed too.
                    let log =
                        asking.split(' ').skip(1).fold(log, |log, name| log.replace(name, ""));
                    ensure!(is_answered == is_served && !log.contains(telltale), "{flags}: {log}");
                }
            }
        }
        let listed =
            lab.get("http://127.0.0.1:6060/debug/gateways").expect(200).await?.text().into_owned();
        assert!(listed.contains(&format!("{uid_a} default/a\n")), "{listed}");
        let secret = names(&lab, &uid_b, "sds").await?;
        let page = format!("http://127.0.0.1:6060/debug/gateways/{uid_b}/resources/sds/{secret}");
        assert!(lab.get(&page).expect(200).await?.text().contains("[redacted]"));

        let watching = cli(&lab, &leader, &format!("rds {as_b}"))?;
        watching.logged("b.test").await?;
        cluster.delete("Gateway", "default/b").await?;
        failed_saying(&watching.wait().await?, &["the server ended the stream"])?;
        cluster.apply(&tenant("b")?).await?;
        names(&lab, &uid(&cluster, "b").await?, "rds").await?;
        let refused = cli(&lab, &leader, &format!("rds {as_b}"))?.wait().await?;
        failed_saying(&refused, &["does not serve the certificate's Gateway"])
    });
}
