//! From flags, files and objects to a configuration, or to an error.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod coverage;
mod crd;
mod gateway;
mod mistakes;
mod precedence;
mod yaml;

use clap::{Args, Command, FromArgMatches};
use isoline_base::Key;
use isoline_config::{Config, Flags, Given};
use serde_json::{Value, json};

/// Without the variables of whoever runs the tests.
fn command() -> Command {
    Flags::augment_args(Command::new("serve").no_binary_name(true)).mut_args(|arg| arg.env(None))
}

fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Flags {
    Flags::from_arg_matches(&command().try_get_matches_from(words).unwrap()).unwrap()
}

/// The configuration from a file, which an error calls `c.yaml`, and from flags.
fn with_file(yaml: impl AsRef<[u8]>, flags: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("c.yaml");
    std::fs::write(&path, yaml).unwrap();
    let flags = parse(["-c", path.to_str().unwrap()].into_iter().chain(flags.split_whitespace()));
    let config = Given::with_file(&flags).and_then(|given| given.resolve());
    config.map_err(|error| error.to_string().replace(path.to_str().unwrap(), "c.yaml"))
}

/// The configuration from the ContourConfiguration `edge/main`, and from flags.
fn with_object(spec: &Value, flags: &str) -> Result<Config, String> {
    let (flags, json) = (parse(flags.split_whitespace()), json!({"spec": spec}).to_string());
    let given = Given::with_object(&flags, &Key::new("edge", "main"), json.as_bytes());
    given.and_then(|given| given.resolve()).map_err(|error| error.to_string())
}

/// All that has an effect.
fn effect(config: Config) -> String {
    format!("{:?}", Config { warnings: Vec::new(), ..config })
}
