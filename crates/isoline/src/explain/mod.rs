//! `isoline explain`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not available in this build")]
    Unavailable,
}

pub async fn run(_args: Args) -> Result<ExitCode, Error> {
    Err(Error::Unavailable)
}
