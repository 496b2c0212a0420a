//! Helm and promtool, with which the chart and its alerts are tested.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{is_executable, on_path, store};

/// One program out of a package.
struct Tool {
    program: &'static str,
    entry: &'static str,
    /// Unpacks the package in a scratch folder, and returns the folder that holds the program.
    unpack: fn(&Path) -> Result<PathBuf>,
}

const HELM: Tool = Tool { program: "helm", entry: "helm-4.2.0", unpack: helm_from_conda };
const HELM_PACKAGE: &str = "kubernetes-helm==4.2.0";
const PROMTOOL: Tool = Tool { program: "promtool", entry: "promtool", unpack: promtool_from_apt };

/// `helm` on `PATH`, else the installed one.
pub fn find_helm() -> Result<PathBuf> {
    HELM.find()
}

/// `promtool` on `PATH`, else the installed one.
pub fn find_promtool() -> Result<PathBuf> {
    PROMTOOL.find()
}

/// Like [`find_helm`], but installs it if it is missing.
pub fn install_helm() -> Result<PathBuf> {
    HELM.install()
}

/// Like [`find_promtool`], but installs it if it is missing.
pub fn install_promtool() -> Result<PathBuf> {
    PROMTOOL.install()
}

impl Tool {
    fn find(&self) -> Result<PathBuf> {
        let name = self.program;
        let path = on_path(name).unwrap_or_else(|| store::entry(self.entry).join(name));
        let remedy = "run `cargo xtask install`, or add it to PATH";
        ensure!(is_executable(&path), "{name} is missing: {remedy}");
        Ok(path)
    }

    fn install(&self) -> Result<PathBuf> {
        let name = self.program;
        if on_path(name).is_none() {
            store::install(&store::entry(self.entry), |scratch| {
                let (unpacked, keep) = ((self.unpack)(scratch)?.join(name), scratch.join("keep"));
                fs::create_dir(&keep)?;
                fs::copy(unpacked, keep.join(name)).context("the package lacks it")?;
                Ok(keep)
            })
            .with_context(|| format!("cannot install {name}; add it to PATH"))?;
        }
        self.find()
    }
}

fn helm_from_conda(scratch: &Path) -> Result<PathBuf> {
    let client = store::conda_client().context("there is no micromamba, mamba or conda")?;
    Ok(store::conda(&client, scratch, &[HELM_PACKAGE])?.join("bin"))
}

/// conda-forge's Prometheus lacks it. With package lists of its own, apt needs no root and changes
/// nothing on the machine. It checks the package against the distribution's signature.
fn promtool_from_apt(scratch: &Path) -> Result<PathBuf> {
    ensure!(on_path("apt-get").is_some(), "there is no apt-get");
    let (lists, packages) = (scratch.join("lists"), scratch.join("packages"));
    fs::create_dir_all(lists.join("partial"))?;
    fs::create_dir(&packages)?;
    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        command.current_dir(&packages).arg("-qq");
        command.arg(format!("-oDir::State::Lists={}", lists.display()));
        command.arg(format!("-oDir::Cache={}", scratch.display())).args(arguments);
        command
    };
    store::run(&mut apt(&["update"]))?;
    // Since Debian 13 it has a package of its own.
    if store::run(apt(&["download", "promtool"]).stderr(Stdio::null())).is_err() {
        store::run(&mut apt(&["download", "prometheus"]))?;
    }
    let package = fs::read_dir(&packages)?.next().context("apt-get downloaded nothing")??.path();
    store::run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(scratch.join("root")))?;
    Ok(scratch.join("root/usr/bin"))
}
