//! Running cargo from within `cargo run`.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// `cargo SUBCOMMAND`, at the root of the checkout.
pub fn command(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(isoline_tools::project_root()).arg(subcommand);
    // These describe xtask. Build scripts that watch them, as ring's does, would run again on
    // every switch between xtask and plain cargo.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Builds the program that has its package's name, and returns its path.
pub fn build(package: &str, profile: &str) -> Result<PathBuf> {
    build_program(package, &["--package", package, "--profile", profile])
}

/// Builds `isoline` as it is shipped: from exactly the dependencies in `Cargo.lock`.
pub fn build_release() -> Result<PathBuf> {
    build_program("isoline", &["--package", "isoline", "--release", "--locked"])
}

/// Builds a program from the very dependencies that `cargo xtask test` compiles. Cargo turns on
/// the features that tests ask for only if it builds a test, so this names a small one.
pub fn build_as_for_tests(program: &str) -> Result<PathBuf> {
    build_program(program, &["--workspace", "--test", "lab"])
}

fn build_program(program: &str, selection: &[&str]) -> Result<PathBuf> {
    let output = command("build")
        .args(["--bin", program, "--message-format=json-render-diagnostics"])
        .args(selection)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "cannot build {program}");
    // Settings can move the target folder, so only cargo knows the path.
    let messages = String::from_utf8_lossy(&output.stdout);
    let paths = messages.split(r#""executable":""#).skip(1).filter_map(|it| it.split('"').next());
    let path = paths.map(PathBuf::from).find(|path| path.ends_with(program));
    path.with_context(|| format!("cargo did not say where it put {program}"))
}
