//! `isoline status --watch`.

use isoline_lab::manifest::endpoints;
use isoline_lab::{Process, Result, Value, ensure, isolated};

use super::{FIRST, TOO_LARGE, orders, spawn, strict_envoy};
use crate::cluster::{prepare, serve};
use crate::support::{POD_PORT, root};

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
        println!("{}", route.log());

        isoline.kill().await?;
        let ended = route.wait().await?;
        assert_eq!(ended.status.code(), Some(2));
        assert!(ended.log.ends_with("error: no replica is left to watch\n"), "{}", ended.log);
        Ok(())
    });
}
