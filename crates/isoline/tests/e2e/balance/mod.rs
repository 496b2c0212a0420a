//! Real Envoys move among replicas that share one address.

mod chance;
mod load;
mod service;
mod stale;
mod zones;

use isoline_lab::{Cluster, Context, Envoy, Isoline, Lab, Result, Value, ensure, eventually};

use crate::support::ISOLINE;

async fn replica(lab: &Lab, cluster: &Cluster, index: u16, flags: &[&str]) -> Result<Isoline> {
    lab.isoline(ISOLINE).arg("--insecure").cluster(cluster).replica(index).args(flags).start().await
}

async fn envoy(lab: &Lab, xds_port: &str, flags: &[&str]) -> Result<Envoy> {
    lab.envoy(&lab.bootstrap(ISOLINE, &[&["--xds-port", xds_port], flags].concat()).await?).await
}

/// A metric on each replica; 0 where it has no series.
async fn each(replicas: &[Isoline], selector: &str) -> Result<Vec<u64>> {
    let mut values = Vec::new();
    for replica in replicas {
        values.push(replica.metrics().await?.sum(selector).unwrap_or(0.0) as u64);
    }
    Ok(values)
}

async fn total(replicas: &[Isoline], selector: &str) -> Result<u64> {
    Ok(each(replicas, selector).await?.iter().sum())
}

/// The replicas' entries in the Lease.
async fn entries(cluster: &Cluster) -> Result<serde_json::Map<String, Value>> {
    let lease = cluster.get("Lease", "projectcontour/isoline-balance").await?;
    let text = lease["metadata"]["annotations"]["isoline-replicas"].as_str().context("no text")?;
    Ok(serde_json::from_value(text.parse::<Value>()?["replicas"].take())?)
}

/// Fails if an Envoy moves within about three more turns of each replica.
async fn nothing_moves(cluster: &Cluster, service: &service::Service, replicas: u64) -> Result<()> {
    let (arrivals, before) = (service.arrivals().len(), entries(cluster).await?);
    eventually("the replicas take more turns", async || {
        let now = entries(cluster).await?;
        let beat = |entry: &Value| entry["beat"].as_u64();
        let turns =
            now.iter().filter_map(|(id, entry)| Some(beat(entry)? - beat(before.get(id)?)?));
        ensure!(turns.sum::<u64>() >= 3 * replicas, "too few so far");
        Ok(())
    })
    .await?;
    ensure!(service.arrivals().len() == arrivals, "an Envoy moved");
    Ok(())
}
