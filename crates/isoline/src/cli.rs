//! Parses the command line and runs one subcommand.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::logging::{self, LogFormat, Verbosity};
use crate::{bootstrap, certgen, check, envoy, explain, serve, status, watch};

/// A Kubernetes ingress control plane for Envoy.
#[derive(Parser)]
#[command(name = "isoline", version, args_override_self = true)]
struct Cli {
    /// How log lines are written.
    #[arg(long, global = true, value_enum, default_value_t)]
    log_format: LogFormat,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve Envoy its configuration, from a cluster or from files.
    Serve(Box<isoline_config::Flags>),
    /// Find the faults in manifests or in a cluster, without serving them.
    Check(Box<check::Args>),
    /// Say where a request goes, and why.
    Explain(Box<explain::Args>),
    /// Show every replica and Envoy, and whether they are up to date.
    Status(Box<status::Args>),
    /// Write the file that Envoy starts from.
    Bootstrap(Box<bootstrap::Args>),
    /// Make a CA, and certificates for both ends of the xDS connection.
    Certgen(Box<certgen::Args>),
    /// Drain an Envoy before its pod ends.
    #[command(subcommand)]
    Envoy(envoy::Command),
    /// Connect as an Envoy would, and print what is sent.
    Cli(Box<watch::Args>),
    /// Print the version.
    Version,
    /// Contour's. It only says what takes its place, whatever its flags.
    #[command(hide = true, disable_help_flag = true)]
    GatewayProvisioner {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _flags: Vec<OsString>,
    },
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot start threads: {0}")]
    Runtime(#[source] io::Error),
    #[error(transparent)]
    Serve(#[from] serve::Error),
    #[error(transparent)]
    Check(#[from] check::Error),
    #[error(transparent)]
    Explain(#[from] explain::Error),
    #[error(transparent)]
    Status(#[from] status::Error),
    #[error(transparent)]
    Bootstrap(#[from] bootstrap::Error),
    #[error(transparent)]
    Certgen(#[from] certgen::Error),
    #[error(transparent)]
    Envoy(#[from] envoy::Error),
    #[error(transparent)]
    Watch(#[from] watch::Error),
    #[error(
        "there is no separate provisioner: `isoline serve` gives each Gateway of its class its own \
         Envoys; docs/gateway-fleets.md has the steps from Contour's gateway-provisioner"
    )]
    GatewayProvisioner,
}

impl Error {
    /// Where 1 is an answer, as it is for `diff`, a failure to find one is 2.
    fn exit_code(&self) -> ExitCode {
        match self {
            Self::Check(_) | Self::Explain(_) | Self::Status(_) => ExitCode::from(2),
            _ => ExitCode::FAILURE,
        }
    }
}

/// More threads would only cost memory: compiling has its own, and the rest is mostly waiting.
const MOST_WORKER_THREADS: usize = 4;

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let parsed = matches(env::args_os()).and_then(|matches| Cli::from_arg_matches(&matches));
    let Cli { log_format, command } = parsed.unwrap_or_else(|error| error.exit());
    run(command, logging::start(log_format)).unwrap_or_else(|error| {
        match log_format {
            LogFormat::Text => _ = writeln!(io::stderr(), "error: {error}"),
            LogFormat::Json => tracing::error!("{error}"),
        }
        error.exit_code()
    })
}

/// Parses as Contour does: `--no-x` turns a switch off, and an empty variable counts as unset.
fn matches(words: impl Iterator<Item = OsString>) -> Result<ArgMatches, clap::Error> {
    let command = adapt(Cli::command());
    let mut words: Vec<_> = words.collect();
    for word in words.iter_mut().take_while(|word| *word != "--") {
        let negated = word.to_str().and_then(|word| word.strip_prefix("--no-"));
        if let Some(name) = negated.filter(|name| has_switch(&command, name)) {
            *word = format!("--{name}=false").into();
        }
    }
    command.try_get_matches_from(words)
}

fn adapt(command: clap::Command) -> clap::Command {
    command.mut_subcommands(adapt).mut_args(|arg| match arg.get_action() {
        ArgAction::SetTrue => isoline_config::switch(arg).default_value("false"),
        _ if arg.get_env().and_then(env::var_os).is_some_and(|value| value.is_empty()) => {
            arg.env(None)
        }
        _ => arg,
    })
}

fn has_switch(command: &clap::Command, name: &str) -> bool {
    let is_it = |arg: &Arg| arg.get_long() == Some(name) && arg.is_require_equals_set();
    command.get_arguments().any(is_it) || command.get_subcommands().any(|it| has_switch(it, name))
}

fn run(command: Command, verbosity: Verbosity) -> Result<ExitCode, Error> {
    match command {
        Command::Check(args) => return Ok(block_on(check::run(*args))??),
        Command::Explain(args) => return Ok(block_on(explain::run(*args))??),
        Command::Status(args) => return Ok(block_on(status::run(*args))??),
        Command::Serve(flags) => block_on(serve::run(*flags, verbosity))??,
        Command::Bootstrap(args) => bootstrap::run(*args)?,
        Command::Certgen(args) => block_on(certgen::run(*args))??,
        Command::Envoy(command) => block_on(envoy::run(command))??,
        Command::Cli(args) => block_on(watch::run(*args))??,
        Command::GatewayProvisioner { .. } => return Err(Error::GatewayProvisioner),
        Command::Version => _ = writeln!(io::stdout(), "version: {}", env!("CARGO_PKG_VERSION")),
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(task: impl Future<Output = T>) -> Result<T, Error> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MOST_WORKER_THREADS))
        .enable_all()
        .build()
        .map_err(Error::Runtime)?;
    let result = runtime.block_on(task);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn help(subcommands: &str) -> String {
        let mut cli = adapt(Cli::command())
            .mut_subcommands(|each| each.mut_args(|arg| arg.hide_env_values(true)));
        cli.build();
        let names = subcommands.split(' ');
        let found = names.fold(&mut cli, |parent, name| parent.find_subcommand_mut(name).unwrap());
        found.render_help().to_string()
    }

    #[test]
    fn flags_and_their_defaults_are_stable() {
        adapt(Cli::command()).debug_assert();
        insta::assert_snapshot!("serve", help("serve"));
        insta::assert_snapshot!("bootstrap", help("bootstrap"));
        insta::assert_snapshot!("certgen", help("certgen"));
        insta::assert_snapshot!("cli", help("cli"));
        insta::assert_snapshot!("shutdown", help("envoy shutdown"));
        insta::assert_snapshot!("shutdown-manager", help("envoy shutdown-manager"));
    }

    fn parsed(line: &str) -> Result<ArgMatches, clap::Error> {
        matches(["isoline"].into_iter().chain(line.split(' ')).map(Into::into))
    }

    #[test]
    fn a_switch_can_be_turned_off_as_in_contour_or_with_a_value() {
        for (flags, on) in [
            ("--yaml", false),
            ("--pem", true),
            ("--pem=true", true),
            ("--pem=false", false),
            ("--no-pem", false),
            ("--pem --no-pem", false),
            ("--no-pem --pem folder", true),
            ("--pem -- --no-pem", true),
        ] {
            let all = parsed(&format!("certgen {flags}")).unwrap();
            assert_eq!(all.subcommand_matches("certgen").unwrap().get_flag("pem"), on, "{flags}");
        }
        for line in [
            "serve --no-insecure -dc file",
            "cli --no-delta cds a b --nack",
            "version",
            "gateway-provisioner --metrics-addr=:8080 --enable-leader-election",
        ] {
            Cli::from_arg_matches(&parsed(line).unwrap()).unwrap();
        }
        assert!(parsed("serve --no-kubeconfig").is_err());
    }

    #[test]
    fn two_sources_of_objects_or_of_settings_exclude_each_other() {
        for flags in ["--from a --incluster", "-c a --contour-config-name b"] {
            let refusal = parsed(&format!("serve {flags}")).err().map(|error| error.kind());
            assert_eq!(refusal, Some(clap::error::ErrorKind::ArgumentConflict));
        }
    }
}
