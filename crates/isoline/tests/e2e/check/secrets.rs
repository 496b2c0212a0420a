//! No output holds key material, however a Secret is written or broken.

use isoline_lab::{Certificate, isolated, manifest};

use super::check;
use crate::support::secure_root;

/// Each is at fault on or beside the line of `key`, which is the body of a private key.
fn mistakes(key: &str) -> Vec<String> {
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: cert}\n";
    let secret = format!(
        r#"{{"apiVersion":"v1","kind":"Secret","metadata":{{"name":"cert"}},"stringData":{{"tls.key":"{key}"}}}}"#
    );
    let service = r#"{"kind":"Service","x":1,"apiVersion":"v1","metadata":{"name":"b"},"y":1}"#;
    let ingress = "apiVersion: networking.k8s.io/v1\n  kind: Ingress\n  metadata: {name: b}";
    vec![
        format!("{head}stringData:\n  tls.key: {key}\n  tls.crt: {key}\n"),
        format!("{head}data: {{tls.key: '{key}!', tls.crt: 1}}\n"),
        format!("{head}data: {key}\n"),
        format!("{head}data: [{key}]\n"),
        format!("{head}date:\n  tls.key: {key}\ntyp: Opaque\n"),
        format!("{head}data:\ntls.key: {key}\n"),
        format!("{head}data:\n  tls.key: \"{key}\n"),
        format!("{head}data:\n\ttls.key: {key}\n"),
        format!("{head}data:\n  tls.key: {key}\n  tls.key: {key}\n"),
        format!("{head}stringData:\n  tls.key: |\n{key}\n{key}\n"),
        format!("{head}stringData:\n  tls.key: |\n---\n{key}\n"),
        format!("{head}data: {{tls.key: {key}}}\n---\n{head}data: {{tls.key: AAAA}}\n"),
        format!("{head}data: {{tls.key: {key}}}\n").replace('\n', "\r") + "a: b: c",
        format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"),
        secret.replace("Secret", "Secrett"),
        secret.replace("cert", "Cert"),
        secret.replace("}}", "},}}"),
        format!("{service}{secret}{service}"),
        format!(r#"{{"kind":"List","items":[{service},{secret},{service}]}}"#),
        format!("kind: List\nitems:\n- {secret}\n- zone: 1\n  {ingress}\n"),
    ]
}

#[test]
fn no_finding_shows_a_key() {
    isolated(async |lab| {
        let certificate = Certificate::expired("shop.test")?;
        let key = certificate.key_pem.lines().nth(1).unwrap();
        let sound = manifest::tls_secret("cert", &certificate);
        let encoded = sound.rsplit("tls.key: ").next().unwrap().trim().to_owned();
        lab.write("root.yaml", secure_root("shop", "shop.test", "cert", "catalog"))?;
        for manifests in mistakes(key).into_iter().chain([sound]) {
            lab.write("secret.yaml", &manifests)?;
            for format in ["text", "json"] {
                let arguments = format!("services.yaml root.yaml secret.yaml -o {format}");
                let finished = check(&lab, &arguments).await?;
                let printed = &finished.log;
                assert!(matches!(finished.status.code(), Some(1 | 2)), "{manifests}\n{printed}");
                for material in [key, &encoded] {
                    let mut pieces = (0..material.len() - 12).map(|at| &material[at..at + 12]);
                    assert!(!pieces.any(|it| printed.contains(it)), "{manifests}\n{printed}");
                }
            }
        }
        Ok(())
    });
}
