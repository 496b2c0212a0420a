use std::net::{Ipv4Addr, TcpListener};

use isoline_lab::{Context, Value, isolated};

use super::Site;
use crate::support::{ISOLINE, check, check_urls, failed_saying, follows, root};

#[test]
fn envoy_answers_probes_on_8002_even_without_routes_and_hides_the_rest_of_its_admin() {
    isolated(async |lab| {
        let _site = Site::start(&lab, "", &[]).await?;
        let get = |path| lab.get(&format!("http://10.244.5.5:8002{path}"));
        assert_eq!(get("/ready").expect(200).await?.text().trim(), "LIVE");
        assert!(get("/stats").expect(200).await?.text().contains("server.live: 1"));
        assert!(get("/stats/prometheus").expect(200).await?.text().contains("envoy_server_live"));
        check([(get("/config_dump"), "404"), (get("/reset_counters").method("POST"), "404")]).await
    });
}

#[test]
fn health_and_metrics_are_served() {
    isolated(async |lab| {
        let site = Site::start(&lab, &root("web", "web.test", "a"), &[]).await?;
        site.isoline.get("/healthz").expect(200).await?;
        site.isoline.get("/nothing").expect(404).await?;
        assert!(site.isoline.metrics().await?.0.lines().any(|line| line.starts_with("isoline_")));
        Ok(())
    });
}

#[test]
fn flags_move_envoys_ports() {
    isolated(async |lab| {
        let flags = ["--envoy-service-http-port=7080", "--stats-port=7002"];
        let _site = Site::start(&lab, &root("web", "web.test", "a"), &flags).await?;
        check([
            (lab.get("http://web.test/").via((Ipv4Addr::LOCALHOST, 7080)), "a"),
            (lab.get("http://web.test/"), "refused"),
            (lab.get("http://127.0.0.1:7002/ready"), "200"),
            (lab.get("http://127.0.0.1:8002/ready"), "refused"),
        ])
        .await
    });
}

#[test]
fn sigterm_is_a_clean_exit_and_envoy_catches_up_with_the_next_process() {
    isolated(async |lab| {
        let manifests = root("web", "web.test", "a") + &root("old", "old.test", "a");
        let site = Site::start(&lab, &manifests, &[]).await?;
        let finished = site.isoline.terminate().await?;
        assert_eq!(finished.status.code(), Some(0), "{}", finished.log);
        check_urls(&lab, &[("http://web.test/", "a")]).await?;

        lab.write("site/routes.yaml", root("web", "web.test", "b"))?;
        let serve = lab.isoline(ISOLINE).arg("--insecure").from(lab.dir().join("site"));
        let _next = serve.start().await?;
        follows(&lab, &[("http://web.test/", "b"), ("http://old.test/", "404")]).await
    });
}

#[test]
fn json_logs_are_one_object_a_line_and_name_an_invalid_object() {
    isolated(async |lab| {
        let manifests = root("lonely", "web.test", "absent");
        let site = Site::start(&lab, &manifests, &["--log-format=json"]).await?;
        assert!(
            site.isoline.logged("ServiceUnresolvedReference").await?.contains("default/lonely")
        );
        for line in site.isoline.terminate().await?.log.lines() {
            let entry: Value = serde_json::from_str(line).with_context(|| line.to_owned())?;
            assert!(entry["level"].is_string(), "{line}");
        }
        Ok(())
    });
}

#[test]
fn a_taken_port_is_one_line_that_names_the_flag() {
    isolated(async |lab| {
        let file = lab.write("routes.yaml", root("web", "web.test", "a"))?;
        for (port, flag) in [(8001, "--xds-port"), (8000, "--http-port")] {
            let _taken = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))?;
            let isoline = lab.isoline(ISOLINE).arg("--insecure").from(&file).spawn()?;
            failed_saying(&isoline.wait().await?, &[&port.to_string(), flag])?;
        }
        Ok(())
    });
}
