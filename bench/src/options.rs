//! The command line.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};

/// The size at which most targets are set.
pub const HOSTS: usize = 25_000;
/// The fleet for which targets are set.
pub const ENVOYS: usize = 18;
const CHANGES: usize = 500;
pub const SOAK_SECONDS: usize = 20 * 60;

/// Measures Isoline from outside its process, and prints each figure beside its target.
#[derive(Clone, Debug, Parser)]
#[command(name = "isoline-bench", args_override_self = true)]
pub struct Options {
    /// The Isoline binary.
    #[arg(long, value_name = "PATH")]
    pub isoline: PathBuf,
    /// Also measures this binary, which must take Contour's flags, and compares the two.
    #[arg(long, value_name = "PATH")]
    pub subject: Option<PathBuf>,
    /// Runs these sections and no others.
    #[arg(long, value_delimiter = ',', value_name = "SECTIONS")]
    pub only: Vec<Section>,
    /// The main size of cluster. Every other size and count keeps its proportion to it.
    #[arg(long, default_value_t = HOSTS, value_parser = between(100, 100_000))]
    pub hosts: usize,
    /// The number of simulated Envoys.
    #[arg(long, default_value_t = ENVOYS, value_parser = between(1, 1_000))]
    pub envoys: usize,
    /// The number of pods to replace, where they are replaced one at a time.
    #[arg(long, default_value_t = CHANGES, value_parser = between(2, 10_000))]
    pub changes: usize,
    /// The length of the soak.
    #[arg(long, default_value_t = SOAK_SECONDS, value_parser = between(1, 86_400))]
    pub soak_seconds: usize,
    /// Records the scenarios of the section `changes` with `perf`, into this folder.
    #[arg(long, value_name = "FOLDER")]
    pub profile: Option<PathBuf>,
    /// Replaces the tables and charts of the sections that ran, in docs/performance.md.
    #[arg(long, conflicts_with_all = ["subject", "profile"])]
    pub write: bool,
    /// Loads the clusters that later runs copy, and measures nothing.
    #[arg(long, conflicts_with_all = ["subject", "only", "write"])]
    pub load: bool,
}

/// A part of the benchmark that starts afresh, so that it gives the same figures when run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Section {
    /// A cold start, against downloading the lists.
    Start,
    /// Memory through a start and a relist, and with unrelated objects.
    Memory,
    /// Memory for Ingresses, each with a TLS Secret.
    Tls,
    /// Memory at four and ten times the hosts, from files.
    Files,
    /// Memory with up to 500 Envoys.
    Fleet,
    /// Replaced pods and changed routes.
    Changes,
    /// Replaced pods, beside go-control-plane.
    Peers,
    /// Envoys with a stream for each cluster, as Contour bootstraps them.
    Streams,
    /// Moving the fleet to another replica, and writes while nothing changes.
    Replicas,
    /// A leader with a backlog of status writes, against a follower.
    Backlog,
    /// A real Envoy in each layout: a new host, and its memory.
    Envoy,
    /// The same, with TLS hosts.
    EnvoyTls,
    /// Gateway API: memory under churn, `attachedRoutes`, and routes added one by one.
    Gateway,
    /// The sizing table.
    Sizing,
    /// Twenty minutes of creating, changing and deleting.
    Soak,
}

impl Section {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }
}

impl Options {
    /// Refuses a run that cannot work, before it takes minutes to fail.
    pub fn checked(mut self) -> Result<Self> {
        let subject = self.subject.iter_mut().map(|path| ("--subject", path));
        for (flag, path) in subject.chain([("--isoline", &mut self.isoline)]) {
            ensure!(path.is_file(), "{flag}: {} is not a file", path.display());
            *path = std::path::absolute(&path)?;
        }
        if self.only.is_empty() {
            self.only = Section::value_variants().into();
        }
        Ok(self)
    }

    /// The binary under test.
    pub fn binary(&self) -> &Path {
        self.subject.as_ref().unwrap_or(&self.isoline)
    }

    /// Whether Isoline's own flags and metrics, and delta ADS, can be used.
    pub fn measures_isoline(&self) -> bool {
        self.subject.is_none()
    }

    /// What a size or count that suits 25,000 hosts comes to in this run.
    pub fn scaled(&self, number: usize) -> usize {
        (number * self.hosts).div_ceil(HOSTS)
    }

    /// The command that repeats one section of this run.
    pub fn command(&self, section: Section) -> String {
        let mut command = format!("cargo xtask bench --only {}", section.name());
        for (flag, value, default) in [
            ("hosts", self.hosts, HOSTS),
            ("envoys", self.envoys, ENVOYS),
            ("changes", self.changes, CHANGES),
            ("soak-seconds", self.soak_seconds, SOAK_SECONDS),
        ] {
            if value != default {
                command += &format!(" --{flag} {value}");
            }
        }
        let subject = self.subject.as_ref().map(|path| format!(" --subject {}", path.display()));
        command + &subject.unwrap_or_default()
    }
}

fn between(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    (least..=most).into()
}
