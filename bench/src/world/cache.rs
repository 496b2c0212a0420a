//! Keeps a loaded etcd folder for each style and size, since loading takes minutes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use isoline_lab::{Cluster, Lab, tools};
use xxhash_rust::xxh3::xxh3_64;

use super::load;
use crate::generator::{Host, Keys, Kind, Style};

/// Starts a cluster of `size` hosts, on a copy in `scratch` of the kept folder.
pub async fn open(
    lab: &Lab,
    isoline: &Path,
    style: Style,
    size: usize,
    scratch: &Path,
) -> Result<Cluster> {
    let kept = keep(lab, isoline, style, size).await?;
    eprintln!("  starting a copy of {}", kept.display());
    let etcd = scratch.join("etcd");
    copy(&kept, &etcd)?;
    let cluster = start(lab, &etcd, &[]).await?;
    // Listing everything also fills the API server's caches, which is no work of the subject's.
    let complete = load::check_complete(&cluster, style, size).await;
    complete.with_context(|| format!("{} may be damaged; delete it", kept.display()))?;
    Ok(cluster)
}

/// The kept folder, loaded now if there is none.
pub async fn keep(lab: &Lab, isoline: &Path, style: Style, size: usize) -> Result<PathBuf> {
    let kept = shelf(style)?.join(size.to_string());
    let lock = File::create(kept.with_extension("lock"))?;
    lock.lock()?;
    if !kept.exists() {
        build(lab, isoline, style, size).await.context("cannot load the cluster")?;
    }
    Ok(kept)
}

/// The folder for clusters of this generator's objects, on this etcd.
fn shelf(style: Style) -> Result<PathBuf> {
    let mut identity = tools::find_kubernetes()?.etcd.canonicalize()?.display().to_string();
    for kind in [Kind::Service, Kind::Slice, Kind::Proxy, Kind::Ingress] {
        identity += &Host::new(Style::TlsIngress(Keys::Ecdsa), 24_999).object(kind)?.to_string();
    }
    let name = format!("{}-{:08x}", style.name(), xxh3_64(identity.as_bytes()) as u32);
    let shelf = tools::project_root().join(".tools/bench").join(name);
    fs::create_dir_all(&shelf).with_context(|| format!("cannot create {}", shelf.display()))?;
    Ok(shelf)
}

/// Grows the largest smaller cluster to `size`. Only a finished one gets its final name.
async fn build(lab: &Lab, isoline: &Path, style: Style, size: usize) -> Result<()> {
    let shelf = shelf(style)?;
    let partial = shelf.join(format!("{size}.partial"));
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    let names =
        fs::read_dir(&shelf)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let base = names.filter_map(|name| name.parse().ok()).filter(|&kept: &usize| kept < size).max();
    if let Some(base) = base {
        copy(&shelf.join(base.to_string()), &partial)?;
    }
    // Neither changes what is stored, and both slow the loading.
    let flags = ["--watch-cache=false", "--enable-priority-and-fairness=false"];
    let cluster = start(lab, &partial, &flags).await?;
    load::create(&cluster, style, base.unwrap_or(0)..size).await?;
    // An Ingress has no status until Envoy's Service has an address.
    if style == Style::Proxy {
        load::write_statuses(lab, isoline, &cluster, size).await?;
    }
    cluster.shut_down().await?;
    Ok(fs::rename(partial, shelf.join(size.to_string()))?)
}

async fn start(lab: &Lab, etcd: &Path, flags: &[&str]) -> Result<Cluster> {
    let cluster = lab.cluster_with(etcd, flags).await?;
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
