//! The command line.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};

/// Measures Isoline from outside its process, and prints each figure beside its target.
#[derive(Clone, Debug, Parser)]
#[command(name = "isoline-bench", args_override_self = true)]
pub struct Options {
    /// The binary to measure.
    #[arg(long, value_name = "PATH")]
    pub isoline: PathBuf,
    /// The sizes of cluster.
    #[arg(long, value_delimiter = ',', default_value = "1000,8000,25000")]
    #[arg(value_parser = between(1, 250_000))]
    pub hosts: Vec<usize>,
    /// The number of simulated Envoys.
    #[arg(long, default_value_t = 18, value_parser = between(1, 1_000))]
    pub envoys: usize,
    /// The number of pods to replace, in each scenario that times it.
    #[arg(long, default_value_t = 500, value_parser = between(2, 100_000))]
    pub changes: usize,
    /// Runs these scenarios and no others.
    #[arg(long, value_delimiter = ',', value_name = "SCENARIOS")]
    pub only: Vec<Scenario>,
    /// Where Isoline reads the objects.
    #[arg(long, default_value = "cluster")]
    pub source: Source,
    /// Records the endpoints and routes scenarios with `perf`, into this folder.
    #[arg(long, value_name = "FOLDER")]
    pub profile: Option<PathBuf>,
    /// Replaces the results in docs/performance.md.
    #[arg(long, conflicts_with_all = ["only", "profile"])]
    pub write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    /// Time until a replica is ready, and until a new fleet is in sync.
    Start,
    /// Replacing one pod.
    Endpoints,
    /// Changing one route.
    Routes,
    /// Resident memory.
    Memory,
    /// Moving the fleet to another replica.
    Reconnect,
    /// Writes to the API server while nothing changes.
    Idle,
    /// A real Envoy, at the largest size.
    Envoy,
    /// A leader with a backlog of status writes against a follower, at the size nearest 8,000.
    Backlog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Source {
    /// A real etcd and kube-apiserver.
    Cluster,
    /// A folder with a file for each host.
    Files,
}

impl Options {
    /// Puts the sizes in order, and refuses a run that cannot work before it takes minutes to fail.
    pub fn checked(mut self) -> Result<Self> {
        self.hosts.sort_unstable();
        self.hosts.dedup();
        ensure!(self.isoline.is_file(), "--isoline: {} is not a file", self.isoline.display());
        self.isoline = std::path::absolute(&self.isoline)?;
        let possible = self.only.iter().all(|&scenario| self.runs(scenario));
        ensure!(possible, "the idle and backlog scenarios need --source cluster");
        Ok(self)
    }

    pub fn runs(&self, scenario: Scenario) -> bool {
        let needs_cluster = matches!(scenario, Scenario::Idle | Scenario::Backlog);
        (self.only.is_empty() || self.only.contains(&scenario))
            && (self.source == Source::Cluster || !needs_cluster)
    }
}

fn between(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    (least..=most).into()
}
