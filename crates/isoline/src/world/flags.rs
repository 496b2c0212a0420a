//! The flags of `isoline serve`, for commands that only read.

use std::env;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command};
use isoline_config::{Config, Given, object_path};
use isoline_kube::Access;

use super::Error;

/// Those that decide what is read and what it means.
const SHOWN: [&str; 11] = [
    "config-path",
    "contour-config-name",
    "from",
    "kubeconfig",
    "incluster",
    "ingress-class-name",
    "root-namespaces",
    "watch-namespaces",
    "disable-feature",
    "gateway-controller-name",
    "envoy-layout",
];

/// Takes every flag of `isoline serve`, so that a Deployment's arguments can be pasted, but shows
/// in the help only those that matter to routing.
#[derive(Clone, Debug)]
pub struct Flags {
    serve: isoline_config::Flags,
    names_cluster: bool,
}

impl Flags {
    /// The settings. Unless a flag names the cluster, `$KUBECONFIG` does, as for kubectl.
    /// `context` is one of that kubeconfig's, in place of its current one.
    pub async fn load(&self, context: Option<&str>) -> Result<Config, Error> {
        let access_by = |configured| match (self.access(configured), context) {
            (Access::Kubeconfig(path), Some(name)) => Access::Context(path, name.into()),
            (access, _) => access,
        };
        let given = match self.serve.object()? {
            None => Given::with_file(&self.serve)?,
            Some((key, access)) => {
                match isoline_kube::read_object(access_by(access), &object_path(&key)).await {
                    Ok(json) => Given::with_object(&self.serve, &key, &json)?,
                    Err(cause) => return Err(Error::Object(key, cause)),
                }
            }
        };
        let mut config = given.resolve()?;
        config.cluster.access = access_by(config.cluster.access);
        Ok(config)
    }

    /// A configuration file is written for a pod, so its `incluster` and `kubeconfig` do not count.
    fn access(&self, configured: Access) -> Access {
        if self.names_cluster {
            return configured;
        }
        let listed = env::var_os("KUBECONFIG").unwrap_or_default();
        let first = env::split_paths(&listed).find(|path| !path.as_os_str().is_empty());
        let in_home = || -> PathBuf { env::home_dir().unwrap_or_default().join(".kube/config") };
        Access::Kubeconfig(first.unwrap_or_else(in_home))
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let serve = isoline_config::Flags::augment_args(Command::new("serve"));
        let adapt = |flag: &Arg| {
            let flag = flag.clone().hide(!SHOWN.contains(&flag.get_id().as_str()));
            let flag = flag.help_heading("What is read, as in `isoline serve`").display_order(0);
            match flag.get_id().as_str() {
                // The letter is curl's, for a request's data.
                "debug" => flag.short(None),
                "kubeconfig" => {
                    flag.help("The cluster to read [default: $KUBECONFIG or ~/.kube/config]")
                }
                _ => flag,
            }
        };
        command.args(serve.get_arguments().map(adapt))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            serve: isoline_config::Flags::from_arg_matches(matches)?,
            names_cluster: ["kubeconfig", "incluster"].iter().any(|id| matches.contains_id(id)),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
