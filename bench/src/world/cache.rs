//! Keeps a loaded etcd folder for each size, since loading takes minutes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isoline_lab::{Cluster, Lab, tools};
use xxhash_rust::xxh3::xxh3_64;

use super::{load, manifest};
use crate::generator::Host;

/// Starts a cluster of `size` hosts, on a copy in `scratch` of the kept folder.
pub async fn open(lab: &Lab, binary: &Path, size: usize, scratch: &Path) -> Result<Cluster> {
    let shelf = shelf()?;
    let kept = shelf.join(size.to_string());
    if !kept.exists() {
        build(lab, binary, size, &shelf).await.context("cannot load the cluster")?;
    }
    eprintln!("  starting a copy of {}", kept.display());
    let etcd = scratch.join("etcd");
    copy(&kept, &etcd)?;
    let cluster = start(lab, &etcd).await?;
    // Listing everything also fills the API server's caches, which is no work of the subject's.
    let complete = load::check_complete(&cluster, size).await;
    complete.with_context(|| format!("{} may be damaged; delete it", kept.display()))?;
    Ok(cluster)
}

/// The folder for clusters of this generator's objects, on this etcd.
fn shelf() -> Result<PathBuf> {
    let samples = [0, 24_999].map(|number| manifest(&Host::new(number))).concat();
    let identity = format!("{samples}{}", tools::find_kubernetes()?.etcd.display());
    Ok(tools::project_root().join(format!(".tools/bench/{:016x}", xxh3_64(identity.as_bytes()))))
}

/// Grows the largest smaller cluster to `size`. Only a finished one gets its final name.
async fn build(lab: &Lab, binary: &Path, size: usize, shelf: &Path) -> Result<()> {
    fs::create_dir_all(shelf)?;
    let partial = shelf.join("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    let names = fs::read_dir(shelf)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let base = names.filter_map(|name| name.parse().ok()).filter(|&kept: &usize| kept < size).max();
    if let Some(base) = base {
        copy(&shelf.join(base.to_string()), &partial)?;
    }
    let cluster = start(lab, &partial).await?;
    load::create(&cluster, base.unwrap_or(0)..size).await?;
    load::write_statuses(lab, binary, &cluster, size).await?;
    cluster.shut_down().await?;
    Ok(fs::rename(partial, shelf.join(size.to_string()))?)
}

async fn start(lab: &Lab, etcd: &Path) -> Result<Cluster> {
    let cluster = lab.cluster_with(etcd, &[]).await?;
    cluster.install_crds().await?;
    Ok(cluster)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to).with_context(|| format!("cannot create {}", to.display()))?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() {
            copy(&from, &to)?;
        } else {
            // Flushed now, or the kernel would do it in the middle of a measurement.
            let copied = fs::copy(&from, &to).and_then(|_| fs::File::open(&to)?.sync_all());
            copied.with_context(|| format!("cannot copy {}", from.display()))?;
        }
    }
    Ok(())
}
