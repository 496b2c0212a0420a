//! Bad days: restarts, outages, lost connections and bad objects. See `docs/faults.md`.

mod connection;
mod fleet;
mod mutual_tls;
mod objects;
mod outage;
mod rejection;
mod replicas;
mod rolling;
mod status;
mod warming;

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use isoline_lab::{
    Cluster, Envoy, Isoline, Lab, Result, Serve, Tap, Traffic, Value, ensure, eventually,
};

use crate::support::{ISOLINE, check_urls, root};

/// Short, yet longer than a busy machine stalls a leader.
const LEASE: Duration = Duration::from_secs(8);
const ELECTION: [&str; 3] = [
    "--leader-election-lease-duration=8s",
    "--leader-election-renew-deadline=7s",
    "--leader-election-retry-period=500ms",
];

/// A replica that reads the cluster through `tap`.
fn replica(lab: &Lab, tap: &Tap, number: u16) -> Serve {
    let serve = lab.isoline(ISOLINE).arg("--insecure").replica(number);
    serve.arg("--kubeconfig").arg(tap.kubeconfig()).args(ELECTION)
}

/// A replica that reads the folder of a [`Site`](crate::files::Site).
fn site_replica(lab: &Lab, number: u16) -> Serve {
    lab.isoline(ISOLINE).arg("--insecure").replica(number).from(lab.dir().join("site"))
}

/// A ready Envoy on delta ADS, whose control plane is at `address`.
async fn envoy_at(lab: &Lab, address: SocketAddr) -> Result<Envoy> {
    lab.envoy(&lab.bootstrap(ISOLINE, &[&format!("--xds-port={}", address.port())]).await?).await
}

/// Rewrites a JSON file, such as a bootstrap.
fn edit_json(path: &Path, edit: impl FnOnce(&mut Value)) -> Result<()> {
    let mut json: Value = fs::read_to_string(path)?.parse()?;
    edit(&mut json);
    Ok(fs::write(path, json.to_string())?)
}

/// HTTPProxies for `host-0.test` and so on, which lead to the Service `a`.
fn hosts(count: usize) -> String {
    (0..count).map(|n| root(&format!("host-{n}"), &format!("host-{n}.test"), "a")).collect()
}

fn is_status_write(request: &str) -> bool {
    request.starts_with("PUT ") && request.contains("/status")
}

/// Waits until one of Isoline's metrics has this value.
async fn metric_reaches(isoline: &Isoline, selector: &str, wanted: u32) -> Result<()> {
    let check = async || {
        let value = isoline.metric(selector).await?;
        ensure!(value == f64::from(wanted), "it is {value}");
        Ok(())
    };
    isoline.until(&format!("has {selector} at {wanted}"), check).await
}

/// Waits until one of Envoy's statistics has this value.
async fn stat_reaches(envoy: &Envoy, name: &str, wanted: u64) -> Result<()> {
    let check = async || {
        let value = envoy.stat(name).await?;
        ensure!(value == wanted, "it is {value}");
        Ok(())
    };
    envoy.until(&format!("has {name} at {wanted}"), check).await
}

/// Waits until `pod` has served more of the traffic than it has now.
async fn reaches(traffic: &Traffic, pod: &str) -> Result<()> {
    let served = || traffic.report().served_by.get(pod).copied().unwrap_or(0);
    let before = served();
    eventually(&format!("traffic reaches {pod}"), async || {
        ensure!(served() > before, "{:?}", traffic.report());
        Ok(())
    })
    .await
}

/// Lets the traffic run a little longer, and fails if any request ever did.
async fn no_request_failed(traffic: Traffic) -> Result<()> {
    traffic.advance(50).await?;
    traffic.stop().await.flawless().map(drop)
}

/// Waits until both of two Envoys give these outcomes.
///
/// They share their ports, and the kernel picks one for each connection. An Envoy that lags
/// escapes 20 connections in a row once in a million times.
async fn both_follow(lab: &Lab, cases: &[(&str, &str)]) -> Result<()> {
    eventually("both Envoys follow", async || {
        for _ in 0..20 {
            check_urls(lab, cases).await?;
        }
        Ok(())
    })
    .await
}

async fn lease_holder(cluster: &Cluster) -> Result<String> {
    let lease = cluster.get("Lease", "projectcontour/leader-elect").await?;
    Ok(lease["spec"]["holderIdentity"].as_str().unwrap_or_default().into())
}

/// Checks that a replica is alive, is not ready, and refuses xDS connections.
async fn serves_nothing(isoline: &Isoline) -> Result<()> {
    isoline.until("is alive", async || isoline.get("/healthz").expect(200).await).await?;
    isoline.get("/readyz").expect(503).await?;
    let connection = tokio::net::TcpStream::connect(isoline.xds_address()).await;
    ensure!(connection.is_err(), "the xDS port is open");
    Ok(())
}
