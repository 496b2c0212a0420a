//! Isoline processes.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::isolation::SERVE_FLAG;
use crate::{Cluster, Lab, Process, Request, User};

/// An `isoline serve` command that is being put together.
#[derive(Debug)]
#[must_use]
pub struct Serve {
    lab: Lab,
    command: Command,
    replica: u16,
}

/// A running `isoline serve`. It dereferences to its [`Process`].
#[derive(Debug)]
pub struct Isoline {
    process: Process,
    replica: u16,
}

/// One scrape of a metrics page.
#[derive(Clone, Debug)]
pub struct Metrics(pub String);

impl Lab {
    /// Begins an `isoline serve` command, with no flags yet.
    pub fn isoline(&self, binary: impl AsRef<Path>) -> Serve {
        self.serve(self.isoline_command(binary.as_ref()))
    }

    /// The same under a host name of its own, as in a pod. A replica goes by that name.
    pub fn isoline_on(&self, host: &str, binary: impl AsRef<Path>) -> Serve {
        let mut command = self.isoline_command(Path::new("unshare"));
        command.args(["--uts", "sh", "-c", r#"hostname "$0" && exec "$@""#, host]);
        command.arg(binary.as_ref());
        self.serve(command)
    }

    fn serve(&self, mut command: Command) -> Serve {
        command.arg("serve").args(std::env::var_os(SERVE_FLAG).filter(|flag| !flag.is_empty()));
        Serve { lab: self.clone(), command, replica: 0 }
    }

    /// Runs `isoline bootstrap` with an admin socket of its own, and returns the file's path.
    /// Each Envoy needs its own file.
    pub async fn bootstrap(&self, binary: impl AsRef<Path>, flags: &[&str]) -> Result<PathBuf> {
        let path = self.fresh_path("envoy.json");
        let mut command = self.isoline_command(binary.as_ref());
        command.arg("bootstrap").arg(&path).args(flags);
        command.arg("--admin-address").arg(path.with_extension("sock"));
        let finished = self.spawn("bootstrap", &mut command)?.wait().await?;
        ensure!(finished.status.success(), "isoline bootstrap failed: {}", finished.log);
        Ok(path)
    }

    /// The user's own kubeconfig and settings must not reach a test.
    fn isoline_command(&self, binary: &Path) -> Command {
        let mut command = Command::new(binary);
        let prefixes = ["CONTOUR_", "ENVOY_", "KUBE"];
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.ends_with("_PROXY") || prefixes.iter().any(|p| upper.starts_with(p)) {
                command.env_remove(name);
            }
        }
        command.env("HOME", self.dir());
        command
    }
}

impl Serve {
    /// Adds an argument.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Reads from the cluster, with only Contour's permissions.
    pub fn cluster(self, cluster: &Cluster) -> Self {
        self.arg("--kubeconfig").arg(cluster.kubeconfig(User::Contour))
    }

    /// Reads from a file or folder.
    pub fn from(self, path: impl AsRef<Path>) -> Self {
        self.arg("--from").arg(path.as_ref())
    }

    /// Moves its own ports (8000, 8001 and 6060) up by 100 for each `replica` after 0.
    pub fn replica(self, replica: u16) -> Self {
        Self { replica, ..self }
    }

    /// Starts it, and waits for nothing.
    pub fn spawn(mut self) -> Result<Isoline> {
        let replica = self.replica;
        if replica > 0 {
            let ports = [("http", 8000), ("health", 8000), ("xds", 8001), ("debug-http", 6060)];
            for (name, port) in ports {
                self.command.arg(format!("--{name}-port={}", shifted(port, replica).port()));
            }
        }
        let process = self.lab.spawn(&format!("isoline-{replica}"), &mut self.command)?;
        Ok(Isoline { process, replica })
    }

    /// Starts it, and waits until it is ready.
    pub async fn start(self) -> Result<Isoline> {
        let isoline = self.spawn()?;
        isoline.ready().await?;
        Ok(isoline)
    }
}

impl Isoline {
    /// Waits until `/readyz` passes.
    pub async fn ready(&self) -> Result<()> {
        self.until("is ready", async || self.get("/readyz").expect(200).await).await?;
        Ok(())
    }

    /// Where it serves xDS, unless a flag says otherwise.
    pub fn xds_address(&self) -> SocketAddr {
        shifted(8001, self.replica)
    }

    /// A request to its health and metrics port.
    pub fn get(&self, path: &str) -> Request {
        Request::new(&format!("http://{}{path}", shifted(8000, self.replica)))
    }

    /// Scrapes `/metrics`.
    pub async fn metrics(&self) -> Result<Metrics> {
        Ok(Metrics(self.get("/metrics").expect(200).await?.text().into()))
    }

    /// Scrapes `/metrics` for one value; see [`Metrics::sum`].
    pub async fn metric(&self, selector: &str) -> Result<f64> {
        self.metrics().await?.sum(selector).with_context(|| format!("no metric {selector}"))
    }
}

impl Deref for Isoline {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Metrics {
    /// The sum of the series that match `name` or `name{label="value",...}`, if any does.
    pub fn sum(&self, selector: &str) -> Option<f64> {
        let (wanted_name, wanted_labels) = split_series(selector);
        let value = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (name, labels) = split_series(series);
            let matches = name == wanted_name && wanted_labels.iter().all(|l| labels.contains(l));
            value.parse::<f64>().ok().filter(|_| matches)
        };
        self.0.lines().filter_map(value).reduce(|sum, value| sum + value)
    }
}

fn split_series(series: &str) -> (&str, Vec<&str>) {
    match series.trim_end_matches('}').split_once('{') {
        Some((name, labels)) => (name, labels.split_terminator(',').collect()),
        None => (series, Vec::new()),
    }
}

fn shifted(port: u16, replica: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port + 100 * replica).into()
}
