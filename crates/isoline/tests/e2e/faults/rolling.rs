//! A rolling restart of the control plane, under an Envoy of Contour's kind and one of ours.

use std::os::unix::fs::symlink;

use isoline_lab::manifest::{service, tls_secret};
use isoline_lab::{Certificate, isolated};

use super::{both_follow, envoy_at, metric_reaches, no_request_failed, site_replica};
use crate::support::{ISOLINE, POD_PORT, nothing_rejected, root, secure_root, services};

#[test]
fn envoys_of_both_kinds_fail_no_request_through_a_rolling_restart() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let steady = [
            services("default"),
            tls_secret("cert", &Certificate::self_signed(&["secure.test"])?),
            root("plain", "plain.test", "a"),
            secure_root("secure", "secure.test", "cert", "b"),
        ];
        lab.write("site/steady.yaml", steady.concat())?;
        let mut old = site_replica(&lab, 0).start().await?;

        // The relay is the Service before the replicas.
        let relay = lab.relay(old.xds_address()).await?;
        let contour = lab.dir().join("contour");
        symlink(ISOLINE, &contour)?;
        let port = format!("--xds-port={}", relay.address().port());
        let separate = lab.envoy(&lab.bootstrap(contour, &[&port]).await?).await?;
        let delta = envoy_at(&lab, relay.address()).await?;
        let urls = ["http://plain.test/", "https://secure.test/"];
        let traffic = urls.map(|url| lab.traffic(lab.get(url)));

        for round in 1..=2 {
            let new = site_replica(&lab, round).start().await?;
            relay.aim(new.xds_address());
            assert!(old.terminate().await?.status.success());
            metric_reaches(&new, "isoline_xds_envoys", 2).await?;
            metric_reaches(&new, "isoline_xds_streams{variant=\"delta_ads\"}", 1).await?;

            let (name, pod) = (format!("round-{round}"), format!("10.244.1.{round}"));
            let host = format!("{name}.test");
            let objects = service(&name, POD_PORT, &[&pod]) + &root(&name, &host, &name);
            lab.write(&format!("site/{name}.yaml"), objects)?;
            both_follow(&lab, &[(&format!("http://{host}/"), &pod)]).await?;
            old = new;
        }

        for traffic in traffic {
            no_request_failed(traffic).await?;
        }
        for envoy in [&separate, &delta] {
            assert!(envoy.stat("http.ingress_https.downstream_rq_2xx").await? > 0);
            assert_eq!(envoy.stat("listener_manager.listener_modified").await?, 0);
            nothing_rejected(envoy).await?;
        }
        Ok(())
    });
}
