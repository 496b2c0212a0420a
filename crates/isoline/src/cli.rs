//! Parses the command line and runs one subcommand.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::logging::{self, LogFormat};
use crate::{bootstrap, certgen, envoy, serve};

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
    Serve(Box<serve::Args>),
    /// Write the file that Envoy starts from.
    Bootstrap(Box<bootstrap::Args>),
    /// Make a CA, and certificates for both ends of the xDS connection.
    Certgen(Box<certgen::Args>),
    /// Drain an Envoy before its pod ends.
    #[command(subcommand)]
    Envoy(envoy::Command),
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot start threads: {0}")]
    Runtime(#[source] io::Error),
    #[error(transparent)]
    Serve(#[from] serve::Error),
    #[error(transparent)]
    Bootstrap(#[from] bootstrap::Error),
    #[error(transparent)]
    Certgen(#[from] certgen::Error),
    #[error(transparent)]
    Envoy(#[from] envoy::Error),
}

/// More threads would only cost memory: compiling has its own, and the rest is mostly waiting.
const MOST_WORKER_THREADS: usize = 4;

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    let Cli { log_format, command } = Cli::parse();
    logging::start(log_format, matches!(&command, Command::Serve(args) if args.debug));
    let Err(error) = run(command) else { return ExitCode::SUCCESS };
    match log_format {
        LogFormat::Text => _ = writeln!(io::stderr(), "error: {error}"),
        LogFormat::Json => tracing::error!("{error}"),
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<(), Error> {
    match command {
        Command::Serve(args) => Ok(block_on(serve::run(*args))??),
        Command::Bootstrap(args) => Ok(bootstrap::run(*args)?),
        Command::Certgen(args) => Ok(block_on(certgen::run(*args))??),
        Command::Envoy(command) => Ok(block_on(envoy::run(command))??),
    }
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
    use clap::CommandFactory;

    use super::*;

    fn help(subcommands: &str) -> String {
        let mut cli =
            Cli::command().mut_subcommands(|each| each.mut_args(|arg| arg.hide_env_values(true)));
        cli.build();
        let names = subcommands.split(' ');
        let found = names.fold(&mut cli, |parent, name| parent.find_subcommand_mut(name).unwrap());
        found.render_help().to_string()
    }

    #[test]
    fn flags_and_their_defaults_are_stable() {
        Cli::command().debug_assert();
        insta::assert_snapshot!("serve", help("serve"));
        insta::assert_snapshot!("bootstrap", help("bootstrap"));
        insta::assert_snapshot!("certgen", help("certgen"));
        insta::assert_snapshot!("shutdown", help("envoy shutdown"));
        insta::assert_snapshot!("shutdown-manager", help("envoy shutdown-manager"));
    }

    #[test]
    fn a_value_out_of_range_is_refused_with_the_range() {
        let refusal = |flags: &str| {
            let words = ["isoline", "serve"].into_iter().chain(flags.split(' '));
            Cli::try_parse_from(words).err().map(|error| error.to_string()).unwrap_or_default()
        };
        for chance in ["0.021", "-0.001", "NaN", "inf", "1%", ""] {
            let said = refusal(&format!("--envoy-goaway-chance {chance}"));
            assert!(said.contains("from 0 to 0.02"), "{chance}: {said}");
        }
        for chance in ["0", "1e-9", "0.02"] {
            assert_eq!(refusal(&format!("--envoy-goaway-chance {chance}")), "");
        }
        let (age, jitter) =
            ("--envoy-max-connection-duration", "--envoy-max-connection-duration-jitter");
        assert_eq!(refusal(&format!("{age} 10m {jitter} 100%")), "");
        assert!(refusal(&format!("{age} 10m {jitter} 101")).contains("from 0 to 100"));
        assert!(refusal(&format!("{age} 10us")).contains("at least 1ms"));
        assert!(refusal(&format!("{jitter} 10")).contains(&format!("{age} <DURATION>")));
    }

    #[test]
    fn files_and_a_cluster_exclude_each_other() {
        let parsed = Cli::try_parse_from(["isoline", "serve", "--from", "a", "--incluster"]);
        assert_eq!(
            parsed.err().map(|error| error.kind()),
            Some(clap::error::ErrorKind::ArgumentConflict)
        );
    }
}
