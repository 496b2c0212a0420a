//! Project commands: demo, test, conformance, bench and parity.

mod cargo;
mod demo;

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
  install         Only install Envoy, etcd, kube-apiserver and Gateway API's CRDs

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
        "install" if rest.is_empty() => install(),
        "help" | "--help" | "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("unknown command `{}`\n\n{USAGE}", arguments.join(" ")),
    }
}

fn install() -> Result<()> {
    let envoy = isoline_tools::install_envoy()?;
    let kubernetes = isoline_tools::install_kubernetes()?;
    for program in [envoy, kubernetes.etcd, kubernetes.api_server] {
        eprintln!("Using {}", program.display());
    }
    isoline_tools::install_gateway_crds()
}

fn test(arguments: &[String]) -> Result<()> {
    install()?;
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
