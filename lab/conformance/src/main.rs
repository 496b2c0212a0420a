//! `cargo xtask conformance`: Gateway API's own suite, against Isoline and Envoy in a lab cluster.

mod results;
mod site;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use isoline_lab::{Lab, Node, User, isolated_main, tools};

use crate::results::Results;
use crate::site::Site;

/// Reserved for documentation, so the load balancer does not have it.
const UNUSABLE_ADDRESS: &str = "192.0.2.1";

/// Runs Gateway API's conformance suite, and writes its report and all logs to target/conformance.
#[derive(Parser)]
#[command(name = "cargo xtask conformance", bin_name = "cargo xtask conformance")]
#[command(args_override_self = true)]
struct Options {
    /// The tests to run, such as HTTPRouteSimpleSameNamespace. [default: all]
    #[arg(value_name = "TEST", conflicts_with = "core")]
    tests: Vec<String>,
    /// Runs only the core tests of the five profiles.
    #[arg(long)]
    core: bool,
    /// Isoline's layout of Envoy's resources. [default: standard]
    #[arg(long, value_parser = ["standard", "sharded"])]
    layout: Option<String>,
    /// The Isoline binary. [default: a debug build]
    #[arg(long, value_name = "PATH", value_parser = file)]
    isoline: PathBuf,
    /// Gives up each of the suite's waits after this long, so that failures come sooner.
    #[arg(long, value_name = "SECONDS")]
    patience: Option<u32>,
}

fn file(path: &str) -> Result<PathBuf> {
    ensure!(Path::new(path).is_file(), "there is no such file");
    Ok(std::path::absolute(path)?)
}

fn output() -> PathBuf {
    tools::project_root().join("target/conformance")
}

fn main() -> ExitCode {
    match conclude(&Options::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn conclude(options: &Options) -> Result<bool> {
    let programs = tools::install_conformance()?;
    let names = test_names(&programs)?;
    for name in &options.tests {
        ensure!(names.contains(name), "there is no test {name}; there are {}", names.join(" "));
    }
    // An earlier run's results must not pass for this one's, even if the lab never starts.
    if output().exists() {
        fs::remove_dir_all(output())?;
    }
    fs::create_dir_all(output())
        .with_context(|| format!("cannot create {}", output().display()))?;

    let outcome = isolated_main(async |lab| {
        let outcome = run(&lab, options, &programs).await;
        move_logs(&lab)?;
        outcome
    });
    if let Err(error) = &outcome {
        eprintln!("error: {error:#}");
    }
    let results = Results::read(&output()).completed(&names);
    println!("\nThe report and the logs are in {}", output().display());
    print!("{results}");
    Ok(outcome.is_ok() && results.are_good())
}

fn test_names(programs: &Path) -> Result<Vec<String>> {
    let listed = Command::new(programs.join("conformance")).arg("-list").output()?;
    ensure!(listed.status.success(), "{}", String::from_utf8_lossy(&listed.stderr));
    Ok(String::from_utf8(listed.stdout)?.lines().map(Into::into).collect())
}

async fn run(lab: &Lab, options: &Options, programs: &Path) -> Result<()> {
    println!("Starting the cluster and Isoline");
    let site = Site::start(lab, options, programs).await?;
    let mut command = suite(options, programs);
    let suite =
        lab.spawn("suite", command.env("KUBECONFIG", site.cluster.kubeconfig(User::Admin)))?;
    println!("Starting the suite's Gateways and backends");
    let (mut shown, mut running) = (0, true);
    while running {
        tokio::time::sleep(Duration::from_millis(200)).await;
        running = suite.is_running();
        shown = Results::read(&output()).show_progress(shown);
    }
    let finished = suite.wait().await?;
    let results = Results::read(&output());
    results.explain_failures(&finished.log);
    // Such as when its base manifests never become ready.
    let unexplained = !finished.status.success() && !results.has_failure();
    ensure!(
        !unexplained,
        "the suite failed outside its tests:\n{}",
        results::end_of(&finished.log)
    );
    site.check_isoline().await
}

fn suite(options: &Options, programs: &Path) -> Command {
    let mut command = Command::new(programs.join("conformance"));
    // A proxy of the user's would be sent the suite's requests.
    command.env_clear().current_dir(output());
    // The suite retries after a second, which costs nothing while other tests run.
    command.args(["-test.v", "-test.parallel=8", "-test.timeout=2h"]);
    command.args(["-results", results::FILE, "-report-output=report.yaml"]);
    command.args(["-gateway-class", site::CLASS, "-cleanup-base-resources=false"]);
    command.args(["-usable-address", &Node::STATIC_ADDRESS.to_string()]);
    command.args(["-unusable-address", UNUSABLE_ADDRESS]);
    command.args(["-organization=isoline", "-project=isoline", "-url=none", "-contact=none"]);
    command.args(["-version", env!("CARGO_PKG_VERSION")]);
    command.args(["-only", &options.tests.join(",")]).arg(format!("-core={}", options.core));
    command.args(options.patience.map(|seconds| format!("-patience={seconds}s")));
    command
}

/// The lab would print the end of each after a failure, and there are hundreds.
fn move_logs(lab: &Lab) -> Result<()> {
    for entry in fs::read_dir(lab.dir())? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "log") {
            fs::copy(entry.path(), output().join(entry.file_name()))?;
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
