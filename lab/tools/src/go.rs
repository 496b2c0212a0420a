//! The Go toolchain, and the benchmark's baseline that is built with it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{on_path, project_root, store};

const CONDA_ENTRY: &str = "go-1.26";
const CONDA_PACKAGE: &str = "go-nocgo=1.26";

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

fn digest(folder: &Path) -> Result<u64> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()));
    let mut files = entries?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "go" || it == "mod"));
    files.sort();
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::read(file)?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}
