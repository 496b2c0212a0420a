//! Gateway API's CRDs, from its Go module.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{install_go, store};

const MODULE: &str = "sigs.k8s.io/gateway-api";
const CHANNELS: [&str; 2] = ["standard", "experimental"];

struct Release {
    version: &'static str,
    /// As in `go.sum`.
    sum: &'static str,
}

/// The conformance suite refuses any version but its own, which `conformance/go.mod` names.
const CURRENT: Release =
    Release { version: "v1.6.3", sum: "h1:lKpJa5bGlraC/QeACvCpsHLdmO6y0iKfzVl6gzaFEYc=" };
const CONTOURS: Release =
    Release { version: "v1.3.0", sum: "h1:q6okN+/UKDATola4JY7zXzx40WO4VISk7i9DIfOvr9M=" };

/// A set of Gateway API's CRDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GatewayCrds {
    /// The standard channel of v1.6.
    Standard,
    /// The experimental channel of v1.6.
    Experimental,
    /// The standard channel of v1.3: GatewayClass, Gateway, HTTPRoute, GRPCRoute, ReferenceGrant.
    OldStandard,
    /// The experimental channel of v1.3, which Contour v1.33 ships. It has no ListenerSet, and
    /// the other route kinds and BackendTLSPolicy are alpha.
    OldExperimental,
}

impl GatewayCrds {
    /// The installed files. Each holds one CRD and is named `GROUP_PLURAL.yaml`.
    pub fn files(self) -> Result<Vec<PathBuf>> {
        let [standard, experimental] = CHANNELS;
        let (release, channel) = match self {
            Self::Standard => (CURRENT, standard),
            Self::Experimental => (CURRENT, experimental),
            Self::OldStandard => (CONTOURS, standard),
            Self::OldExperimental => (CONTOURS, experimental),
        };
        let entries = fs::read_dir(release.entry().join(channel))
            .context("Gateway API's CRDs are not installed: run `cargo xtask install`")?;
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        files.sort();
        Ok(files)
    }
}

/// Downloads the files of every [`GatewayCrds`], unless they are installed.
pub fn install_gateway_crds() -> Result<()> {
    for release in [CURRENT, CONTOURS].iter().filter(|release| !release.entry().exists()) {
        let go = install_go().context("cannot download Gateway API's CRDs")?;
        store::install(&release.entry(), |scratch| release.fetch(&go, scratch))?;
    }
    Ok(())
}

impl Release {
    fn entry(&self) -> PathBuf {
        store::entry(&format!("gateway-api-{}", self.version))
    }

    fn fetch(&self, go: &Path, scratch: &Path) -> Result<PathBuf> {
        let module = format!("{MODULE}@{}", self.version);
        let mut command = Command::new(go);
        command.current_dir(scratch).args(["mod", "download", "-json", &module]);
        let output = command.stderr(Stdio::inherit()).output().context("cannot run go")?;
        let answer = String::from_utf8_lossy(&output.stdout);
        ensure!(output.status.success(), "cannot download {module}: {answer}");
        let field = |name: &str| {
            let (_, rest) = answer.split_once(&format!("\"{name}\": \""))?;
            Some(rest.split_once('"')?.0)
        };
        ensure!(field("Sum") == Some(self.sum), "{module} lacks the pinned sum {}", self.sum);
        let source = Path::new(field("Dir").context("go did not say where it put the module")?);
        let keep = scratch.join("keep");
        for channel in CHANNELS {
            fs::create_dir_all(keep.join(channel))?;
            for entry in fs::read_dir(source.join("config/crd").join(channel))? {
                let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
                let text = fs::read_to_string(path)?;
                if text.lines().any(|line| line == "kind: CustomResourceDefinition") {
                    fs::write(keep.join(channel).join(name), text)?;
                }
            }
        }
        Ok(keep)
    }
}
