//! Fills a cluster with generated hosts.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use isoline_lab::{Api, Cluster, Lab, User, eventually};
use memchr::memmem;
use serde_json::{Value, json};

use crate::generator::{Host, Kind};
use crate::{subject, wait};

const CONNECTIONS: usize = 8;

pub async fn create(cluster: &Cluster, numbers: Range<usize>) -> Result<()> {
    eprintln!("  loading hosts {} to {}, for this run and later ones", numbers.start, numbers.end);
    let namespaces: BTreeSet<_> = numbers.clone().map(|n| Host::new(n).namespace()).collect();
    let mut api = cluster.api(User::Admin);
    for name in namespaces {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        wait::within(wait::STEP, "the API server", api.apply(&namespace)).await?;
    }
    let share = async |connection| {
        let mut api = cluster.api(User::Admin);
        for number in numbers.clone().skip(connection).step_by(CONNECTIONS) {
            let host = Host::new(number);
            for kind in Kind::ALL {
                let collection = kind.collection(Some(&host.namespace()));
                let path = format!("{collection}?fieldManager={}", kind.field_manager());
                post(&mut api, &path, &host.object(kind)).await?;
            }
            if (number + 1) % 2_000 == 0 {
                eprintln!("  {} hosts", number + 1);
            }
        }
        anyhow::Ok(())
    };
    try_join_all((0..CONNECTIONS).map(share)).await.map(drop)
}

async fn post(api: &mut Api, path: &str, object: &Value) -> Result<()> {
    let request = api.request("POST", path, object.to_string());
    let response = wait::within(wait::STEP, "the API server", request).await?;
    response.ok().with_context(|| format!("POST {path}")).map(drop)
}

/// Runs the subject until every HTTPProxy is valid, as in a cluster that has been in use.
pub async fn write_statuses(
    lab: &Lab,
    binary: &Path,
    cluster: &Cluster,
    size: usize,
) -> Result<()> {
    eprintln!("  waiting for Isoline to write every status");
    let isoline = subject::serve(lab, binary).cluster(cluster).start().await?;
    let limit = wait::STEP * 2 + Duration::from_millis(50) * size.try_into()?;
    wait::until(limit, Duration::from_secs(1), "every HTTPProxy to be valid", async || {
        if isoline.metric("isoline_status_pending").await? > 0.0 {
            return Ok(false);
        }
        Ok(count(&list(cluster, Kind::Proxy).await?, r#""currentStatus":"valid""#) == size)
    })
    .await?;
    isoline.terminate().await.map(drop)
}

pub async fn check_complete(cluster: &Cluster, size: usize) -> Result<()> {
    for kind in Kind::ALL {
        // The API server answers 429 until it has filled its cache.
        let list = eventually("the API server lists", async || list(cluster, kind).await).await?;
        let found = count(&list, r#""app.kubernetes.io/managed-by":"Helm""#);
        ensure!(found == size, "there are {found} of kind {kind:?}, not {size}");
    }
    Ok(())
}

/// Every object of a kind, as JSON, from the API server's cache.
pub async fn list(cluster: &Cluster, kind: Kind) -> Result<Bytes> {
    let (mut api, path) = (cluster.api(User::Admin), kind.collection(None) + "?resourceVersion=0");
    Ok(wait::within(wait::LOAD, "a list", api.request("GET", &path, "")).await?.ok()?.body)
}

fn count(json: &[u8], text: &str) -> usize {
    memmem::find_iter(json, text).count()
}
