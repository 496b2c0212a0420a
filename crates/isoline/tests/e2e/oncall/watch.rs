//! `isoline status --watch`.

use isoline_lab::manifest::{endpoints, tls_secret};
use isoline_lab::{Certificate, Context, Process, Result, Value, ensure, isolated, manifest};

use super::{FIRST, TOO_LARGE, orders, spawn, strict_envoy};
use crate::cluster::{prepare, serve};
use crate::support::{ISOLINE, POD_PORT, root, secure_root, services};

/// Waits until the JSON lines have each of `expected`, as `step envoy resources`, and gives all.
async fn steps(watch: &Process, expected: &[&str]) -> Result<Vec<String>> {
    let word = |value: &Value| value.as_str().map(str::to_owned);
    let brief = |line: Value| {
        let resources = line["resources"].as_array().into_iter().flatten();
        let words = [&line["step"], &line["envoy"]].into_iter().chain(resources);
        words.filter_map(word).collect::<Vec<_>>().join(" ")
    };
    let arrived = async || {
        let lines = watch.log().lines().map(str::parse).collect::<Result<Vec<Value>, _>>()?;
        let all: Vec<_> = lines.into_iter().map(brief).collect();
        ensure!(expected.iter().all(|step| all.iter().any(|it| it == step)), "{all:#?}");
        Ok(all)
    };
    watch.until("tells of every step", arrived).await
}

#[test]
fn an_object_is_followed_from_its_event_to_each_envoys_answer() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&(root("shop", "shop.test", "a") + &orders("/orders/.*"))).await?;
        let isoline = serve(&lab, &cluster, &[]).await?;
        let _delta = strict_envoy(&lab, "one", &[]).await?;
        let _plain = strict_envoy(&lab, "two", &["--xds-protocol=sotw"]).await?;
        let service = spawn(&lab, &format!("status --watch default/a -o json {FIRST}"))?;
        let route = spawn(&lab, &format!("status --watch default/orders {FIRST}"))?;
        for watch in [&service, &route] {
            watch.logged("watching").await?;
        }

        cluster.apply(&endpoints("b", POD_PORT, &["10.244.0.3"])).await?;
        cluster.apply(&endpoints("a", POD_PORT, &["10.244.0.3"])).await?;
        let acks = ["accepted one eds default/a/http", "accepted two eds default/a/http"];
        let all = steps(&service, &acks).await?;
        assert_eq!(all[..3], ["watching", "received", "published eds default/a/http"]);
        assert_eq!(all.len(), 5, "{all:#?}");

        cluster.apply(&orders("/carts/.*")).await?;
        route.logged("received   HTTPProxy default/orders").await?;
        for envoy in ["one", "two"] {
            route.logged(&format!("ACK        {envoy}: rds ingress_http")).await?;
        }
        cluster.apply(&orders(TOO_LARGE)).await?;
        for envoy in ["one", "two"] {
            let line = route.logged(&format!("rejected   {envoy}: rds ingress_http")).await?;
            assert!(line.contains("program size"), "{line}");
        }
        cluster.apply(&root("orders", "orders.test", "absent")).await?;
        route.logged("fault      ServiceUnresolvedReference").await?;
        cluster.delete("HTTPProxy", "orders").await?;
        route.logged("deleted    HTTPProxy default/orders").await?;

        isoline.kill().await?;
        let ended = route.wait().await?;
        assert_eq!(ended.status.code(), Some(2));
        assert!(ended.log.ends_with("error: no replica is left to watch\n"), "{}", ended.log);
        Ok(())
    });
}

#[test]
fn a_change_is_followed_past_a_fetch_and_neither_a_replaced_one_nor_a_neighbours_is_acknowledged() {
    isolated(async |lab| {
        let certificate = Certificate::self_signed(&["shop.test"])?;
        let file =
            lab.write("site/rest.yaml", services("default") + &tls_secret("key", &certificate))?;
        let _isoline =
            lab.isoline(ISOLINE).arg("--insecure").from(file.with_file_name("")).start().await?;
        let _early = strict_envoy(&lab, "early", &[]).await?;
        let watch = |name| spawn(&lab, &format!("status --watch default/{name} -o json {FIRST}"));
        let (shop, service) = (watch("shop")?, watch("a")?);
        for watch in [&shop, &service] {
            watch.logged("watching").await?;
        }

        lab.write("site/shop.yaml", secure_root("shop", "shop.test", "key", "a"))?;
        let all = steps(&shop, &["waiting", "accepted early rds https/shop.test"]).await?;
        assert!(!all.contains(&"unchanged".into()), "{all:#?}");

        for pod in ["10.244.0.8", "10.244.0.9"] {
            let without_the_others = manifest::service("default/a", POD_PORT, &[pod]);
            let before = service.log().matches("accepted").count();
            lab.write("site/rest.yaml", without_the_others + &tls_secret("key", &certificate))?;
            let has_answer = || service.log().matches("accepted").count() > before;
            service
                .until("tells of the ACK", async || has_answer().then_some(()).context("none"))
                .await?;
        }
        let _late = strict_envoy(&lab, "late", &[]).await?;
        let all = steps(&service, &["accepted late eds default/a/http"]).await?;
        assert_eq!(
            all.iter().filter(|step| step.starts_with("accepted late")).count(),
            1,
            "{all:#?}"
        );
        assert!(!service.log().contains(r#""deleted":true"#), "{}", service.log());
        Ok(())
    });
}
