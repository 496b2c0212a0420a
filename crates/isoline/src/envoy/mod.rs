//! `isoline envoy`: the two commands that drain an Envoy before its pod ends.
//!
//! ```text
//! the sidecar's preStop hook ─▶ shutdown ─▶ admin socket: fail /ready, count connections
//!                                  └─▶ ready file ─▶ shutdown-manager ◀─ Envoy's preStop hook
//! ```

mod admin;
mod manager;
mod shutdown;

use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio::signal::unix::{SignalKind, signal};

const READY_FILE: &str = "/admin/ok";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turn Envoy unready, wait until its clients have left, and write the ready file.
    Shutdown(shutdown::Args),
    /// Serve /shutdown, which answers once the ready file is there.
    ShutdownManager(manager::Args),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot handle signals: {0}")]
    Signals(#[source] io::Error),
    #[error("cannot listen on port {0}: {1}; free the port, or change --serve-port")]
    Listen(u16, #[source] io::Error),
    #[error("cannot write {0}, which lets Envoy stop: {1}; check --ready-file")]
    ReadyFile(PathBuf, #[source] io::Error),
}

/// Runs until the command is done, or until SIGTERM or SIGINT.
pub async fn run(command: Command) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    match command {
        Command::Shutdown(args) => shutdown::run(args, stop).await,
        Command::ShutdownManager(args) => manager::run(args, stop).await,
    }
}

/// The volume outlives a container, and a file from an earlier drain would cut the next one short.
fn remove_stale(ready_file: &Path) {
    let file = ready_file.display();
    match fs::remove_file(ready_file) {
        Ok(()) => tracing::info!(%file, "removed the ready file of an earlier drain"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => tracing::warn!(%file, %error, "cannot remove an earlier ready file"),
    }
}
