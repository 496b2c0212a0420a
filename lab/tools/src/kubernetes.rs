//! etcd and kube-apiserver, from conda-forge or the envtest release archives.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::{etcd, is_executable, setting, store};

const REMEDY: &str = "set KUBEBUILDER_ASSETS to a folder that holds etcd and kube-apiserver";

const CONDA_ENTRY: &str = "kubernetes-1.34.3";
const CONDA_PACKAGES: [&str; 2] = ["etcd==3.4.16", "kubernetes-server==1.34.3"];

const ENVTEST_ENTRY: &str = "envtest-v1.34.1";
const ENVTEST_RELEASES: &str =
    "https://github.com/kubernetes-sigs/controller-tools/releases/download";
const ENVTEST_AMD64: &str = "c8500090806ed5ce4064eeeb2a5666476a5168c1f4ff0eadd54fe59b22c4baa7";

/// The programs of a control plane.
#[derive(Clone, Debug)]
pub struct Kubernetes {
    /// The path of `etcd`.
    pub etcd: PathBuf,
    /// The path of `kube-apiserver`.
    pub api_server: PathBuf,
}

impl Kubernetes {
    fn within(folder: &Path) -> Option<Self> {
        let found = Self { etcd: folder.join("etcd"), api_server: folder.join("kube-apiserver") };
        (is_executable(&found.etcd) && is_executable(&found.api_server)).then_some(found)
    }

    /// Another program of the same release, such as `kube-scheduler`. envtest has no others.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        let path = self.api_server.with_file_name(name);
        ensure!(
            is_executable(&path),
            "{} is missing: set KUBEBUILDER_ASSETS to a folder that also holds it, or unset that, \
             install micromamba and remove .tools",
            path.display()
        );
        Ok(path)
    }
}

/// The programs in `KUBEBUILDER_ASSETS`, else the installed ones.
pub fn find_kubernetes() -> Result<Kubernetes> {
    existing()?.with_context(|| {
        format!("etcd and kube-apiserver are not installed: run `cargo xtask install`, or {REMEDY}")
    })
}

/// Like [`find_kubernetes`], but installs the programs if they are missing.
pub fn install_kubernetes() -> Result<Kubernetes> {
    if existing()?.is_none() {
        install_both()?;
    }
    if find_kubernetes()?.etcd.starts_with(store::entry(CONDA_ENTRY))
        && let Err(error) = etcd::install()
    {
        eprintln!("{error:#}; using etcd 3.4, with which large clusters are listed slowly");
    }
    find_kubernetes()
}

fn install_both() -> Result<()> {
    if let Some(client) = store::conda_client() {
        match store::install(&store::entry(CONDA_ENTRY), |scratch| from_conda(&client, scratch)) {
            Ok(()) => return Ok(()),
            Err(error) => eprintln!("{error:#}; trying the envtest archive"),
        }
    }
    store::install(&store::entry(ENVTEST_ENTRY), from_envtest).with_context(|| {
        format!("cannot install etcd and kube-apiserver (install micromamba, or {REMEDY})")
    })
}

fn existing() -> Result<Option<Kubernetes>> {
    if let Some(folder) = setting("KUBEBUILDER_ASSETS") {
        let found = Kubernetes::within(&crate::project_root().join(&folder));
        ensure!(found.is_some(), "KUBEBUILDER_ASSETS: {folder} lacks etcd or kube-apiserver");
        return Ok(found);
    }
    let conda = Kubernetes::within(&store::entry(CONDA_ENTRY).join("bin"));
    let conda = conda.map(|found| Kubernetes { etcd: etcd::find().unwrap_or(found.etcd), ..found });
    Ok(conda.or_else(|| Kubernetes::within(&store::entry(ENVTEST_ENTRY))))
}

fn from_conda(client: &Path, scratch: &Path) -> Result<PathBuf> {
    let prefix = store::conda(client, scratch, &CONDA_PACKAGES)?;
    ensure!(Kubernetes::within(&prefix.join("bin")).is_some(), "the packages lack the programs");
    Ok(prefix)
}

fn from_envtest(scratch: &Path) -> Result<PathBuf> {
    let (platform, sha256) = match (OS, ARCH) {
        ("linux", "x86_64") => ("linux-amd64", ENVTEST_AMD64),
        _ => bail!("no envtest archive is pinned for {OS} on {ARCH}"),
    };
    let url = format!("{ENVTEST_RELEASES}/{ENVTEST_ENTRY}/{ENVTEST_ENTRY}-{platform}.tar.gz");
    let archive = scratch.join("envtest.tar.gz");
    store::run(
        Command::new("curl")
            .args(["--fail", "--location", "--progress-bar", "--connect-timeout", "20", "--output"])
            .arg(&archive)
            .arg(&url),
    )
    .with_context(|| format!("cannot download {url}"))?;
    store::verify(&archive, sha256)?;
    let keep = scratch.join("keep");
    fs::create_dir(&keep)?;
    store::run(
        Command::new("tar")
            .args(["--extract", "--gzip", "--no-same-owner", "--strip-components=2", "--file"])
            .arg(&archive)
            .current_dir(&keep),
    )?;
    ensure!(Kubernetes::within(&keep).is_some(), "the archive lacks the programs");
    Ok(keep)
}
