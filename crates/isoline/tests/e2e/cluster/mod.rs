//! `isoline serve` on a real API server, with only Contour's permissions.
//!
//! An API server takes seconds to start, so each test walks through several steps.

mod crds;
mod gateway;
mod isolation;
mod lifecycle;
mod metrics;
mod provision;
mod requests;
mod scope;
mod startup;
mod status;

use isoline_lab::{Backend, Cluster, Isoline, Lab, Result, Value, ensure, eventually};

use crate::support::{self, ISOLINE, POD_PORT};

/// A cluster with the CRDs and with [`support::services`] in `default`, and the pods.
pub async fn prepare(lab: &Lab) -> Result<(Cluster, Backend)> {
    let cluster = lab.cluster().await?;
    cluster.install_crds().await?;
    cluster.apply(&support::services("default")).await?;
    Ok((cluster, lab.backend(POD_PORT).await?))
}

/// Starts Isoline on the cluster, and waits until it is ready.
pub async fn serve(lab: &Lab, cluster: &Cluster, flags: &[&str]) -> Result<Isoline> {
    lab.isoline(ISOLINE).arg("--insecure").cluster(cluster).args(flags).start().await
}

/// Waits until the HTTPProxy's latest generation has this `currentStatus`, and returns the
/// condition `Valid`.
pub async fn judged(cluster: &Cluster, id: &str, standing: &str) -> Result<Value> {
    eventually(&format!("{id} is {standing}"), async || {
        let proxy = cluster.get("HTTPProxy", id).await?;
        let status = &proxy["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let valid = conditions.find(|condition| condition["type"] == "Valid");
        let valid = valid.cloned().unwrap_or_default();
        let current = valid["observedGeneration"] == proxy["metadata"]["generation"];
        ensure!(current && status["currentStatus"] == standing, "its status is {status}");
        Ok(valid)
    })
    .await
}
