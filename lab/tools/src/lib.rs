//! Finds Envoy, etcd and kube-apiserver, and installs them into the ignored `.tools` folder.
//!
//! This is apart from the lab, and nearly free of dependencies, because `xtask` uses it: whatever
//! `xtask` depends on is compiled a second time, with other features than the workspace's.

mod chart;
mod chromium;
mod envoy;
mod etcd;
mod gateway_api;
mod go;
mod kubernetes;
mod store;

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub use chart::{find_helm, find_promtool, install_helm, install_promtool};
pub use chromium::find_chromium;
pub use envoy::{find_envoy, install_envoy};
pub use gateway_api::{GatewayCrds, install_gateway_crds};
pub use go::{install_baseline, install_conformance, install_go};
pub use kubernetes::{Kubernetes, find_kubernetes, install_kubernetes};

/// The root of the checkout.
pub fn project_root() -> &'static Path {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    here.ancestors().nth(2).unwrap_or(here)
}

/// The first executable of that name on `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|p| is_executable(p))
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// An environment variable, where empty means unset.
fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
