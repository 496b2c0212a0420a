//! `cargo xtask parity`: holds Isoline against a Contour binary, on a real cluster and real Envoys.

mod fixtures;
mod migration;
mod rig;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use isoline_lab::{Lab, isolated_main, tools};

use crate::rig::Rig;

/// Runs the fixtures through Contour and Isoline, and then migrates between them under traffic.
#[derive(Parser)]
#[command(name = "cargo xtask parity", bin_name = "cargo xtask parity", args_override_self = true)]
struct Options {
    /// A Contour v1.33 binary.
    #[arg(long, value_name = "PATH", value_parser = file)]
    contour: PathBuf,
    /// Contour's CRDs, its examples/contour/01-crds.yaml. [default: Isoline's]
    #[arg(long, value_name = "PATH", value_parser = file)]
    crds: Option<PathBuf>,
    /// The Isoline binary. [default: a debug build]
    #[arg(long, value_name = "PATH", value_parser = file)]
    isoline: PathBuf,
    /// Runs one phase alone.
    #[arg(long, value_name = "PHASE")]
    only: Option<Phase>,
    /// The folders of crates/isoline/tests/fixtures to compare. [default: all that have requests]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    fixtures: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Phase {
    /// Compares responses and status.
    Fixtures,
    /// Goes from Contour to Isoline and back.
    Migration,
}

/// What a phase found.
struct Outcome {
    summary: String,
    passed: bool,
}

fn file(path: &str) -> Result<PathBuf> {
    ensure!(Path::new(path).is_file(), "there is no such file");
    Ok(std::path::absolute(path)?)
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = fixtures::choose(&options.fixtures).and_then(|chosen| {
        isolated_main(async |lab| {
            let outcomes = run(&lab, &options, &chosen).await;
            let logs = move_logs(&lab)?;
            println!("\nThe logs are in {}", logs.display());
            conclude(&outcomes?)
        })
    });
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

async fn run(
    lab: &Lab,
    options: &Options,
    chosen: &[isoline_lab::fixture::Fixture],
) -> Result<Vec<Outcome>> {
    let rig = Rig::start(lab, options).await?;
    let mut outcomes = Vec::new();
    if options.only != Some(Phase::Migration) {
        outcomes.push(fixtures::run(&rig, chosen).await?);
    }
    if options.only != Some(Phase::Fixtures) {
        outcomes.push(migration::run(&rig).await?);
    }
    Ok(outcomes)
}

fn conclude(outcomes: &[Outcome]) -> Result<()> {
    let passed = outcomes.iter().all(|outcome| outcome.passed);
    let summaries: Vec<_> = outcomes.iter().map(|outcome| outcome.summary.as_str()).collect();
    println!("Parity {}. {}.", if passed { "holds" } else { "FAILED" }, summaries.join(". "));
    ensure!(passed, "see the lines marked FAILED");
    Ok(())
}

/// The lab would print the end of each after a failure, and there are hundreds.
fn move_logs(lab: &Lab) -> Result<PathBuf> {
    let folder = tools::project_root().join("target/parity");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for entry in fs::read_dir(lab.dir())? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "log") {
            fs::copy(entry.path(), folder.join(entry.file_name()))?;
            fs::remove_file(entry.path())?;
        }
    }
    Ok(folder)
}
