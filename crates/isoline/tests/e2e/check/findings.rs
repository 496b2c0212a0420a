//! Each sort of finding, as a person and a script see it.

use std::time::{Duration, SystemTime};

use isoline_lab::{Certificate, isolated, json, manifest};
use isoline_pki::gateway::Authority;

use super::{input, report, rows, text};
use crate::support::{self, ISOLINE, secure_root};

#[test]
fn each_fault_has_its_place_an_excerpt_and_a_suggestion() {
    isolated(async |lab| {
        for (name, code) in [
            ("fields", 1),
            ("references", 1),
            ("conflicts", 1),
            ("gateway", 1),
            ("tcp", 0),
            ("foreign", 0),
            ("broken", 2),
        ] {
            let arguments = format!("services.yaml {name}.yaml");
            insta::assert_snapshot!(name, text(&lab, &arguments, code).await?);
        }
        Ok(())
    });
}

#[test]
fn json_has_the_documented_form() {
    isolated(async |lab| {
        let printed = text(&lab, "services.yaml conflicts.yaml -o json", 1).await?;
        insta::assert_snapshot!("json", printed);
        Ok(())
    });
}

#[test]
fn the_exit_code_tells_valid_from_faulty_from_unreadable() {
    isolated(async |lab| {
        let quickstart = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart");
        let printed = text(&lab, &format!("--strict '{quickstart}'"), 0).await?;
        assert_eq!(printed, "Valid: no faults in 6 objects from 2 files.\n");
        lab.write("blank.yaml", "\n")?;
        lab.write("bad-config.yaml", "timeout: {}")?;
        for (arguments, code, result, mention) in [
            ("foreign.yaml", 0, "valid", "is not applied"),
            ("foreign.yaml --strict", 1, "faults", "is not applied"),
            ("- <blank.yaml --strict", 1, "faults", "no object of a kind"),
            ("- </dev/null", 2, "unreadable", "standard input is empty"),
            ("absent.yaml services.yaml", 2, "unreadable", "No such file"),
            ("services.yaml -c bad-config.yaml", 2, "unreadable", "timeouts"),
            ("--cluster", 2, "unreadable", ".kube/config"),
        ] {
            let printed = text(&lab, arguments, code).await?;
            assert!(printed.contains(mention), "{arguments}: {printed}");
            let report = report(&lab, arguments, code).await?;
            assert_eq!(report["result"], result, "{arguments}");
            assert!(report["findings"].to_string().contains(mention), "{arguments}: {report}");
        }
        assert!(text(&lab, "", 2).await?.contains("<PATH>"));
        Ok(())
    });
}

#[test]
fn the_output_of_helm_is_read_from_standard_input() {
    isolated(async |lab| {
        let mut transcript = String::new();
        for (flags, code) in [("-n shop", 1), ("-n shop --allow-missing Secret --strict", 0)] {
            let printed = text(&lab, &format!("- {flags} <helm.yaml"), code).await?;
            transcript += &format!("$ isoline check - {flags}\n{printed}\n");
        }
        insta::assert_snapshot!("helm", transcript);
        text(&lab, "- -n shop --allow-missing Secret/another <helm.yaml", 1).await?;
        // Only the Service names its namespace.
        text(&lab, "- --allow-missing Secret <helm.yaml", 1).await?;
        Ok(())
    });
}

#[test]
fn a_certificate_that_clients_refuse_or_soon_will_is_reported() {
    isolated(async |lab| {
        // It lasts 30 days, of which a little under 10 are left.
        let then = SystemTime::now() - Duration::from_hours(20 * 24 + 1);
        let issued = Authority::generate(then)?.issue("soon", then)?;
        let soon = Certificate { cert_pem: issued.certificate, key_pem: issued.key, der: vec![] };
        let secrets = [
            manifest::tls_secret("old", &Certificate::expired("old.test")?),
            manifest::tls_secret("soon", &soon),
            manifest::tls_secret("wild", &Certificate::self_signed(&["*.shop.test"])?),
        ];
        lab.write("site/secrets.yaml", secrets.concat())?;
        let roots = [
            secure_root("old", "old.test", "old", "a"),
            secure_root("covered", "www.shop.test", "wild", "a"),
            secure_root("bare", "shop.test", "wild", "a"),
        ];
        lab.write("site/roots.yaml", roots.concat() + &support::services("default"))?;

        let printed = text(&lab, "site", 1).await?;
        let date = printed.split("expires on ").nth(1).and_then(|rest| rest.get(..10));
        insta::assert_snapshot!("certificates", printed.replace(date.unwrap(), "DATE"));
        let later = report(&lab, "site --expiry-days 9", 1).await?;
        let codes = rows(&later["findings"], &["/code"]);
        assert_eq!(codes, ["CertificateExpired", "CertificateNameMismatch"]);
        Ok(())
    });
}

#[test]
fn the_memory_estimate_is_near_what_the_benchmark_measured() {
    isolated(async |lab| {
        let host = |n| {
            let name = format!("s{n}");
            manifest::service(&name, 80, &[])
                + &support::root(&name, &format!("{name}.test"), &name)
        };
        lab.write("hosts.yaml", (0..1000).map(host).collect::<String>())?;
        let report = report(&lab, "hosts.yaml --migration --strict", 0).await?;
        assert_eq!(report["migration"]["differences"], json!([]));
        let memory = &report["migration"]["memory"];
        assert_eq!([&memory["hosts"], &memory["tlsHosts"], &memory["clusters"]], [1000, 0, 1000]);

        let page = include_str!("../../../../../docs/performance.md");
        let setups = rows(&memory["estimates"], &["/layout", "/statistics"]);
        assert_eq!(setups, ["standard full", "sharded lean"]);
        for (index, setup) in setups.iter().enumerate() {
            for (key, what) in [("replicaBytes", "Isoline at rest"), ("envoyBytes", "Envoy")] {
                let start = format!("| Plain HTTP | {} | {what} | ", setup.replace(' ', ", "));
                let row = page.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
                let measured: f64 = row.split(' ').next().unwrap().parse()?;
                let estimate = memory["estimates"][index][key].as_f64().unwrap() / 1_048_576.0;
                assert!((0.8..1.2).contains(&(estimate / measured)), "{start}{estimate}");
            }
        }
        Ok(())
    });
}

#[test]
fn serve_names_each_foreign_annotation_once_and_access_rules_first() {
    isolated(async |lab| {
        let first = input("foreign.yaml")?;
        let again = |name| first.replace("blog", name).replace("legacy", name);
        lab.write("site/a.yaml", format!("{first}---\n{}", again("second")))?;
        let serve = lab.isoline(ISOLINE).arg("--insecure").from(lab.dir().join("site"));
        let isoline = serve.start().await?;
        lab.write("site/b.yaml", again("third").replace("proxy-body-size", "enable-cors"))?;
        isoline.logged("enable-cors").await?;

        let log = isoline.log();
        let told = log.lines().filter(|line| line.contains("for another controller"));
        let names = ["whitelist-source-range", "plugins", "strip-path", "proxy-body-size", "cors"];
        let named = |line: &str| names.into_iter().filter(|it| line.contains(it)).collect();
        let told: Vec<Vec<_>> = told.map(named).collect();
        assert_eq!(told, [&names[..2], &names[2..4], &names[4..]], "{log}");
        // One is applied, one is a value, and one is on an Ingress of another class.
        for untold in ["force-ssl-redirect", "key-auth", "auth-type"] {
            assert!(!log.contains(untold), "{log}");
        }
        Ok(())
    });
}

#[test]
fn an_ingress_that_hardly_means_what_it_says_gets_warnings() {
    isolated(async |lab| {
        let path =
            format!("{{path: '/api/.*', pathType: Prefix, backend: {}}}", support::backend("a"));
        let spec = format!(
            "tls: [{{hosts: [shp.test], secretName: key}}]\nrules: [{{host: shop.test, http: {{paths: [{path}]}}}}]"
        );
        let switches = "annotations: {ingress.kubernetes.io/force-ssl-redirect: 'True', kubernetes.io/ingress.allow-http: 'no'}";
        let ingress = manifest::with_metadata(&manifest::ingress("shop", &spec), switches);
        lab.write("shop.yaml", ingress + &support::services("default"))?;
        let found = report(&lab, "shop.yaml --allow-missing Secret", 0).await?;
        let mut warnings = rows(&found["findings"], &["/severity", "/code", "/field"]);
        warnings.retain(|row| row.starts_with("warning"));
        warnings.sort();
        insta::assert_snapshot!("sloppy_ingress", warnings.join("\n"));
        assert!(found.to_string().contains("did you mean `shop.test`?"), "{found}");

        Ok(())
    });
}
