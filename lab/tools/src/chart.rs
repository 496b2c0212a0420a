//! Helm and promtool, with which the chart and its alerts are tested. Both are from conda-forge.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::{is_executable, on_path, store};

/// One static program out of a conda package.
struct Tool {
    program: &'static str,
    package: &'static str,
    version: &'static str,
}

const HELM: Tool = Tool { program: "helm", package: "kubernetes-helm", version: "4.2.0" };
const PROMTOOL: Tool = Tool { program: "promtool", package: "prometheus", version: "2.34.0" };

/// `helm` on `PATH`, else the installed one.
pub fn find_helm() -> Result<PathBuf> {
    HELM.find()
}

/// `promtool` on `PATH`, else the installed one.
pub fn find_promtool() -> Result<PathBuf> {
    PROMTOOL.find()
}

/// Installs whichever of the two is missing.
pub fn install_chart_tools() -> Result<()> {
    [HELM, PROMTOOL].iter().filter(|tool| tool.find().is_err()).try_for_each(Tool::install)
}

impl Tool {
    fn folder(&self) -> PathBuf {
        store::entry(&format!("{}-{}", self.program, self.version))
    }

    fn find(&self) -> Result<PathBuf> {
        let name = self.program;
        let path = on_path(name).unwrap_or_else(|| self.folder().join(name));
        ensure!(is_executable(&path), "{name} is missing: run `cargo xtask install`, or add it to PATH");
        Ok(path)
    }

    fn install(&self) -> Result<()> {
        let Self { program, package, version } = self;
        let client = store::conda_client();
        let client = client.with_context(|| format!("put {program} on PATH, or install micromamba"))?;
        store::install(&self.folder(), |scratch| {
            let prefix = store::conda(&client, scratch, &[&format!("{package}=={version}")])?;
            let keep = scratch.join("keep");
            fs::create_dir(&keep)?;
            fs::copy(prefix.join("bin").join(program), keep.join(program))?;
            Ok(keep)
        })
        .with_context(|| format!("cannot install {program} {version}"))
    }
}
