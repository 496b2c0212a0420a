//! `isoline explain`.

mod against_envoy;
mod answers;
mod cluster;
mod generator;
mod guide;
mod terminal;

use std::process::Command;

use isoline_explain::Explanation;
use isoline_lab::{Finished, Lab, Result};

use crate::support::ISOLINE;

/// Runs `isoline explain` in the lab's folder, with arguments as a shell would split them.
async fn explain(lab: &Lab, arguments: &str) -> Result<Finished> {
    let mut command = Command::new(ISOLINE);
    command.env_clear().env("HOME", lab.dir()).current_dir(lab.dir()).arg("explain");
    lab.spawn("explain", command.args(shlex::split(arguments).unwrap_or_default()))?.wait().await
}

async fn explanation(lab: &Lab, arguments: &str) -> Result<Explanation> {
    let Finished { log, .. } = explain(lab, &format!("{arguments} -o json")).await?;
    serde_json::from_str(&log)
        .map_err(|error| std::io::Error::other(format!("{error}: {log}")).into())
}
