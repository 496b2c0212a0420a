//! A bad day, as `status`, `explain` and the page tell of it.

use std::{env, fs};

use isoline_lab::manifest::{endpoints, service};
use isoline_lab::{Browser, Cluster, Lab, Result, Signal, ensure, eventually, isolated};

use super::{FIRST, PAGE, TOO_LARGE, comes_to_say, json, orders, run, shows, strict_envoy};
use crate::cluster::prepare;
use crate::support::{ISOLINE, POD_PORT, root, services};

const BOTH: &str = "--replica=127.0.0.1:6060 --replica=127.0.0.1:6160";

#[test]
fn a_lagging_replica_a_rejection_and_a_route_without_endpoints_are_each_evident() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&(root("shop", "shop.test", "a") + &orders("/orders/.*"))).await?;
        let tap = lab.tap(&cluster).await?;
        let replica = |number: u16, zone| {
            let serve = lab.isoline_on(&format!("isoline-{number}"), ISOLINE);
            serve.args(["--insecure", "--zone", zone]).replica(number)
        };
        let _first = replica(0, "east").cluster(&cluster).start().await?;
        let _second = replica(1, "west").arg("--kubeconfig").arg(tap.kubeconfig()).start().await?;
        let east = strict_envoy(&lab, "envoy-a", &["--zone=east"]).await?;
        let _west = strict_envoy(&lab, "envoy-b", &["--zone=west", "--xds-port=8101"]).await?;
        let status = format!("status {BOTH}");
        let well =
            ["2 replicas agree.", "2 Envoys up to date.", "envoy-b 127.0.0.1:6160 default west"];
        comes_to_say(&lab, &status, 0, &well).await?;
        churn_raises_no_alarm(&lab, &cluster).await?;

        // The second replica keeps its Leases, and hears of no more pods.
        tap.hold(|request| request.contains("/endpointslices"));
        tap.cut();
        cluster.apply(&endpoints("a", POD_PORT, &["10.244.0.3"])).await?;
        let behind = [
            "Replica 127.0.0.1:6160 is",
            "lacks events of EndpointSlice, and is out of date in 1 resource, such as eds default/a",
            "disagree",
        ];
        comes_to_say(&lab, &status, 1, &behind).await?;
        let report = json(&lab, &status).await?;
        assert_eq!(report["agree"], false);
        assert!(report["replicas"][0]["difference"].is_null(), "{report}");
        assert_eq!(report["replicas"][1]["difference"]["behind"], true);
        comes_to_say(&lab, &format!("explain shop.test {BOTH}"), 1, &["disagree", "10.244.0.1"])
            .await?;

        cluster
            .apply(&(service("cart", POD_PORT, &[]) + &root("cart", "cart.test", "cart")))
            .await?;
        let empty = ["503: Service default/cart has no endpoints"];
        comes_to_say(&lab, &format!("explain cart.test {FIRST}"), 1, &empty).await?;

        east.signal(Signal::STOP)?;
        cluster.apply(&endpoints("a", POD_PORT, &["10.244.0.2"])).await?;
        let late = ["Envoy envoy-a is", "it has not answered for"];
        comes_to_say(&lab, &format!("status {FIRST}"), 1, &late).await?;
        east.signal(Signal::CONT)?;

        cluster.apply(&orders(TOO_LARGE)).await?;
        let rejected = ["Envoy envoy-a rejects rds ingress_http", "program size", "standing"];
        comes_to_say(&lab, &format!("status {FIRST}"), 1, &rejected).await?;
        comes_to_say(&lab, &format!("explain orders.test {FIRST}"), 1, &["program size"]).await?;

        the_page_shows_all_three(&mut lab.browser().await?).await?;

        tap.release();
        cluster.apply(&orders("/orders/.*")).await?;
        comes_to_say(&lab, &status, 0, &["2 replicas agree.", "ago, mended"]).await
    });
}

async fn churn_raises_no_alarm(lab: &Lab, cluster: &Cluster) -> Result<()> {
    let churn = async {
        for round in 0..20_000 {
            let pod = format!("10.244.{}.{}", 1 + round / 200, 1 + round % 200);
            cluster.apply(&endpoints("b", POD_PORT, &[&pod])).await?;
        }
        isoline_lab::bail!("the churn has run out")
    };
    let looks = async {
        for _ in 0..5 {
            let (_, said) = run(lab, &format!("status {BOTH}")).await?;
            ensure!(said.contains("2 replicas agree."), "{said}");
        }
        Ok(())
    };
    tokio::select! { ended = churn => ended, outcome = looks => outcome }
}

async fn the_page_shows_all_three(browser: &mut Browser) -> Result<()> {
    let lagging = "Replica isoline-1 is lagging";
    eventually("the page shows the lag", async || {
        browser.open(&format!("{PAGE}?url=http://cart.test/")).await?;
        shows(browser, "#summary li", lagging).await
    })
    .await?;
    shows(browser, "#balance .zone", "west · 1 Envoy").await?;
    assert_eq!(browser.texts(".replica").await?, ["isoline-0 1 current", "isoline-1 1 lagging"]);
    shows(browser, "#summary li", "Envoy envoy-a rejects rds ingress_http").await?;
    shows(browser, "#envoys td.bad", "program size").await?;
    shows(browser, "#hosts tr", "RejectedByEnvoy in HTTPProxy default/orders").await?;
    shows(browser, "#hosts tr", "No endpoints in Service default/cart").await?;
    shows(browser, "#answer", "503: Service default/cart has no endpoints").await?;
    assert!(!browser.texts("#propagation rect").await?.is_empty());
    assert_eq!(browser.complaints(), [""; 0]);

    for (name, width, scheme) in
        [("page", 1200, "light"), ("dark", 1200, "dark"), ("narrow", 420, "light")]
    {
        browser.look(width, 1100, scheme).await?;
        let spills = "document.documentElement.scrollWidth > innerWidth";
        assert_eq!(browser.evaluate(spills).await?, false, "{name}");
        if let Some(folder) = env::var_os("ISOLINE_SCREENSHOTS") {
            let path = std::path::Path::new(&folder).join(format!("{name}.png"));
            fs::write(path, browser.screenshot().await?)?;
        }
    }
    Ok(())
}

#[test]
fn a_silent_replica_is_a_problem_and_none_at_all_an_error() {
    isolated(async |lab| {
        comes_to_say(&lab, "status", 2, &["--kubeconfig", "--replica"]).await?;
        comes_to_say(&lab, &format!("status {FIRST}"), 2, &["no replica answers"]).await?;
        comes_to_say(&lab, &format!("status -w web {FIRST}"), 2, &["expected NAMESPACE/NAME"])
            .await?;

        let file = lab.write("shop.yaml", root("shop", "shop.test", "a"))?;
        let _isoline = lab.isoline(ISOLINE).arg("--insecure").from(file).start().await?;
        comes_to_say(&lab, &format!("status {FIRST}"), 0, &["No Envoy is connected."]).await?;
        let silent =
            ["Replica 127.0.0.1:6160 gives no answer: cannot connect", "compared with no other"];
        comes_to_say(&lab, &format!("status {BOTH}"), 1, &silent).await?;

        let _envoy = strict_envoy(&lab, "edge", &["--zone=east"]).await?;
        let envoy = eventually("the Envoy is current", async || {
            let envoy =
                json(&lab, &format!("status {FIRST}")).await?["replicas"][0]["envoys"][0].take();
            ensure!(envoy["pending"] == 0, "{envoy}");
            Ok(envoy)
        })
        .await?;
        let facts = ["node", "zone", "protocol", "address"].map(|key| &envoy[key]);
        assert_eq!(facts, ["edge", "east", "delta_ads", "127.0.0.1"]);
        assert!(envoy["version"].as_str().is_some_and(|it| it.starts_with("1.")), "{envoy}");
        Ok(())
    });
}

#[test]
fn replicas_of_different_files_differ_without_blame_and_a_broken_file_is_named() {
    isolated(async |lab| {
        let routes = |host| services("default") + &root("shop", host, "a");
        let serve = |file, number| {
            lab.isoline(ISOLINE).arg("--insecure").from(file).replica(number).start()
        };
        let _first = serve(lab.write("0/all.yaml", routes("shop.test"))?, 0).await?;
        let _second = serve(lab.write("1/all.yaml", routes("other.test"))?, 1).await?;
        let both = [
            "6060 - 0.1.0 - 0 - differs",
            "6160 - 0.1.0 - 0 - differs",
            "such as rds ingress_http",
        ];
        let both = both.map(|part| part.replace("0.1.0", env!("CARGO_PKG_VERSION")));
        comes_to_say(&lab, &format!("status {BOTH}"), 1, &both.each_ref().map(String::as_str))
            .await?;

        lab.write("1/all.yaml", routes("shop.test"))?;
        comes_to_say(&lab, &format!("status {BOTH}"), 0, &["2 replicas agree."]).await?;
        lab.write("1/all.yaml", "kind: [")?;
        comes_to_say(
            &lab,
            &format!("status {BOTH}"),
            1,
            &["6160 serves the last good content of 1 broken file"],
        )
        .await
    });
}
