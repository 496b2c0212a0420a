//! `--cluster`, on a real API server and with Contour's permissions.

use isoline_lab::manifest::{self, ingress, proxy, with_metadata};
use isoline_lab::{Certificate, Cluster, Result, User, isolated, json};

use super::{report, rows, text};
use crate::cluster::prepare;
use crate::support::{root, rules, secure_root};

const GUARDED: &str = "
virtualhost: {fqdn: guarded.test}
routes:
- services: [{name: a, port: 80}]
  retryPolicy: {count: -1}
- conditions: [{prefix: /internal}]
  directResponsePolicy: {statusCode: 200}
  ipAllowPolicy: [{cidr: 10.0.0.0/8, source: Peer}]";

async fn populate(cluster: &Cluster) -> Result<()> {
    let annotated =
        |object: String, name| with_metadata(&object, &format!("annotations: {{{name}: x}}"));
    let of_nginx =
        ingress("theirs", &format!("ingressClassName: nginx\n{}", rules("t.test", "gone")));
    let mut mismatched = Certificate::self_signed(&["keys.test"])?;
    mismatched.key_pem = Certificate::self_signed(&["keys.test"])?.key_pem;
    let objects = [
        root("sound", "sound.test", "a"),
        root("typo", "typo.test", "aa"),
        proxy("guarded", GUARDED),
        secure_root("old", "old.test", "old", "a"),
        manifest::tls_secret("old", &Certificate::expired("old.test")?),
        secure_root("keys", "keys.test", "keys", "a"),
        manifest::tls_secret("keys", &mismatched),
        annotated(
            ingress("blog", &rules("blog.test", "b")),
            "nginx.ingress.kubernetes.io/auth-url",
        ),
        annotated(of_nginx, "nginx.ingress.kubernetes.io/rewrite-target"),
    ];
    cluster.apply(&objects.concat()).await?;
    // As Contour would have left them.
    let valid = json!({
        "type": "Valid", "status": "True", "observedGeneration": 1, "reason": "Valid",
        "message": "Valid HTTPProxy", "lastTransitionTime": "2024-01-01T00:00:00Z",
    });
    let status = json!({"status": {"currentStatus": "valid", "conditions": [valid]}});
    for name in ["sound", "keys"] {
        cluster.patch_status("HTTPProxy", name, &status).await?;
    }
    Ok(())
}

#[test]
fn a_cluster_is_only_read_and_its_differences_from_contour_are_listed() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        populate(&cluster).await?;
        let tap = lab.tap(&cluster).await?;
        let flags = format!("--cluster --kubeconfig {}", tap.kubeconfig().display());

        let found = report(&lab, &flags, 1).await?;
        let printed = text(&lab, &flags, 1).await?;
        // The count includes the objects that an API server makes for itself, in its own time.
        let (fixed, count) = printed.rsplit_once(" in ").unwrap();
        insta::assert_snapshot!("cluster", fixed);
        assert!(count.contains(found["summary"]["server"].as_str().unwrap()), "{count}");
        assert_eq!(
            rows(&found["migration"]["differences"], &["/group", "/code", "/object/name"]),
            [
                "access RuleWithoutBackend guarded",
                "traffic NoRetries guarded",
                "validity StatusChanges keys",
                "validity KeyMismatch keys",
            ]
        );
        assert!(tap.count(|line| line.starts_with("GET /api/v1/secrets")) > 0);
        assert_eq!(tap.count(|line| !line.starts_with("GET ")), 0);

        let config = std::fs::read_to_string(tap.kubeconfig())?;
        lab.write(
            "astray",
            config.replace(r#""current-context":"tap""#, r#""current-context":"gone""#),
        )?;
        text(&lab, "--cluster --kubeconfig astray", 2).await?;
        assert_eq!(
            report(&lab, "--cluster --kubeconfig astray --context tap", 1).await?["findings"],
            found["findings"]
        );

        let guest = format!("--cluster --kubeconfig {}", cluster.kubeconfig(User::Guest).display());
        let refused = text(&lab, &guest, 2).await?;
        assert!(refused.contains("httpproxies"), "{refused}");
        Ok(())
    });
}
