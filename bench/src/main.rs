//! Measures an Isoline binary from outside its process. `docs/performance.md` gives the method.
//!
//! The `generator` makes objects, a `world` holds them, the `subject` serves them to a `fleet`,
//! and the `scenarios` put what they see into the `report`.

mod api_relay;
mod fleet;
mod generator;
mod options;
mod peers;
mod procfs;
mod profile;
mod real_envoy;
mod report;
mod scenarios;
mod setting;
mod stats;
mod subject;
mod wait;
mod world;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use isoline_lab::{Lab, tools};

use crate::options::{ENVOYS, Options, Section};
use crate::report::{Page, Report};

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
    let page =
        options.write.then(|| Page::in_folder(tools::project_root().join("docs"))).transpose()?;
    if options.only.contains(&Section::Peers) && !options.load {
        // Now, since the lab has no network.
        tools::install_baseline()?;
    }
    isoline_lab::isolated_main(async |lab| {
        // One thread, so that the benchmark never takes more than one core from the subject.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        tokio::task::spawn_blocking(move || runtime.block_on(measure(&lab, &options, page))).await?
    })
}

/// Runs each chosen section, whatever became of those before it.
async fn measure(lab: &Lab, options: &Options, page: Option<Page>) -> Result<()> {
    if options.load {
        return scenarios::load_clusters(lab, options).await;
    }
    let mut broken = Vec::new();
    for &section in &options.only {
        let started = Instant::now();
        eprintln!("section {}", section.name());
        if let Err(error) = measure_section(lab, options, section, page.as_ref()).await {
            eprintln!("  it broke: {error:#}");
            broken.push(format!("{}: {error:#}", section.name()));
        }
        eprintln!("  {} s", started.elapsed().as_secs());
    }
    ensure!(broken.is_empty(), "these sections broke:\n{}", broken.join("\n"));
    Ok(())
}

async fn measure_section(
    lab: &Lab,
    options: &Options,
    section: Section,
    page: Option<&Page>,
) -> Result<()> {
    let isoline = report_of(lab, &Options { subject: None, ..options.clone() }, section).await?;
    println!("{}", isoline.markdown());
    if let Some(page) = page {
        page.write(section, &isoline)?;
    }
    if options.subject.is_some() {
        println!("{}", report_of(lab, options, section).await?.markdown_against(&isoline));
    }
    Ok(())
}

async fn report_of(lab: &Lab, options: &Options, section: Section) -> Result<Report> {
    let mut report = Report::new(setting::describe(options, section)?);
    // No target is set for a fleet of another size.
    report.judged = options.envoys == ENVOYS;
    let outcome = scenarios::run(lab, options, section, &mut report).await;
    if outcome.is_err() {
        eprintln!("The section's figures until it broke:\n\n{}", report.markdown());
    }
    outcome.map(|()| report)
}
