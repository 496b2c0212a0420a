//! Isoline beside go-control-plane, and under Envoys that Contour bootstrapped.

use anyhow::{Result, ensure};

mod baseline;
mod comparison;
mod streams;

pub use comparison::run as baselines;
pub use streams::run as streams;

use crate::fleet::{Fleet, Type};

/// Makes sure that a server is not measured on less than the whole cluster.
fn check_complete(fleet: &Fleet, hosts: usize) -> Result<()> {
    for kind in [Type::Cluster, Type::Endpoints] {
        let held = fleet.held(kind);
        ensure!(held >= hosts, "a simulated Envoy has only {held} of type {kind:?}");
    }
    ensure!(fleet.held(Type::Routes) > 0, "a simulated Envoy has no route table");
    Ok(())
}
