//! Parses the command line and runs one subcommand.

mod examples;
#[cfg(test)]
mod tests;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use crate::logging::{self, LogFormat, Verbosity};
use crate::terminal::{self, PrintError};
use crate::{bootstrap, certgen, check, envoy, explain, serve, status, watch};

/// A Kubernetes ingress control plane for Envoy.
#[derive(Parser)]
#[command(name = "isoline", version, args_override_self = true, after_help = examples::ALL)]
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
    #[command(after_help = examples::SERVE)]
    Serve(Box<isoline_config::Flags>),
    /// Find the faults in manifests or in a cluster, without serving them.
    Check(Box<check::Args>),
    /// Say where a request goes, and why.
    Explain(Box<explain::Args>),
    /// Show every replica and Envoy, and whether they are up to date.
    Status(Box<status::Args>),
    /// Write the file that Envoy starts from.
    #[command(after_help = examples::BOOTSTRAP)]
    Bootstrap(Box<bootstrap::Args>),
    /// Make a CA, and certificates for both ends of the xDS connection.
    #[command(after_help = examples::CERTGEN)]
    Certgen(Box<certgen::Args>),
    /// Drain an Envoy before its pod ends.
    #[command(subcommand, after_help = examples::ENVOY)]
    Envoy(envoy::Command),
    /// Connect as an Envoy would, and print what is sent.
    #[command(after_help = examples::CLI)]
    Cli(Box<watch::Args>),
    /// Print a script that completes commands and flags in a shell.
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell.
        shell: Shell,
    },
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
    #[error(transparent)]
    Print(#[from] PrintError),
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
        Command::Completions { shell } => _ = terminal::print(&completions(shell))?,
        Command::Version => {
            _ = terminal::print(concat!("version: ", env!("CARGO_PKG_VERSION"), "\n"))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Into memory, since the generator panics on a closed pipe.
fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown(&Cli::command()), "isoline", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// What the help shows of `command`. The generator would offer the hidden flags too.
fn shown(command: &clap::Command) -> clap::Command {
    let flags: Vec<_> = command.get_arguments().filter(|flag| !flag.is_hide_set()).collect();
    let is_kept = |id| flags.iter().any(|flag| flag.get_id() == id);
    let groups = command.get_groups().filter(|group| group.get_args().all(is_kept));
    let inner = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    // A name must be static, and the process ends after this.
    clap::Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(flags.iter().copied())
        .groups(groups.cloned())
        .subcommands(inner.map(shown))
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
