//! What the command says of requests that fail, and of policies.

use isoline_explain::Outcome;
use isoline_lab::fixture::Fixture;
use isoline_lab::manifest::{self, proxy, service};
use isoline_lab::{Certificate, Lab, Result, ensure, eventually, isolated};

use super::{explain, explanation};
use crate::support::{self, ISOLINE, POD_PORT, failed_saying, root, secure_root};

const SHOP: &str = "
virtualhost: {fqdn: shop.test}
includes: [{name: cart, conditions: [{prefix: /cart}]}]
routes:
- conditions: [{exact: /about}]
  services: [{name: typo, port: 80}]
- conditions: [{prefix: /api}, {header: {name: x-version, exact: '2'}}]
  services: [{name: a, port: 80, weight: 3}, {name: idle, port: 80, weight: 1}]";
const CART: &str = "
routes:
- services: [{name: idle, port: 80}]
  pathRewritePolicy: {replacePrefix: [{replacement: /}]}
  retryPolicy: {count: 2}";

#[test]
fn each_way_to_fail_is_told_with_its_cause() {
    isolated(async |lab| {
        let class = "annotations: {kubernetes.io/ingress.class: other}";
        let foreign = manifest::with_metadata(&root("theirs", "theirs.test", "a"), class);
        let routes = [
            proxy("shop", SHOP),
            proxy("cart", CART),
            root("one", "twice.test", "a"),
            root("two", "twice.test", "b"),
            foreign,
        ];
        lab.write("site/routes.yaml", routes.concat())?;
        lab.write(
            "site/services.yaml",
            support::services("default") + &service("idle", POD_PORT, &[]),
        )?;
        let mut transcript = String::new();
        for (arguments, code) in [
            ("shop.test/cart/items?id=1", 1),
            ("shop.test/about", 1),
            ("shop.test/api -H 'x-version: 2' -d x", 1),
            ("shop.test/api -H 'x-version: 1' -I", 1),
            ("shpo.test", 1),
            ("https://shop.test", 1),
            ("twice.test", 1),
            ("theirs.test", 1),
            ("shop.test --gateway a/b", 2),
            ("shop.test -H oops", 2),
        ] {
            let finished = explain(&lab, &format!("{arguments} --from site")).await?;
            assert_eq!(finished.status.code(), Some(code), "{}", finished.log);
            transcript += &format!("$ isoline explain {arguments}\n{}\n", finished.log);
        }
        insta::assert_snapshot!("failures", transcript);
        failed_saying(&explain(&lab, "shop.test --from nowhere").await?, &["nowhere"])?;
        failed_saying(&explain(&lab, "shop.test").await?, &["--cluster", "--from"])?;
        assert!(explain(&lab, "shop.test --root-namespaces a").await?.log.contains("--cluster"));
        Ok(())
    });
}

#[test]
fn a_certificate_that_clients_refuse_is_pointed_out_and_its_key_is_never_shown() {
    isolated(async |lab| {
        let certificate = Certificate::self_signed(&["*.good.test"])?;
        let hosts = secure_root("good", "a.good.test", "tls", "a")
            + &secure_root("bad", "bad.test", "tls", "a");
        lab.write(
            "all.yaml",
            support::services("default") + &manifest::tls_secret("tls", &certificate) + &hosts,
        )?;
        let good = explanation(&lab, "https://a.good.test --from all.yaml").await?;
        let shown = &good.tls.iter().flat_map(|tls| &tls.certificates).collect::<Vec<_>>()[0];
        assert!(good.is_served() && good.notes.is_empty() && shown.covers_host && !shown.expired);
        assert_eq!((&*shown.secret, &*shown.names[0]), ("default/tls", "*.good.test"));

        let bad = explain(&lab, "https://bad.test --from all.yaml").await?.log;
        assert!(bad.contains("it does not name bad.test") && !bad.contains("PRIVATE"), "{bad}");
        Ok(())
    });
}

/// The fixtures' own requests show that Envoy applies these.
#[test]
fn the_policies_of_the_fixtures_are_named() {
    isolated(async |lab| {
        let peers = lab.peers().await?;
        let mut transcript = String::new();
        for (name, arguments) in CASES {
            let fixture = Fixture::named(name)?;
            lab.write("objects.yaml", fixture.manifests(peers.cast())?)?;
            let flags = fixture.flags().join(" ");
            let answer =
                explanation(&lab, &format!("{arguments} --from objects.yaml {flags}")).await?;
            transcript += &format!("{name}: {arguments}\n  {}\n", answer.summary);
            let policies = answer.policies.iter();
            transcript.extend(
                policies.map(|it| format!("  {} ({}): {}\n", it.name, it.scope, it.detail)),
            );
        }
        insta::assert_snapshot!("policies", transcript);
        Ok(())
    });
}

const CASES: [(&str, &str); 17] = [
    ("authorization", "https://guarded.test/"),
    ("authorization", "https://guarded.test/public"),
    ("client-validation", "https://required.test/"),
    ("cors", "https://strict.test/"),
    ("global-authorization", "http://plain.test/"),
    ("global-rate-limits", "https://host.test/"),
    ("ip-filters", "https://allow.test/"),
    ("jwt", "https://tokens.test/"),
    ("local-rate-limits", "http://host.test/own"),
    ("mirroring", "http://mirrored.test/half"),
    ("balancing", "http://lb.test/header"),
    ("upstream-validation", "http://up.test/named"),
    ("tcp-proxy", "https://through.test/"),
    ("websockets", "http://sockets.test/on"),
    ("external-names", "http://outside.test/"),
    ("gateway-backends", "http://secure.test/usual"),
    ("cookie-rewriting", "http://cookies.test/route"),
];

#[test]
fn a_replica_that_is_behind_and_a_rejection_on_another_are_both_evident() {
    isolated(async |lab| {
        let site = |pod, regex| {
            let route = format!(
                "{{conditions: [{{regex: '{regex}'}}], services: [{{name: web, port: 80}}]}}"
            );
            let spec = format!("virtualhost: {{fqdn: web.test}}\nroutes: [{route}]");
            service("web", POD_PORT, &[pod]) + &proxy("web", &spec)
        };
        let current = lab.write("current.yaml", site("10.244.0.2", "/.*"))?;
        let behind = lab.write("behind.yaml", site("10.244.0.1", "/.*"))?;
        let mut replicas = Vec::new();
        for (number, from) in [(0, &current), (1, &current), (2, &behind)] {
            replicas.push(
                lab.isoline(ISOLINE).arg("--insecure").from(from).replica(number).start().await?,
            );
        }
        let agreed = explain(&lab, &asking(&[6060, 6160, 6999])).await?;
        assert!(
            agreed.status.success() && agreed.log.contains("6999 gave no answer"),
            "{}",
            agreed.log
        );
        let split = explain(&lab, &asking(&[6260, 6060, 6160])).await?;
        let told = "127.0.0.1:6260: It has 10.244.0.1:9000, and lacks 10.244.0.2:9000.";
        assert!(!split.status.success() && split.log.contains(told), "{}", split.log);
        failed_saying(&explain(&lab, &asking(&[6999])).await?, &["6999", "cannot connect"])?;

        let envoy = support::envoy(&lab).await?;
        let lower_limit = "/runtime_modify?re2.max_program_size.error_level=60";
        envoy.admin(lower_limit).method("POST").expect(200).await?;
        lab.write("current.yaml", site("10.244.0.2", "/([a-z0-9-]{80})?"))?;
        rejection_is_told(&lab).await
    });
}

fn asking(ports: &[u16]) -> String {
    ports.iter().fold("web.test".into(), |line, port| format!("{line} --replica 127.0.0.1:{port}"))
}

async fn rejection_is_told(lab: &Lab) -> Result<()> {
    eventually("the rejection is told", async || {
        let answer = explanation(lab, &asking(&[6160, 6060])).await?;
        let is_told = answer.rejections.iter().any(|it| it.message.contains("program size"));
        ensure!(is_told && answer.summary.contains("rejected"), "{answer:?}");
        ensure!(answer.outcome == Outcome::Forwarded && !answer.is_served());
        Ok(())
    })
    .await
}

#[test]
fn an_object_that_counts_as_absent_is_named_and_flags_of_check_and_curl_are_taken() {
    isolated(async |lab| {
        let service = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: '80'}]}\n---\n";
        let gateway = "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: edge}\n\
                       spec: {gatewayClassName: isoline, listeners: [{name: a, port: 80, protocol: HTTP}]}\n";
        lab.write("all.yaml", [service, gateway].concat())?;
        let notes =
            explanation(&lab, "-fL -A probe shop.test --from all.yaml -n shop").await?.notes;
        assert!(notes[0].starts_with("Service shop/web (all.yaml:1) cannot be read"), "{notes:?}");
        assert!(notes[1].starts_with("Gateway shop/edge (all.yaml:6) is left out"), "{notes:?}");
        Ok(())
    });
}
