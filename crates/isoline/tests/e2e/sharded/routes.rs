use isoline_lab::{Envoy, Result, isolated};

use super::{secure, sharded};
use crate::files::Site;
use crate::support::{self, ISOLINE, SHARDED, check, follows, nothing_rejected, root};

/// Of every length and character, so that each bit of the hash takes both values.
fn random_hosts(count: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut label = |most| (0..rng.usize(1..most)).map(|_| rng.digit(36)).collect::<String>();
    (0..count).map(|n| format!("{}-{n}.{}", label(40), label(20))).collect()
}

async fn reloads(envoy: &Envoy) -> Result<u64> {
    Ok(envoy.stats("config_reload").await?.iter().filter(is_reload).map(|(_, count)| count).sum())
}

fn is_reload((name, _): &&(String, u64)) -> bool {
    name.contains("rds.") && name.ends_with(".config_reload")
}

#[test]
fn envoy_finds_every_host_in_the_shard_that_isoline_chose() {
    isolated(async |lab| {
        let hosts = random_hosts(200);
        let proxy = |(n, host): (usize, &String)| root(&format!("p{n}"), host, "a");
        let site = sharded(&lab, &hosts.iter().enumerate().map(proxy).collect::<String>()).await?;
        let spellings = |host: &String| [host.clone(), format!("{}:8080", host.to_uppercase())];
        let get = |host| (lab.get(&format!("http://{host}/")), "a");
        check(hosts.iter().flat_map(spellings).map(get)).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn a_new_host_reloads_one_table_of_each_listener_and_drains_no_connection() {
    isolated(async |lab| {
        let site = sharded(&lab, &secure("old", "a")?).await?;
        let before = reloads(&site.envoy).await?;
        lab.write("site/new.yaml", secure("new", "b")?)?;
        follows(&lab, &[("https://new.test/", "b"), ("http://new.test/", "301")]).await?;
        assert_eq!(reloads(&site.envoy).await? - before, 2);
        assert_eq!(site.envoy.stat("listener_manager.listener_modified").await?, 0);
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn envoys_own_headers_are_not_the_clients_to_set_nor_the_backends_to_see() {
    isolated(async |lab| {
        let manifests = secure("one", "a")? + &secure("two", "b")? + &root("web", "web.test", "c");
        let _site = sharded(&lab, &manifests).await?;
        let forged = |url| {
            let request = lab.get(url).header("x-isoline-server-name", "two.test");
            request.header("x-isoline-shard", "ingress_https/shard/00000000")
        };
        check([
            (forged("http://web.test/"), "c"),
            (forged("https://one.test/"), "a"),
            (forged("https://two.test/").sni("one.test"), "421"),
        ])
        .await?;
        assert_eq!(forged("http://web.test/").echo().await?.header("x-isoline-shard"), None);
        let echo = forged("https://one.test/").echo().await?;
        assert_eq!(echo.header("x-isoline-shard").or(echo.header("x-isoline-server-name")), None);
        Ok(())
    });
}

#[test]
fn a_running_envoy_moves_to_the_other_layout_and_back_without_a_failed_request() {
    isolated(async |lab| {
        let manifests = secure("safe", "a")? + &root("web", "web.test", "a");
        let site = Site::start(&lab, &manifests, &[]).await?;
        let traffic =
            ["http://web.test/", "https://safe.test/"].map(|url| lab.traffic(lab.get(url)));
        let mut isoline = site.isoline;
        for (flag, service) in [(SHARDED, "a"), ("--envoy-layout=standard", "b"), (SHARDED, "c")] {
            isoline.terminate().await?;
            lab.write("site/probe.yaml", secure(&format!("at-{service}"), service)?)?;
            let serve = lab.isoline(ISOLINE).args(["--insecure", flag]);
            isoline = serve.from(lab.dir().join("site")).start().await?;
            let urls = ["https", "http"].map(|scheme| format!("{scheme}://at-{service}.test/"));
            follows(&lab, &[(&urls[0], service), (&urls[1], "301")]).await?;
            for each in &traffic {
                each.advance(20).await?;
            }
        }
        for each in traffic {
            each.stop().await.flawless()?;
        }
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn lean_statistics_keep_five_for_each_cluster_and_all_that_draining_and_probes_read() {
    isolated(async |lab| {
        let site = sharded(&lab, &root("web", "web.test", "a")).await?;
        site.envoy.terminate().await?;
        let envoy = lab.envoy(&lab.bootstrap(ISOLINE, &["--stats=lean"]).await?).await?;
        support::check_urls(&lab, &[("http://web.test/", "a")]).await?;
        let names: Vec<_> = (envoy.stats("cluster.default_a_80.").await?.into_iter())
            .map(|(name, _)| name.replace("cluster.default_a_80.", ""))
            .collect();
        let kept = ["membership_healthy", "membership_total", "upstream_cx_active"];
        assert_eq!(names, [&kept[..], &["upstream_rq_total"]].concat());
        assert_eq!(envoy.stat("http.ingress_http.downstream_rq_2xx").await?, 1);
        assert_eq!(envoy.stat("control_plane.connected_state").await?, 1);
        assert_eq!(envoy.stat("cluster.projectcontour_contour_8001.upstream_cx_total").await?, 1);
        envoy.stat("http.ingress_http.downstream_cx_active").await?;
        lab.get("http://127.0.0.1:8002/ready").expect(200).await?;
        nothing_rejected(&envoy).await
    });
}
