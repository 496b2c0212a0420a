//! Project commands: demo, test, conformance, bench, parity and dist.

mod cargo;
mod demo;
mod dist;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

Commands:
  demo [--port PORT] [--from PATH] [--isoline BINARY]
                  Serve examples/quickstart through a real Envoy, on loopback
  test [ARGS]     Run every test; ARGS go to `cargo test`
  conformance [--core] [TEST...] [ARGS]
                  Run Gateway API's conformance suite; `conformance --help` lists the ARGS
  bench [ARGS]    Measure the release binary; `bench --help` lists the ARGS
  parity --contour PATH [ARGS]
                  Compare with a Contour binary, and migrate from it and back under traffic
  dist [--isoline BINARY] [--out FOLDER]
                  Write the release archive and the packaged chart to target/dist
  install         Only install Envoy, etcd, kube-apiserver, Gateway API's CRDs, Helm and promtool

Each command installs what it lacks into .tools; see docs/testing.md.";

fn main() -> ExitCode {
    match run(&env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<()> {
    let Some((command, rest)) = arguments.split_first() else { bail!("no command\n\n{USAGE}") };
    match command.as_str() {
        "demo" => demo::run(rest),
        "test" => test(rest),
        "conformance" => conformance(rest),
        "bench" => bench(rest),
        "parity" => parity(rest),
        "dist" => dist::run(rest),
        "install" if rest.is_empty() => install_for_tests(),
        "help" | "--help" | "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown command `{}`\n\n{USAGE}", arguments.join(" ")),
    }
}

/// Each flag with its value, whether written as `--flag value` or `--flag=value`.
fn flags(arguments: &[String]) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut words = arguments.iter().map(String::as_str);
    std::iter::from_fn(move || {
        let word = words.next()?;
        Some(match word.split_once('=') {
            Some((flag, value)) => (flag, Some(value)),
            None => (word, words.next()),
        })
    })
}

fn install() -> Result<()> {
    let envoy = isoline_tools::install_envoy()?;
    let kubernetes = isoline_tools::install_kubernetes()?;
    for program in [envoy, kubernetes.etcd, kubernetes.api_server] {
        eprintln!("Using {}", program.display());
    }
    isoline_tools::install_gateway_crds()
}

fn install_for_tests() -> Result<()> {
    install()?;
    // Only the chart's tests need these, and they name the remedy when they fail.
    for install in [isoline_tools::install_helm, isoline_tools::install_promtool] {
        match install() {
            Ok(program) => eprintln!("Using {}", program.display()),
            Err(error) => eprintln!("warning: {error:#}"),
        }
    }
    Ok(())
}

fn test(arguments: &[String]) -> Result<()> {
    install_for_tests()?;
    let names_package = |a: &String| a.starts_with("-p") || a.starts_with("--package");
    let mut command = cargo::command("test");
    if !arguments.iter().take_while(|a| *a != "--").any(names_package) {
        command.arg("--workspace");
    }
    Err(command.args(arguments).exec()).context("cannot run cargo")
}

fn conformance(arguments: &[String]) -> Result<()> {
    install()?;
    let driver = cargo::build_as_for_tests("isoline-conformance")?;
    let mut command = Command::new(driver);
    if !arguments.iter().any(|a| a.starts_with("--isoline") || a == "--help" || a == "-h") {
        command.arg("--isoline").arg(cargo::build_as_for_tests("isoline")?);
    }
    Err(command.args(arguments).exec()).context("cannot run isoline-conformance")
}

fn bench(arguments: &[String]) -> Result<()> {
    install()?;
    // Apart, so that the measured binary has exactly the features that users' builds have.
    let isoline = cargo::build("isoline", "release")?;
    let bench = cargo::build("isoline-bench", "release")?;
    let error = Command::new(bench).arg("--isoline").arg(isoline).args(arguments).exec();
    Err(error).context("cannot run isoline-bench")
}

fn parity(arguments: &[String]) -> Result<()> {
    install()?;
    let isoline = cargo::build("isoline", "dev")?;
    let parity = cargo::build("isoline-parity", "dev")?;
    let error = Command::new(parity).arg("--isoline").arg(isoline).args(arguments).exec();
    Err(error).context("cannot run isoline-parity")
}
