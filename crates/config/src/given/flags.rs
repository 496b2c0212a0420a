//! The command line of `isoline serve`.

use std::env;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::flag_table::{FLAGS, Flag, NAMESPACE, SWITCH};

/// The flags of `isoline serve` and their environment variables, for clap.
#[derive(Clone, Debug)]
pub struct Flags {
    pub(super) config_path: Option<PathBuf>,
    pub(super) config_name: Option<String>,
    pub(super) from: Vec<PathBuf>,
    /// The namespace that this process runs in.
    pub(super) namespace: String,
    /// Each flag that was given, with its name or that of its variable, and its value.
    pub(super) values: Vec<(&'static Flag, String, String)>,
}

/// Lets a flag that takes no value also be written `--flag=true` or `--flag=false`.
pub fn switch(flag: Arg) -> Arg {
    (flag.action(ArgAction::Set).value_parser(BoolishValueParser::new()).value_name(SWITCH))
        .hide_possible_values(true)
        .hide_default_value(true)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
}

impl Flags {
    pub(super) fn of_file(path: PathBuf) -> Self {
        let (from, values, namespace) = (Vec::new(), Vec::new(), NAMESPACE.into());
        Self { config_path: Some(path), config_name: None, from, namespace, values }
    }
}

impl Flag {
    fn arg(&self) -> Arg {
        let help = match self.default {
            "" => self.help.into(),
            NAMESPACE => format!("{} [default: $CONTOUR_NAMESPACE or {NAMESPACE}]", self.help),
            default => format!("{} [default: {default}]", self.help),
        };
        let arg = Arg::new(self.name).long(self.name).help(help).env(self.env);
        let arg = arg.short((self.name == "debug").then_some('d'));
        if self.value == SWITCH {
            return switch(arg);
        }
        let arg = arg.value_name(self.value).allow_negative_numbers(true);
        if self.value.starts_with("NAMES") { arg.action(ArgAction::Append) } else { arg }
    }

    fn value(&'static self, matches: &ArgMatches) -> Option<(&'static Self, String, String)> {
        let values: Vec<_> = matches.get_raw(self.name)?.map(|it| it.to_string_lossy()).collect();
        let place = match (matches.value_source(self.name), self.env) {
            (Some(ValueSource::EnvVariable), Some(variable)) => format!("${variable}"),
            _ => format!("--{}", self.name),
        };
        Some((self, place, values.join(",")))
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let path = |name| Arg::new(name).long(name).value_name("PATH");
        let file = (path("config-path").short('c').value_parser(value_parser!(PathBuf)))
            .help("The configuration file, which flags override");
        let object = (Arg::new("contour-config-name").long("contour-config-name"))
            .value_name("NAME")
            .conflicts_with_all(["config-path", "from"])
            .help("A ContourConfiguration in this namespace, in place of a file and most flags");
        let from = (path("from").action(ArgAction::Append).value_parser(value_parser!(PathBuf)))
            .conflicts_with_all(["kubeconfig", "incluster"])
            .help("Read this file or folder of manifests, and not a cluster. May be repeated");
        FLAGS.iter().fold(command.args([file, object, from]), |command, (heading, flags)| {
            command.args(flags.iter().map(|flag| flag.arg().help_heading(heading)))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let namespace = env::var("CONTOUR_NAMESPACE").ok().filter(|name| !name.is_empty());
        let name = matches.get_one::<String>("contour-config-name");
        Ok(Self {
            config_path: matches.get_one("config-path").cloned(),
            config_name: name.filter(|name| !name.is_empty()).cloned(),
            from: matches.get_many("from").into_iter().flatten().cloned().collect(),
            namespace: namespace.unwrap_or(NAMESPACE.into()),
            values: Flag::all().filter_map(|flag| flag.value(matches)).collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
