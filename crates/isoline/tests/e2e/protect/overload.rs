use isoline_lab::{Lab, Result, ensure, eventually, isolated, manifest};
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;

use super::client::{Client, Protocol};
use super::{READY, Site};
use crate::support::{ISOLINE, check_urls, failed_saying, follows, nothing_rejected, root};

const ENFORCED: &str = "--om-enforced-health-port=8003";
const ENFORCED_READY: &str = "http://127.0.0.1:8003/ready";
const WEB: &str = "http://web.test/";
/// Envoy buffers a mebibyte of each, which together overfill a heap of 48Mi.
const UPLOADS: u64 = 56;
const UPLOAD_BYTES: u64 = 64 << 20;

async fn probes_pass(lab: &Lab) -> Result<()> {
    let urls = [
        READY,
        "http://127.0.0.1:8002/stats",
        "http://127.0.0.1:8002/stats/prometheus",
        "http://127.0.0.1:9001/server_info",
    ];
    check_urls(lab, &urls.map(|url| (url, "200"))).await
}

/// Has every upload admitted before any sends its body, so that Envoy ends well over its limit.
async fn upload(site: &Site) -> Result<JoinSet<io::Result<u64>>> {
    let head =
        format!("PUT / HTTP/1.1\r\nhost: sink.test\r\ncontent-length: {UPLOAD_BYTES}\r\n\r\n");
    let mut streams = Vec::new();
    for _ in 0..UPLOADS {
        let socket = TcpSocket::new_v4()?;
        socket.set_send_buffer_size(64 << 10)?;
        let mut stream: TcpStream = socket.connect("127.0.0.1:8080".parse()?).await?;
        stream.write_all(head.as_bytes()).await?;
        streams.push(stream);
    }
    site.reaches("cluster.default_sink_80.upstream_rq_active", UPLOADS).await?;
    let send = async |mut stream: TcpStream| {
        io::copy(&mut io::repeat(0).take(UPLOAD_BYTES), &mut stream).await
    };
    Ok(streams.into_iter().map(send).collect())
}

#[test]
fn under_memory_pressure_envoy_sheds_requests_answers_probes_takes_updates_and_recovers() {
    isolated(async |lab| {
        // A pod that takes connections and never reads from them.
        let sink = TcpSocket::new_v4()?;
        sink.bind("10.244.0.9:9100".parse()?)?;
        let sink = sink.listen(128)?;
        let service = manifest::service("sink", 9100, &["10.244.0.9"]);
        lab.write("site/sink.yaml", service + &root("sink", "sink.test", "sink"))?;
        let site = Site::start(&lab, &[ENFORCED], &["--overload-max-heap=48Mi"]).await?;
        check_urls(&lab, &[(WEB, "a"), (ENFORCED_READY, "200")]).await?;

        let uploads = upload(&site).await?;
        let overloaded = [(WEB, "503"), (ENFORCED_READY, "503")];
        eventually("the heap is well over its limit", async || {
            let monitor = "overload.envoy.resource_monitors.fixed_heap.pressure";
            let percent = site.envoy.stat(monitor).await?;
            ensure!(percent >= 120, "it is at {percent}%");
            check_urls(&lab, &overloaded).await
        })
        .await?;
        assert_eq!(lab.get(WEB).expect(503).await?.text(), "envoy overloaded");
        for action in ["shrink_heap", "stop_accepting_requests"] {
            site.reaches(&format!("overload.envoy.overload_actions.{action}.active"), 1).await?;
        }
        assert!(site.envoy.stat("http.ingress_http.downstream_rq_overload_close").await? > 0);
        probes_pass(&lab).await?;

        lab.write("site/routes.yaml", root("web", "web.test", "b"))?;
        eventually("the new route is in place", async || {
            let dump = "http://127.0.0.1:9001/config_dump?resource=dynamic_route_configs";
            ensure!(lab.get(dump).expect(200).await?.text().contains("default/b/80"));
            Ok(())
        })
        .await?;
        check_urls(&lab, &overloaded).await?;

        drop((uploads, sink));
        follows(&lab, &[(WEB, "b"), (ENFORCED_READY, "200")]).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn at_the_connection_limit_only_new_clients_and_the_enforced_probe_are_refused() {
    isolated(async |lab| {
        let site = Site::start(&lab, &[ENFORCED], &["--overload-downstream-max-conn=3"]).await?;
        let mut clients = Vec::new();
        for _ in 0..3 {
            let mut client = Client::connect(Protocol::Http1).await?;
            assert!(client.get().await?);
            clients.push(client);
        }
        check_urls(&lab, &[(WEB, "refused"), (ENFORCED_READY, "refused")]).await?;
        probes_pass(&lab).await?;
        site.reaches("listener.0.0.0.0_8080.downstream_global_cx_overflow", 1).await?;
        assert!(clients[0].get().await?);

        drop(clients);
        follows(&lab, &[(WEB, "a"), (ENFORCED_READY, "200")]).await?;
        nothing_rejected(&site.envoy).await
    });
}

#[test]
fn the_enforced_listener_needs_a_port_of_its_own() {
    isolated(async |lab| {
        let file = lab.write("routes.yaml", "")?;
        for (port, owner) in [("8002", "--stats-port"), ("9001", "admin listener")] {
            let serve = lab.isoline(ISOLINE).arg("--insecure").from(&file);
            let isoline = serve.args(["--om-enforced-health-port", port]).spawn()?;
            failed_saying(&isoline.wait().await?, &["--om-enforced-health-port", port, owner])?;
        }
        Ok(())
    });
}
