//! The etcd that Kubernetes 1.34 is deployed with, built from its Go module.
//!
//! conda-forge has only 3.4.16. With that, the API server cannot show that its cache is current,
//! so it refuses streaming lists and decodes every current list from etcd.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::go::WITHOUT_SYMBOLS;
use crate::{install_go, is_executable, store};

const MODULE: &str = "go.etcd.io/etcd/server/v3";
const VERSION: &str = "3.6.18";

fn entry() -> PathBuf {
    store::entry(&format!("etcd-{VERSION}"))
}

pub(crate) fn find() -> Option<PathBuf> {
    Some(entry().join("etcd")).filter(|program| is_executable(program))
}

/// The version fixes those of all its dependencies, and Go checks each module's hash.
pub(crate) fn install() -> Result<()> {
    let go = install_go().with_context(|| format!("cannot build etcd {VERSION}"))?;
    store::install(&entry(), |scratch| {
        let run = |args: &[&str]| store::run(Command::new(&go).current_dir(scratch).args(args));
        // `go install` refuses a module that has `replace` directives.
        run(&["mod", "init", "scratch"])?;
        run(&["get", &format!("{MODULE}@v{VERSION}")])?;
        fs::create_dir(scratch.join("keep"))?;
        run(&[&["build", "-o", "keep/etcd"], &WITHOUT_SYMBOLS[..], &[MODULE]].concat())?;
        Ok(scratch.join("keep"))
    })
}
