//! Envoys with a stream per cluster, and more streams than one connection takes. See `docs/xds.md`.

use std::fs;
use std::path::PathBuf;

use isoline_lab::manifest::service;
use isoline_lab::{Isoline, Lab, Result, Value, ensure, isolated};

use crate::support::{ISOLINE, POD_PORT, check_urls, follows, nothing_rejected, root};

const SOTW: &str = "--xds-protocol=sotw";
const STREAMS: &str = "isoline_xds_streams";

#[test]
fn our_bootstrap_keeps_more_streams_than_envoys_default_on_one_connection() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        publish(&lab, 1030, 1)?;
        let isoline = replica(&lab, 0).await?;
        let _envoy = lab.envoy(&lab.bootstrap(ISOLINE, &[SOTW]).await?).await?;
        check_urls(&lab, &[("http://web.test/", "10.244.1.1")]).await?;
        assert!(isoline.metric(STREAMS).await? > 1030.0);
        assert_eq!(isoline.metric("isoline_xds_connections").await?, 1.0);
        Ok(())
    });
}

#[test]
fn an_envoy_with_several_connections_counts_once_and_follows_a_route_to_a_new_cluster() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        publish(&lab, 20, 1)?;
        let isoline = replica(&lab, 0).await?;
        let envoy = lab.envoy(&bootstrap(&lab, 8001, 8).await?).await?;
        assert!(isoline.metric("isoline_xds_connections").await? >= 3.0);
        assert_eq!(isoline.metric("isoline_xds_envoys").await?, 1.0);

        publish(&lab, 20, 2)?;
        follows(&lab, &[("http://web.test/", "10.244.1.2")]).await?;
        nothing_rejected(&envoy).await
    });
}

#[test]
fn a_route_follows_a_new_cluster_whose_assignment_comes_from_another_replica() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        publish(&lab, 0, 1)?;
        let (first, second) = (replica(&lab, 0).await?, replica(&lab, 1).await?);
        let relay = lab.relay(first.xds_address()).await?;
        // Runtime, clusters, listeners, one table and one assignment fill the first connection.
        let envoy = lab.envoy(&bootstrap(&lab, relay.address().port(), 5).await?).await?;
        assert_eq!(first.metric(STREAMS).await?, 5.0);
        relay.aim(second.xds_address());

        publish(&lab, 0, 2)?;
        follows(&lab, &[("http://web.test/", "10.244.1.2")]).await?;
        assert_eq!(second.metric(STREAMS).await?, 1.0);
        nothing_rejected(&envoy).await
    });
}

async fn replica(lab: &Lab, number: u16) -> Result<Isoline> {
    lab.isoline(ISOLINE)
        .arg("--insecure")
        .replica(number)
        .from(lab.dir().join("site"))
        .start()
        .await
}

/// `web.test` on a Service of its own for each `pod`, among `others` hosts with a Service each.
fn publish(lab: &Lab, others: usize, pod: u8) -> Result<()> {
    let site = |name: &str, host: &str, pod: &str| {
        service(name, POD_PORT, &[pod]) + &root(host, &format!("{host}.test"), name)
    };
    let others = (0..others).map(|n| format!("other-{n}"));
    let others: String = others.map(|name| site(&name, &name, "10.244.2.1")).collect();
    let web = site(&format!("web-{pod}"), "web", &format!("10.244.1.{pod}"));
    lab.write("site/routes.yaml", others + &web).map(drop)
}

/// Separate streams as Contour sets them up, with `streams` in place of Envoy's 1,024 a connection.
async fn bootstrap(lab: &Lab, port: u16, streams: u32) -> Result<PathBuf> {
    const OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
    let path = lab.bootstrap(ISOLINE, &[SOTW, &format!("--xds-port={port}")]).await?;
    let mut json: Value = fs::read_to_string(&path)?.parse()?;
    let cluster = &mut json["static_resources"]["clusters"][0];
    let http = &mut cluster["typed_extension_protocol_options"][OPTIONS]["explicit_http_config"];
    let limit = &mut http["http2_protocol_options"]["max_concurrent_streams"];
    ensure!(limit.is_number(), "the bootstrap sets no limit on streams");
    *limit = streams.into();
    fs::write(&path, json.to_string())?;
    Ok(path)
}
