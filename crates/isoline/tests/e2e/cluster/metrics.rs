//! The metrics that dashboards know from Contour.

use isoline_lab::manifest::proxy;
use isoline_lab::{Isoline, Result, ensure, eventually, isolated};

use super::{judged, prepare, serve};
use crate::support::{ISOLINE, root};

const FAMILIES: [(&str, &str); 15] = [
    ("build_info", "gauge"),
    ("cachehandler_onupdate_duration_seconds", "summary"),
    ("dag_cache_object", "gauge"),
    ("dagrebuild_seconds", "summary"),
    ("dagrebuild_timestamp", "gauge"),
    ("dagrebuild_total", "counter"),
    ("eventhandler_operation_total", "counter"),
    ("httpproxy", "gauge"),
    ("httpproxy_invalid", "gauge"),
    ("httpproxy_orphaned", "gauge"),
    ("httpproxy_root", "gauge"),
    ("httpproxy_valid", "gauge"),
    ("status_update_duration_seconds", "summary"),
    ("status_update_success_total", "counter"),
    ("status_update_total", "counter"),
];

#[test]
fn the_leader_counts_under_contours_names_and_a_follower_counts_nothing_twice() {
    isolated(async |lab| {
        let (cluster, _pods) = prepare(&lab).await?;
        cluster.apply(&root("web", "web.test", "a")).await?;
        cluster.apply(&root("shop", "shop.test", "missing")).await?;
        cluster.apply(&proxy("stray", "routes: [{services: [{name: a, port: 80}]}]")).await?;
        let leader = serve(&lab, &cluster, &[]).await?;
        let page = shows(
            &leader,
            &[
                r#"httpproxy{namespace="default"} 3"#,
                r#"httpproxy_root{namespace="default"} 2"#,
                r#"httpproxy_orphaned{namespace="default"} 1"#,
                r#"httpproxy_valid{namespace="default",vhost="web.test"} 1"#,
                r#"httpproxy_invalid{namespace="default",vhost="shop.test"} 1"#,
                r#"dag_cache_object{kind="HTTPProxy"} 3"#,
                r#"eventhandler_operation_total{kind="HTTPProxy",op="add"} 3"#,
                r#"eventhandler_operation_total{kind="HTTPProxy",op="update"} 3"#,
                r#"status_update_total{kind="HTTPProxy"} 3"#,
                r#"status_update_success_total{kind="HTTPProxy"} 3"#,
                r#"status_update_duration_seconds_count{error="false",kind="HTTPProxy"} 3"#,
            ],
        )
        .await?;
        for (name, kind) in FAMILIES {
            ensure!(page.contains(&format!("# TYPE contour_{name} {kind}\n")), "{name}: {page}");
        }
        assert_eq!(leader.metric(r#"contour_build_info{branch="",revision=""}"#).await?, 1.0);
        assert!(leader.metric(r#"contour_dagrebuild_seconds{quantile="1"}"#).await? > 0.0);
        assert!(leader.metric("contour_dagrebuild_timestamp").await? > 1e9);

        let builds = leader.metric("contour_dagrebuild_total").await?;
        cluster.delete("HTTPProxy", "stray").await?;
        cluster.apply(&root("shop", "store.test", "a")).await?;
        judged(&cluster, "shop", "valid").await?;
        let page = shows(
            &leader,
            &[
                r#"httpproxy{namespace="default"} 2"#,
                r#"httpproxy_valid{namespace="default",vhost="store.test"} 1"#,
                r#"eventhandler_operation_total{kind="HTTPProxy",op="delete"} 1"#,
            ],
        )
        .await?;
        ensure!(!page.contains("shop.test") && !page.contains("_orphaned{"), "{page}");
        assert!(leader.metric("contour_dagrebuild_total").await? > builds);

        let second = lab.isoline(ISOLINE).args(["--insecure", "--per-host-metrics=false"]);
        let second = second.cluster(&cluster).replica(1).start().await?;
        let page = shows(&second, &[r#"dag_cache_object{kind="HTTPProxy"} 2"#]).await?;
        ensure!(!page.contains("contour_httpproxy"), "{page}");
        leader.terminate().await?;
        let page = shows(&second, &[r#"httpproxy_valid{namespace="default"} 2"#]).await?;
        ensure!(!page.contains("vhost="), "{page}");
        Ok(())
    });
}

/// Waits for a page that has all these lines, each after `contour_`.
async fn shows(isoline: &Isoline, lines: &[&str]) -> Result<String> {
    eventually("the metrics follow", async || {
        let page = isoline.get("/metrics").expect(200).await?.text().to_string();
        for line in lines {
            ensure!(page.contains(&format!("\ncontour_{line}\n")), "no {line} in {page}");
        }
        Ok(page)
    })
    .await
}
