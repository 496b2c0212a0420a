//! Topology-aware routing. The Envoys of a lab share their ports, so each one's choices are read
//! from its own statistics.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use isoline_lab::{Envoy, Lab, Result, User, ensure, eventually, isolated, manifest};
use tokio::net::{TcpSocket, TcpStream};

use crate::support::{ISOLINE, POD_PORT, nothing_rejected, root};

const URL: &str = "http://web.test/";
const A1: &str = "10.244.1.1";
const A2: &str = "10.244.1.2";
const B1: &str = "10.244.2.1";
const B2: &str = "10.244.2.2";
/// No backend listens here.
const REFUSING_PORT: u16 = 9009;

/// A Service with a slice for each of the zones `a` and `b`. Each pod has a Node named after it.
fn objects(pods_in_a: &[&str], port_in_a: u16) -> String {
    let slice = |zone: &str, pods: &[&str], port: u16| {
        let hinted = |pod: &&str| {
            let hints = format!("{{forZones: [{{name: {zone}}}], forNodes: [{{name: {pod}}}]}}");
            format!("{{addresses: [{pod}], hints: {hints}}}")
        };
        format!(
            "---\napiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\n\
             metadata: {{name: web-{zone}, namespace: default, labels: {{kubernetes.io/service-name: web}}}}\n\
             addressType: IPv4\nports: [{{name: '', port: {port}}}]\nendpoints: [{}]\n",
            pods.iter().map(hinted).collect::<Vec<_>>().join(", ")
        )
    };
    let spec = "trafficDistribution: PreferSameNode\nports: [{port: 80}]";
    [
        manifest::object("v1", "Service", "default/web", spec),
        slice("a", pods_in_a, port_in_a),
        slice("b", &[B1], POD_PORT),
        root("default/web", "web.test", "web"),
    ]
    .concat()
}

async fn envoy(lab: &Lab, flags: &[&str]) -> Result<Envoy> {
    lab.envoy(&lab.bootstrap(ISOLINE, flags).await?).await
}

/// The value of `counter` for each pod that `envoy` knows.
async fn by_pod(envoy: &Envoy, counter: &str) -> Result<BTreeMap<String, u64>> {
    let page = envoy.admin("/clusters").expect(200).await?;
    let count = |line: &str| match line.split("::").collect::<Vec<_>>()[..] {
        [cluster, socket, name, value] if cluster.starts_with("default/web") && name == counter => {
            Some((socket.split(':').next()?.to_owned(), value.parse().ok()?))
        }
        _ => None,
    };
    Ok(page.text().lines().filter_map(count).collect())
}

/// Waits until `envoy` gives a run of requests to exactly `pods`. Traffic must be flowing.
async fn uses(envoy: &Envoy, pods: &[&str]) -> Result<()> {
    const RUN: u64 = 12;
    eventually("the expected pods take the traffic", async || {
        let before = by_pod(envoy, "rq_success").await?;
        let gains = eventually("this Envoy has had requests", async || {
            let mut gains = by_pod(envoy, "rq_success").await?;
            for (pod, count) in &mut gains {
                *count = count.saturating_sub(before.get(pod).copied().unwrap_or(0));
            }
            ensure!(gains.values().sum::<u64>() >= RUN, "only {gains:?}");
            Ok(gains)
        })
        .await?;
        let used = gains.iter().filter(|(_, gain)| **gain > 0).map(|(pod, _)| pod.as_str());
        ensure!(used.eq(pods.iter().copied()), "{gains:?} is not {pods:?}");
        Ok(())
    })
    .await
}

#[test]
fn hinted_traffic_stays_near_and_no_request_fails_when_a_zone_refuses_or_vanishes() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let file = lab.write("objects.yaml", objects(&[A1, A2], POD_PORT))?;
        let isoline = lab.isoline(ISOLINE).from(&file).arg("--insecure").start().await?;
        let in_a = envoy(&lab, &["--zone", "a"]).await?;
        let in_b = envoy(&lab, &["--zone", "b", "--xds-protocol", "sotw"]).await?;
        let on_node = envoy(&lab, &["--zone", "a", "--node-name", A2]).await?;
        let anywhere = envoy(&lab, &[]).await?;
        ensure!(isoline.metric(r#"isoline_xds_envoys{zone="a"}"#).await? == 2.0);

        let traffic = lab.traffic(lab.get(URL));
        uses(&in_a, &[A1, A2]).await?;
        uses(&in_b, &[B1]).await?;
        uses(&on_node, &[A2]).await?;
        uses(&anywhere, &[A1, A2, B1]).await?;
        ensure!(by_pod(&in_a, "rq_total").await?[B1] == 0, "a request left zone a");

        lab.write("objects.yaml", objects(&[A1, A2], REFUSING_PORT))?;
        for each in [&in_a, &on_node, &anywhere] {
            uses(each, &[B1]).await?;
            ensure!(by_pod(each, "cx_connect_fail").await?[A2] > 0, "the pod was not tried");
        }

        for pods in [&[][..], &[A1]] {
            lab.write("objects.yaml", objects(pods, POD_PORT))?;
            for near in [&in_a, &on_node] {
                eventually("Envoy has the pods", async || {
                    ensure!(by_pod(near, "rq_total").await?.len() == pods.len() + 1);
                    Ok(())
                })
                .await?;
                uses(near, if pods.is_empty() { &[B1] } else { pods }).await?;
            }
        }
        traffic.stop().await.flawless()?;
        for each in [&in_a, &in_b, &on_node] {
            nothing_rejected(each).await?;
        }
        Ok(())
    });
}

async fn ejects(envoy: &Envoy, pods: u64) -> Result<()> {
    eventually("the pods are ejected", async || {
        let ejected =
            envoy.stat("cluster.default_web_80.outlier_detection.ejections_active").await?;
        ensure!(ejected == pods, "{ejected} are");
        Ok(())
    })
    .await
}

#[test]
fn pods_that_fall_silent_are_ejected_and_no_request_fails() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        // With its queue full, the kernel drops each further attempt to connect.
        let silent = TcpSocket::new_v4()?;
        silent.bind((Ipv4Addr::UNSPECIFIED, REFUSING_PORT).into())?;
        let _silent = silent.listen(0)?;
        let _queued = TcpStream::connect((Ipv4Addr::LOCALHOST, REFUSING_PORT)).await?;

        let file = lab.write("objects.yaml", objects(&[A1], REFUSING_PORT))?;
        let _isoline = lab.isoline(ISOLINE).from(&file).arg("--insecure").start().await?;
        let in_a = envoy(&lab, &["--zone", "a"]).await?;
        let clients: Vec<_> = (0..4).map(|_| lab.traffic(lab.get(URL))).collect();
        ejects(&in_a, 1).await?;
        ensure!(in_a.stat("cluster.default_web_80.upstream_cx_connect_timeout").await? > 0);
        uses(&in_a, &[B1]).await?;
        for traffic in clients {
            traffic.stop().await.flawless()?;
        }
        Ok(())
    });
}

#[test]
fn ejected_or_terminating_pods_serve_when_there_are_no_others() {
    isolated(async |lab| {
        let ready = objects(&[A1], POD_PORT);
        let file = lab.write("objects.yaml", &ready)?;
        let _isoline = lab.isoline(ISOLINE).from(&file).arg("--insecure").start().await?;
        let in_a = envoy(&lab, &["--zone", "a"]).await?;
        let failing = lab.traffic(lab.get(URL));
        ejects(&in_a, 2).await?;
        failing.stop().await;
        let _pods = lab.backend(POD_PORT).await?;
        lab.get(URL).echo().await?;

        let terminating = |text: &str, pod: &str| {
            let conditions = "conditions: {ready: false, serving: true, terminating: true}";
            text.replace(
                &format!("addresses: [{pod}],"),
                &format!("addresses: [{pod}], {conditions},"),
            )
        };
        // New addresses, which have never been ejected.
        let near_is_leaving = terminating(&objects(&[A2], POD_PORT), A2).replace(B1, B2);
        let traffic = lab.traffic(lab.get(URL));
        lab.write("objects.yaml", &near_is_leaving)?;
        uses(&in_a, &[B2]).await?;
        lab.write("objects.yaml", terminating(&near_is_leaving, B2))?;
        uses(&in_a, &[A2, B2]).await?;
        traffic.stop().await.flawless()?;
        Ok(())
    });
}

#[test]
fn a_change_of_hints_alone_reaches_envoy_and_the_flag_turns_hints_off() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let hinted = objects(&[A1], POD_PORT);
        let file = lab.write("objects.yaml", &hinted)?;
        let serve = || lab.isoline(ISOLINE).from(&file).arg("--insecure");
        let isoline = serve().start().await?;
        let bootstrap = lab.bootstrap(ISOLINE, &[]).await?;
        let in_a = lab.spawn_envoy(&bootstrap, &["--service-zone", "a"]).await?;
        in_a.ready().await?;
        let traffic = lab.traffic(lab.get(URL));
        uses(&in_a, &[A1]).await?;

        let swapped = hinted.replace("name: a}", "name: c}").replace("name: b}", "name: a}");
        lab.write("objects.yaml", swapped)?;
        uses(&in_a, &[B1]).await?;

        isoline.terminate().await?;
        let _isoline = serve().arg("--topology-aware-routing=false").start().await?;
        uses(&in_a, &[A1, B1]).await?;
        traffic.stop().await.flawless()?;
        Ok(())
    });
}

#[test]
fn a_nodes_zone_is_looked_up_where_that_is_permitted_and_said_once_where_not() {
    isolated(async |lab| {
        let _pods = lab.backend(POD_PORT).await?;
        let cluster = lab.cluster().await?;
        cluster.install_crds().await?;
        let node = "---\napiVersion: v1\nkind: Node\n\
                    metadata: {name: edge, labels: {topology.kubernetes.io/zone: b}}\n";
        cluster.apply(&(objects(&[A1], POD_PORT) + node)).await?;

        let limited = lab.isoline(ISOLINE).cluster(&cluster).arg("--insecure").start().await?;
        let first = envoy(&lab, &["--node-name", "edge"]).await?;
        let second = envoy(&lab, &["--node-name", "edge"]).await?;
        let traffic = lab.traffic(lab.get(URL));
        uses(&first, &[A1, B1]).await?;
        uses(&second, &[A1, B1]).await?;
        let log = limited.terminate().await?.log;
        let mentions = log.lines().filter(|line| line.to_lowercase().contains("nodes"));
        ensure!(mentions.count() == 1, "{log}");

        let permitted =
            lab.isoline(ISOLINE).arg("--kubeconfig").arg(cluster.kubeconfig(User::Admin));
        let _permitted = permitted.arg("--insecure").start().await?;
        uses(&first, &[B1]).await?;
        traffic.stop().await.flawless()?;
        Ok(())
    });
}
