//! Fills a cluster with generated hosts.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use isoline_lab::{Cluster, Lab, User, eventually_within};
use memchr::memmem;
use serde_json::json;

use super::writer::write_each;
use crate::generator::{HOSTS_PER_NAMESPACE, Host, Kind, Style};
use crate::{subject, wait};

pub async fn create(cluster: &Cluster, style: Style, numbers: Range<usize>) -> Result<()> {
    eprintln!("  loading hosts {} to {}, for this run and later ones", numbers.start, numbers.end);
    let mut api = cluster.api(User::Admin);
    for number in (0..numbers.end).step_by(HOSTS_PER_NAMESPACE) {
        let metadata = json!({"name": Host::new(style, number).namespace()});
        api.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await?;
    }
    write_each(cluster, numbers, async |writer, number| {
        if (number + 1) % 2_000 == 0 {
            eprintln!("  {} hosts", number + 1);
        }
        writer.create_host(&Host::new(style, number)).await
    })
    .await
}

/// Runs Isoline until every HTTPProxy is valid, as in a cluster that has been in use.
pub async fn write_statuses(
    lab: &Lab,
    binary: &Path,
    cluster: &Cluster,
    size: usize,
) -> Result<()> {
    eprintln!("  waiting for Isoline to write every status");
    let command = subject::serve(lab, binary).cluster(cluster);
    let isoline =
        command.args(["--kubernetes-client-qps=-1", "--disable-leader-election"]).spawn()?;
    let limit = wait::LOAD + Duration::from_millis(100) * size.try_into()?;
    wait::until(limit, Duration::from_secs(2), "every HTTPProxy to be valid", async || {
        ensure!(isoline.is_running(), "Isoline exited");
        if isoline.get("/readyz").expect(200).await.is_err()
            || isoline.metric("isoline_status_pending").await? > 0.0
        {
            return Ok(false);
        }
        Ok(count(&list(cluster, Kind::Proxy).await?, r#""currentStatus":"valid""#) == size)
    })
    .await?;
    isoline.terminate().await.map(drop)
}

pub async fn check_complete(cluster: &Cluster, style: Style, size: usize) -> Result<()> {
    for &kind in style.kinds() {
        // The API server answers 429 until it has filled its cache.
        let listed = async || list(cluster, kind).await;
        let list = eventually_within(wait::LOAD, "the API server lists", listed).await?;
        let found = count(&list, r#""app.kubernetes.io/managed-by":"Helm""#);
        ensure!(found == size, "there are {found} of kind {kind:?}, not {size}");
    }
    Ok(())
}

/// Every object of a kind, as JSON, from the API server's cache and with the subject's permissions.
pub async fn list(cluster: &Cluster, kind: Kind) -> Result<Bytes> {
    let path = kind.collection(None) + "?resourceVersion=0";
    Ok(cluster.api(User::Contour).request("GET", &path, "").await?.ok()?.body)
}

fn count(json: &[u8], text: &str) -> usize {
    memmem::find_iter(json, text).count()
}
