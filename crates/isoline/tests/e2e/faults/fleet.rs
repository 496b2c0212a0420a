//! Envoys of every xDS variant on one control plane.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use isoline_lab::manifest::{service, tls_secret};
use isoline_lab::{Certificate, Envoy, Lab, Result, ensure, eventually, isolated, json};

use super::{edit_json, metric_reaches, site_replica, stat_reaches};
use crate::support::{ISOLINE, POD_PORT, nothing_rejected, secure_root};

#[test]
fn a_fleet_of_every_xds_variant_follows_routes_endpoints_certificates_and_a_restart() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let old = Certificate::self_signed(&["web.test"])?;
        let new = Certificate::self_signed(&["web.test"])?;
        publish(&lab, "blue", "10.244.1.1", &old)?;
        let isoline = site_replica(&lab, 0).start().await?;
        let mut fleet = Vec::new();
        for bootstrap in bootstraps(&lab).await? {
            fleet.push(lab.envoy(&bootstrap).await?);
        }
        let fleet: Vec<_> = fleet.iter().collect();
        // Separate streams: runtime, clusters, listeners, one assignment, two tables, one secret.
        for (variant, count) in [("delta_ads", 1), ("sotw_ads", 1), ("sotw", 14), ("delta", 7)] {
            let streams = format!("isoline_xds_streams{{variant=\"{variant}\"}}");
            metric_reaches(&isoline, &streams, count).await?;
        }
        all_serve(&lab, &fleet, "10.244.1.1", &old).await?;

        let changes = [
            ("blue", "10.244.1.2", &old),
            ("green", "10.244.2.1", &old),
            ("green", "10.244.2.1", &new),
        ];
        for (service, pod, certificate) in changes {
            publish(&lab, service, pod, certificate)?;
            all_serve(&lab, &fleet, pod, certificate).await?;
        }

        isoline.kill().await?;
        publish(&lab, "blue", "10.244.1.3", &old)?;
        let _next = site_replica(&lab, 0).start().await?;
        all_serve(&lab, &fleet, "10.244.1.3", &old).await?;
        for envoy in fleet {
            stat_reaches(envoy, "cluster_manager.cluster_removed", 2).await?;
            nothing_rejected(envoy).await?;
        }
        Ok(())
    });
}

async fn bootstraps(lab: &Lab) -> Result<[PathBuf; 5]> {
    let contour = lab.dir().join("contour");
    symlink(ISOLINE, &contour)?;
    let sotw_ads = lab.bootstrap(ISOLINE, &[]).await?;
    edit_json(&sotw_ads, |it| it["dynamic_resources"]["ads_config"]["api_type"] = json!("GRPC"))?;
    let delta_streams = lab.bootstrap(ISOLINE, &["--xds-protocol=sotw"]).await?;
    let text = std::fs::read_to_string(&delta_streams)?;
    std::fs::write(&delta_streams, text.replace("\"GRPC\"", "\"DELTA_GRPC\""))?;
    Ok([
        lab.bootstrap(ISOLINE, &[]).await?,
        lab.bootstrap(ISOLINE, &["--xds-protocol=sotw"]).await?,
        lab.bootstrap(contour, &[]).await?,
        sotw_ads,
        delta_streams,
    ])
}

fn publish(lab: &Lab, name: &str, pod: &str, certificate: &Certificate) -> Result<()> {
    let manifests = [
        service(name, POD_PORT, &[pod]),
        tls_secret("web", certificate),
        secure_root("web", "web.test", "web", name),
    ];
    lab.write("site/routes.yaml", manifests.concat()).map(drop)
}

/// The kernel picks an Envoy for each connection, so answers must stay right until each gave one.
async fn all_serve(lab: &Lab, fleet: &[&Envoy], pod: &str, under: &Certificate) -> Result<()> {
    const REQUESTS: &str = "http.ingress_https.downstream_rq_total";
    eventually("every Envoy follows", async || {
        let mut before = Vec::new();
        for envoy in fleet {
            before.push(envoy.stat(REQUESTS).await?);
        }
        for (envoy, before) in fleet.iter().zip(before) {
            while envoy.stat(REQUESTS).await? == before {
                let response = lab.get("https://web.test/").expect(200).await?;
                ensure!(response.echo()?.address == pod, "another pod than {pod} answered");
                ensure!(response.certificate.as_ref() == Some(&under.der), "another certificate");
            }
        }
        Ok(())
    })
    .await
}
