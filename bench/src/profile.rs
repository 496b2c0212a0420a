//! Records the subject with `perf`.
//!
//! The benchmark attaches it, because the subject's process id means nothing outside the lab.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use isoline_lab::{Lab, Signal};

/// Runs `work` with `perf` attached to `pid`, and leaves the samples in `file`.
pub async fn record(
    lab: &Lab,
    pid: u32,
    file: &Path,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    fs::create_dir_all(file.parent().context("a profile needs a folder")?)?;
    let mut command = Command::new("perf");
    command.args(["record", "-g", "--freq=9999", "--pid", &pid.to_string(), "--output"]).arg(file);
    let perf = lab.spawn("perf", &mut command)?;
    // It gives no sign of having attached.
    tokio::time::sleep(Duration::from_secs(2)).await;
    ensure!(perf.is_running(), "perf failed: {}", perf.log());
    work.await?;
    perf.signal(Signal::INT)?;
    perf.wait().await?;
    eprintln!("  wrote {}", file.display());
    Ok(())
}
