//! The Go toolchain, and what is built with it: the benchmark's baseline and the conformance suite.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{on_path, project_root, store};

const CONDA_ENTRY: &str = "go-1.26";
const CONDA_PACKAGE: &str = "go-nocgo=1.26";

/// Flags that make `go build` quicker.
pub(crate) const WITHOUT_SYMBOLS: [&str; 3] =
    ["-buildvcs=false", "-gcflags=all=-dwarf=false", "-ldflags=-s -w"];

/// `go` from `PATH`, else from conda-forge.
pub fn install_go() -> Result<PathBuf> {
    if let Some(go) = on_path("go") {
        return Ok(go);
    }
    let entry = store::entry(CONDA_ENTRY);
    store::install(&entry, |scratch| {
        let client = store::conda_client().context("Go is missing: install it, or micromamba")?;
        store::conda(&client, scratch, &[CONDA_PACKAGE])
    })?;
    Ok(entry.join("bin/go"))
}

/// The program in `bench/baseline`. Only the first call for its sources needs Go and the network.
pub fn install_baseline() -> Result<PathBuf> {
    let sources = project_root().join("bench/baseline");
    let entry = store::entry(&format!("baseline-{:016x}", digest(&sources)?));
    if !entry.exists() {
        let go = install_go()?;
        store::install(&entry, |scratch| {
            let keep = scratch.join("keep");
            // The tag adds go-control-plane's generated marshalling.
            let build = ["build", "-trimpath", "-buildvcs=false", "-tags=vtprotobuf", "-o"];
            let mut command = Command::new(go);
            command.current_dir(&sources).env("CGO_ENABLED", "0");
            store::run(command.args(build).arg(keep.join("baseline")))?;
            Ok(keep)
        })
        .context("cannot build bench/baseline, which needs Go 1.26")?;
    }
    Ok(entry.join("baseline"))
}

/// A folder with the programs of the module in `conformance`: `conformance`, `dns` and the suite's
/// `echo-basic`. Only the first call for its sources needs Go and the network.
pub fn install_conformance() -> Result<PathBuf> {
    let sources = project_root().join("conformance");
    let entry = store::entry(&format!("conformance-{:016x}", digest(&sources)?));
    if !entry.exists() {
        let go = install_go()?;
        store::install(&entry, |scratch| {
            let keep = scratch.join("keep");
            fs::create_dir(&keep)?;
            let mut command = Command::new(go);
            // As for etcd, so that the two share the compiled standard library.
            command.current_dir(&sources).arg("build").args(WITHOUT_SYMBOLS);
            // Kubernetes' client libraries take most of the build's time and little of the run's.
            for modules in ["k8s.io", "sigs.k8s.io", "github.com"] {
                command.arg(format!("-gcflags={modules}/...=-dwarf=false -N -l"));
            }
            store::run(command.arg("-o").arg(&keep).args(["./...", "tool"]))?;
            Ok(keep)
        })
        .context("cannot build the conformance suite, which needs Go 1.26")?;
    }
    Ok(entry)
}

fn digest(folder: &Path) -> Result<u64> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()));
    let mut paths = entries?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    let mut hasher = DefaultHasher::new();
    for path in paths {
        if path.is_dir() {
            digest(&path)?.hash(&mut hasher);
        } else if path.extension().is_some_and(|it| it == "go" || it == "mod") {
            fs::read(path)?.hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}
