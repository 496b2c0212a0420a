//! Measures an Isoline binary from outside its process. `docs/performance.md` gives the method.
//!
//! The `generator` makes objects, a `world` holds them, the `subject` serves them to a `fleet`,
//! and the `scenarios` put what they see into the `report`.

mod api_relay;
mod fleet;
mod generator;
mod options;
mod procfs;
mod profile;
mod report;
mod scenarios;
mod stats;
mod subject;
mod wait;
mod world;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use isoline_lab::{Lab, tools};

use crate::options::{Options, Scenario, Source};
use crate::report::Report;

fn main() -> ExitCode {
    match measure_in_lab() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn measure_in_lab() -> Result<()> {
    let options = Options::parse().checked()?;
    let report = describe_run(&options)?;
    if options.write {
        page_with("")?;
    }
    isoline_lab::isolated_main(async |lab| {
        // One thread, so that the benchmark never takes more than one core from the subject.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        tokio::task::spawn_blocking(move || runtime.block_on(measure(lab, options, report))).await?
    })
}

async fn measure(lab: Lab, options: Options, mut report: Report) -> Result<()> {
    for &hosts in &options.hosts {
        let outcome = scenarios::run(&lab, &options, hosts, &mut report).await;
        if outcome.is_err() {
            eprintln!("The run broke. Its figures until then:\n\n{}", report.markdown());
        }
        outcome.with_context(|| format!("at {hosts} hosts"))?;
    }
    let results = report.markdown();
    println!("{results}");
    if options.write {
        fs::write(page_path(), page_with(&results)?).context("cannot write the results")?;
    }
    Ok(())
}

fn page_path() -> PathBuf {
    tools::project_root().join("docs/performance.md")
}

fn page_with(results: &str) -> Result<String> {
    let page = fs::read_to_string(page_path()).map_err(Into::into);
    let spliced = page.and_then(|page| report::splice(&page, results));
    spliced.with_context(|| format!("cannot put results in {}", page_path().display()))
}

fn describe_run(options: &Options) -> Result<Report> {
    let mut report = Report::default();
    let Options { envoys, changes, .. } = options;
    let hosts: Vec<_> = options.hosts.iter().map(usize::to_string).collect();
    let source = if options.source == Source::Files { " --source files" } else { "" };
    let flags =
        format!("--hosts {} --envoys {envoys} --changes {changes}{source}", hosts.join(","));
    report.note("Command", format!("`cargo xtask bench {flags}`"));
    report.note("Hardware", procfs::hardware()?);
    report.note("Isoline", version(&options.isoline)?);
    if options.source == Source::Cluster {
        let kubernetes = tools::find_kubernetes()?;
        report.note("kube-apiserver", version(&kubernetes.api_server)?);
        report.note("etcd", version(&kubernetes.etcd)?);
    }
    if options.runs(Scenario::Envoy) {
        report.note("Envoy", version(&tools::find_envoy()?)?);
    }
    if cfg!(debug_assertions) {
        report.note("Warning", "the benchmark itself is a debug build, which inflates every time");
    }
    Ok(report)
}

/// The first thing like `1.2.3` that a program prints when asked for its version.
fn version(program: &Path) -> Result<String> {
    let asked = || format!("`{} --version` gave no version", program.display());
    let output = Command::new(program).arg("--version").output().with_context(asked)?;
    ensure!(output.status.success(), asked());
    let text = String::from_utf8_lossy(&output.stdout);
    let words = text.split(|c: char| c.is_whitespace() || c == '/');
    let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_numeric());
    let version = words.map(|word| word.trim_start_matches('v')).find(is_version);
    Ok(version.with_context(asked)?.into())
}
