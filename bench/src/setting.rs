//! The command, hardware and versions that stand beside a section's figures.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use isoline_lab::tools;

use crate::options::{Options, Section};
use crate::procfs;

pub fn describe(options: &Options, section: Section) -> Result<String> {
    let kubernetes = tools::find_kubernetes()?;
    let mut versions = Vec::new();
    for (name, program) in [
        ("Isoline", &options.isoline),
        ("kube-apiserver", &kubernetes.api_server),
        ("etcd", &kubernetes.etcd),
        ("Envoy", &tools::find_envoy()?),
    ] {
        versions.push(format!("{name} {}", version(program)?));
    }
    let (command, hardware) = (options.command(section), procfs::hardware()?);
    let mut text = format!("`{command}` on {hardware}; {}.", versions.join(", "));
    if cfg!(debug_assertions) {
        text += " **The benchmark itself is a debug build, which inflates every time.**";
    }
    Ok(text)
}

/// The first thing like `1.2.3` that a program prints when asked for its version.
fn version(program: &Path) -> Result<String> {
    let asked = || format!("`{} --version` gave no version", program.display());
    let output = Command::new(program).arg("--version").output().with_context(asked)?;
    let text = String::from_utf8_lossy(&output.stdout);
    let words = text.split(|c: char| c.is_whitespace() || c == '/');
    let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_numeric());
    let version = words.map(|word| word.trim_start_matches('v')).find(is_version);
    Ok(version.with_context(asked)?.into())
}
