//! Envoy processes.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::connection::Peer;
use crate::{Lab, Process, Request};

/// A running Envoy. It dereferences to its [`Process`].
///
/// Envoys that are given the same listener share its port, and the kernel spreads connections
/// among them. Each has its own admin interface.
#[derive(Debug)]
pub struct Envoy {
    process: Process,
    admin: Peer,
}

impl Lab {
    /// Starts an Envoy from a JSON or YAML bootstrap file, and waits until it is ready.
    pub async fn envoy(&self, bootstrap: &Path) -> Result<Envoy> {
        let envoy = self.spawn_envoy(bootstrap, &[]).await?;
        envoy.ready().await?;
        Ok(envoy)
    }

    /// Starts an Envoy with further flags, and waits only until its admin interface answers.
    pub async fn spawn_envoy(&self, bootstrap: &Path, flags: &[&str]) -> Result<Envoy> {
        let admin = admin_address(bootstrap)
            .with_context(|| format!("cannot find the admin address in {}", bootstrap.display()))?;
        let mut command = Command::new(isoline_tools::find_envoy()?);
        command.arg("--config-path").arg(bootstrap).arg("--disable-hot-restart").args(flags);
        let node = bootstrap.file_stem().unwrap_or_default().to_string_lossy();
        let defaults = [
            ("--service-cluster", "projectcontour"),
            ("--service-node", &node),
            ("--concurrency", "1"),
            ("--log-level", "warn"),
            ("--file-flush-interval-msec", "100"),
        ];
        for (flag, value) in defaults.into_iter().filter(|(flag, _)| !flags.contains(flag)) {
            command.args([flag, value]);
        }
        let envoy = Envoy { process: self.spawn("envoy", &mut command)?, admin };
        envoy.until("answers", async || envoy.admin("/ready").send().await).await?;
        Ok(envoy)
    }
}

impl Envoy {
    /// Waits until it has its first configuration and serves it.
    pub async fn ready(&self) -> Result<()> {
        self.until("is ready", async || self.admin("/ready").expect(200).await).await?;
        Ok(())
    }

    /// A request to its admin interface, such as `/config_dump`.
    pub fn admin(&self, path: &str) -> Request {
        Request::new(&format!("http://admin{path}")).via_peer(self.admin.clone())
    }

    /// The counter or gauge with exactly that name.
    pub async fn stat(&self, name: &str) -> Result<u64> {
        let stats = self.stats(name).await?;
        let found = stats.into_iter().find(|(candidate, _)| candidate == name);
        Ok(found.with_context(|| format!("Envoy has no statistic {name}"))?.1)
    }

    /// The counters and gauges whose names contain `part`.
    pub async fn stats(&self, part: &str) -> Result<Vec<(String, u64)>> {
        let response = self.admin(&format!("/stats?filter={part}")).expect(200).await?;
        let parse = |line: &str| {
            let (name, value) = line.rsplit_once(": ")?;
            Some((name.to_owned(), value.parse().ok()?))
        };
        Ok(response.text().lines().filter_map(parse).collect())
    }

    /// How many xDS updates it has refused.
    pub async fn rejections(&self) -> Result<u64> {
        Ok(self.stats("update_rejected").await?.iter().map(|(_, count)| count).sum())
    }
}

impl Deref for Envoy {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

fn admin_address(bootstrap: &Path) -> Result<Peer> {
    let text = std::fs::read_to_string(bootstrap)?;
    let config: Value = serde_json::from_str(&text).or_else(|_| serde_saphyr::from_str(&text))?;
    let address = &config["admin"]["address"];
    if let Some(path) = address["pipe"]["path"].as_str() {
        return Ok(Peer::Unix(path.into()));
    }
    let socket = address.get("socket_address").unwrap_or(&address["socketAddress"]);
    let port = socket.get("port_value").unwrap_or(&socket["portValue"]);
    let ip: std::net::IpAddr = socket["address"].as_str().context("no address")?.parse()?;
    Ok(Peer::Tcp((ip, port.as_u64().context("no port")?.try_into()?).into()))
}
