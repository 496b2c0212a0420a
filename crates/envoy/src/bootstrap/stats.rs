//! Which statistics Envoy keeps. A cluster's are more than half of its memory.

use serde_json::{Value, json};

use super::{Error, Options, xds_stats_name};

/// Which statistics Envoy keeps. Parses from and displays as `full` or `lean`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stats {
    /// All of them, as with Contour.
    #[default]
    Full,
    /// Those of Envoy as a whole, and five for each cluster.
    Lean,
}

/// Of these there is one set in an Envoy, or one for each listener.
const WHOLE_FAMILIES: [&str; 14] = [
    "access_logs.",
    "cluster_manager.",
    "control_plane.",
    "dns.",
    "filesystem.",
    "http.",
    "http1.",
    "http2.",
    "listener.",
    "listener_manager.",
    "overload.",
    "runtime.",
    "server.",
    "tls_inspector.",
];

const FOR_EACH_CLUSTER: [&str; 5] = [
    ".membership_healthy",
    ".membership_total",
    ".upstream_cx_active",
    ".upstream_rq_5xx",
    ".upstream_rq_total",
];

pub(super) fn apply(options: &Options, bootstrap: &mut Value) {
    if options.stats == Stats::Full {
        return;
    }
    let xds = format!("cluster.{}.", xds_stats_name(options));
    let prefixes = WHOLE_FAMILIES.into_iter().chain([&*xds]).map(|it| json!({"prefix": it}));
    let patterns: Vec<_> =
        prefixes.chain(FOR_EACH_CLUSTER.map(|it| json!({"suffix": it}))).collect();
    bootstrap["stats_config"] =
        json!({"stats_matcher": {"inclusion_list": {"patterns": patterns}}});
    // A cluster then costs a worker nothing, and has no traffic statistics, until its first request.
    bootstrap["cluster_manager"] = json!({"enable_deferred_cluster_creation": true});
    bootstrap["deferred_stat_options"] = json!({"enable_deferred_creation_stats": true});
}

impl std::str::FromStr for Stats {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "full" => Ok(Self::Full),
            "lean" => Ok(Self::Lean),
            _ => Err(Error::Stats(text.into())),
        }
    }
}
