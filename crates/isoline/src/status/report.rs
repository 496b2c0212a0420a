//! What a replica says of itself on its debug port. Scripts depend on these keys.

use std::collections::BTreeMap;
use std::time::Duration;

use isoline_kube::Position;
use serde::{Deserialize, Serialize};

use crate::terminal::counted;

/// Longer than Envoy takes to load 25,000 hosts, or the compiler to compile them.
const MOST_LAG: f64 = 5.0;

/// An idle `/debug/watch` sends an empty line this often, which keeps its tunnel open and shows
/// that the replica lives.
pub const HEARTBEAT: Duration = Duration::from_secs(15);

/// `/debug/status`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    pub version: String,
    /// Its election's Lease. Only the replicas of one installation have to agree.
    pub installation: Option<String>,
    pub zone: Option<String>,
    pub ready: bool,
    pub leader: bool,
    /// The time since all its watches were known to be current. `None` when it reads files.
    pub watch_age_seconds: Option<f64>,
    /// How far each of its watches has read.
    pub watches: BTreeMap<String, Position>,
    /// For how long the oldest event has waited for its compiler.
    pub backlog_seconds: f64,
    /// With `--from`, those whose last good content it serves.
    pub broken_files: usize,
    /// Empty until it has read every object.
    pub holdings: Vec<Holding>,
    pub envoys: Vec<Envoy>,
}

impl Report {
    /// The age of its watches, if that is too much.
    fn watch_lag(&self) -> Option<f64> {
        self.watch_age_seconds.filter(|age| *age >= isoline_balance::LAGGING.as_secs_f64())
    }

    pub fn is_backlogged(&self) -> bool {
        self.backlog_seconds >= MOST_LAG
    }

    /// Whether its watches or its compiler are.
    pub fn is_lagging(&self) -> bool {
        self.watch_lag().is_some() || self.is_backlogged()
    }

    /// What it knows to be wrong with itself, each as the rest of a sentence about it.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let watches = self.watch_lag().map(span);
        let backlog = self.is_backlogged().then(|| span(self.backlog_seconds));
        let files = (self.broken_files > 0).then(|| counted(self.broken_files, "broken file"));
        let unready = if self.holdings.is_empty() {
            "has not read every object yet"
        } else {
            "takes no Envoys"
        };
        let all = [
            watches.map(|age| format!("is lagging: a watch has been silent for {age}")),
            backlog.map(|age| format!("is lagging: a change has waited {age} for its compiler")),
            files.map(|files| format!("serves the last good content of {files}; see its log")),
            (!self.ready).then(|| unready.into()),
        ];
        all.into_iter().flatten()
    }
}

/// One gateway's resources of one type.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Holding {
    /// A provisioned gateway's UID, or nothing for the default one.
    pub gateway: String,
    pub r#type: String,
    pub count: usize,
    pub digest: String,
    pub unchanged_seconds: f64,
}

/// `/debug/versions`: the version of each resource of a [`Holding`], and its age in seconds.
pub type Versions = BTreeMap<String, (String, f64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Envoy {
    pub node: String,
    pub address: String,
    pub zone: Option<String>,
    /// The `namespace/name` of its Gateway, unless it serves the default one.
    pub gateway: Option<String>,
    pub version: Option<String>,
    pub protocol: String,
    pub connected_seconds: f64,
    /// The resources whose latest version it has not answered.
    pub pending: usize,
    pub lag_seconds: f64,
    /// The resources that it refuses now.
    pub rejecting: usize,
    /// The first few of those.
    pub rejected: Vec<Rejection>,
    pub last_rejection: Option<LastRejection>,
}

impl Envoy {
    pub fn is_lagging(&self) -> bool {
        self.lag_seconds >= MOST_LAG
    }

    /// Its lag, for a table.
    pub fn lag(&self) -> String {
        if self.pending == 0 { "0".into() } else { span(self.lag_seconds) }
    }

    /// What is wrong with it, each as a sentence.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let Self { node, pending, .. } = self;
        let lag = self.is_lagging().then(|| {
            let (time, owed) = (span(self.lag_seconds), counted(*pending, "resource"));
            format!("Envoy {node} is {time} behind: it has not answered for {owed}.")
        });
        let rejection = self.rejected.iter().map(move |Rejection { resource, message }| {
            format!("Envoy {node} rejects {resource}, and serves what it had before: {message}")
        });
        lag.into_iter().chain(rejection)
    }

    /// Its last rejection, and whether any stands.
    pub fn rejections(&self) -> Option<String> {
        let LastRejection { rejection, seconds_ago } = self.last_rejection.as_ref()?;
        let state = match self.rejecting {
            0 => "mended".into(),
            standing => format!("{standing} standing"),
        };
        Some(format!("{}, {} ago, {state}", rejection.resource, span(*seconds_ago)))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rejection {
    pub resource: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LastRejection {
    #[serde(flatten)]
    pub rejection: Rejection,
    pub seconds_ago: f64,
}

/// One line of `/debug/watch`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sighting {
    /// As `Kind namespace/name`.
    pub object: String,
    /// The time since the object's event reached this replica.
    pub elapsed_seconds: f64,
    #[serde(flatten)]
    pub step: Step,
}

/// How far a change has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "camelCase")]
pub enum Step {
    /// Every later event will be told.
    Watching,
    Received {
        deleted: bool,
    },
    /// `others` counts the events in the same batch, whose resources cannot be told from its own.
    Compiled {
        others: usize,
        faults: Vec<String>,
    },
    /// It goes on once these have been fetched.
    Waiting {
        secrets: Vec<String>,
    },
    /// It changes nothing for Envoy.
    Unchanged,
    Published {
        resources: Vec<String>,
        removed: Vec<String>,
    },
    Accepted {
        envoy: String,
        resources: Vec<String>,
    },
    Rejected {
        envoy: String,
        resources: Vec<String>,
        message: String,
    },
    /// The reader was too slow for some steps.
    Lost {
        count: usize,
    },
    /// One that a later version tells of.
    #[serde(other)]
    Unknown,
}

/// To the microsecond.
pub fn seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}

/// A time in seconds, as people say it.
pub fn span(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.0} h", seconds / 3600.0),
    }
}
