//! A replica of the binary under test.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use isoline_lab::{Isoline, Lab, Serve};

use crate::api_relay::ApiRelay;
use crate::fleet::{Fleet, Protocol, Type};
use crate::generator::{Style, gateway};
use crate::options::Options;
use crate::procfs::{CpuClock, Memory};
use crate::wait;
use crate::world::{Store, World};

/// Allocators return what a burst has freed over a few seconds. The peak shows the burst.
const MEMORY_REST: Duration = Duration::from_secs(5);
/// A process that uses less than this share of a core has nothing to do.
const IDLE_SHARE: f64 = 0.05;

/// How a replica reaches the API server, if there is one.
#[derive(Clone, Copy)]
pub enum Link {
    Direct,
    /// Through a relay that times its watch events.
    Relayed,
    /// Through such a relay, which also spaces status writes this far apart.
    Throttled(Duration),
}

pub struct Subject {
    pub process: Isoline,
    pub relay: Option<ApiRelay>,
    /// From the start of the process until it was ready.
    pub time_to_ready: Duration,
    writes_status: bool,
    is_isoline: bool,
}

/// The `serve` command that every replica begins with.
pub fn serve(lab: &Lab, binary: &Path) -> Serve {
    lab.isoline(binary).arg("--insecure")
}

impl Subject {
    /// Starts a replica on the ports for its number, and waits until it is ready.
    pub async fn start(world: &World, options: &Options, replica: u16, link: Link) -> Result<Self> {
        Self::start_with(world, options, replica, link, &[]).await
    }

    /// The same, with further flags.
    pub async fn start_with(
        world: &World,
        options: &Options,
        replica: u16,
        link: Link,
        flags: &[&str],
    ) -> Result<Self> {
        let relay = match (&world.store, link) {
            (Store::Folder(_), _) | (_, Link::Direct) => None,
            (_, Link::Relayed) => Some(ApiRelay::start(world.cluster()?, Duration::ZERO).await?),
            (_, Link::Throttled(gap)) => Some(ApiRelay::start(world.cluster()?, gap).await?),
        };
        let mut command = serve(&world.lab, options.binary()).args(flags).replica(replica);
        if world.style == Style::HttpRoute {
            let file = world.lab.write("gateway.yaml", gateway::configuration())?;
            command = command.arg("--config-path").arg(file);
        }
        let command = match (&world.store, &relay) {
            (_, Some(relay)) => command.arg("--kubeconfig").arg(&relay.kubeconfig),
            (Store::Cluster { cluster, .. }, None) => command.cluster(cluster),
            (Store::Folder(folder), None) => command.from(folder),
        };
        let is_isoline = options.measures_isoline();
        let started = Instant::now();
        let process = command.spawn()?;
        wait::until(wait::LOAD, Duration::from_millis(5), "a replica to be ready", async || {
            ensure!(process.is_running(), "it exited");
            // Contour's readiness probe is a TCP check of the xDS port.
            Ok(tokio::net::TcpStream::connect(process.xds_address()).await.is_ok()
                && (!is_isoline || process.get("/readyz").expect(200).await.is_ok()))
        })
        .await?;
        let writes_status = world.cluster().is_ok();
        Ok(Self { process, relay, time_to_ready: started.elapsed(), writes_status, is_isoline })
    }

    pub fn xds_address(&self) -> SocketAddr {
        self.process.xds_address()
    }

    pub async fn metric(&self, name: &str) -> Result<f64> {
        wait::within(wait::STEP, "the replica's metrics", self.process.metric(name)).await
    }

    /// Only Isoline counts them.
    pub async fn objects_compiled(&self) -> Result<Option<f64>> {
        if !self.is_isoline {
            return Ok(None);
        }
        self.metric("isoline_objects_compiled_total").await.map(Some)
    }

    pub fn relay(&self) -> Result<&ApiRelay> {
        self.relay.as_ref().context("this scenario needs a relay")
    }

    pub fn memory(&self) -> Result<Memory> {
        Memory::of(self.process.pid())
    }

    pub async fn memory_at_rest(&self) -> Result<Memory> {
        tokio::time::sleep(MEMORY_REST).await;
        self.memory()
    }

    /// Makes it list everything again, and gives the bytes that it read.
    pub async fn relist(&self) -> Result<u64> {
        let lists = self.relay()?.lists();
        let before = lists.bytes_read();
        lists.expire();
        let watching = async || Ok(lists.are_watched());
        wait::until(wait::LOAD, Duration::from_millis(100), "a relist", watching).await?;
        // A streaming list is a watch from its first byte.
        wait::quiet(Duration::from_secs(1), "the lists to end", || lists.bytes_read()).await?;
        self.settle().await?;
        Ok(lists.bytes_read() - before)
    }

    pub async fn statuses_pending(&self) -> Result<f64> {
        self.metric("isoline_status_pending").await
    }

    pub async fn leads(&self) -> Result<bool> {
        Ok(self.metric("isoline_leader").await? == 1.0)
    }

    /// Waits until it leads and has no status left to write, so that the machine is quiet.
    pub async fn settle(&self) -> Result<()> {
        if !self.is_isoline {
            return idle(self.process.pid()).await;
        }
        let mut last = None;
        let settled = async || {
            let idle = !self.writes_status
                || (self.leads().await? && self.statuses_pending().await? == 0.0);
            let written = self.relay.as_ref().map(ApiRelay::statuses_written);
            let before = std::mem::replace(&mut last, idle.then_some(written));
            Ok(idle && before == last)
        };
        let what = "the replica to lead and to finish its status writes";
        wait::until(wait::LOAD, Duration::from_millis(250), what, settled).await
    }

    /// Connects a new fleet, and checks that each Envoy has every host.
    pub async fn new_fleet(&self, world: &World, options: &Options) -> Result<(Fleet, Duration)> {
        let layers = runtime_layers(&world.lab, options).await?;
        let protocol = if self.is_isoline { Protocol::Delta } else { Protocol::PerCluster };
        let mut fleet = Fleet::speaking(protocol, options.envoys, &layers);
        if !self.is_isoline {
            fleet.tolerate_silence();
        }
        let started = Instant::now();
        fleet.connect(|_| self.xds_address()).await?;
        let time_to_sync = started.elapsed();
        for kind in [Type::Cluster, Type::Endpoints] {
            let held = fleet.held(kind);
            ensure!(held >= world.size(), "a simulated Envoy has only {held} of type {kind:?}");
        }
        let keys = if world.style.has_tls() { world.size() } else { 0 };
        ensure!(fleet.held(Type::Secret) >= keys, "a simulated Envoy lacks certificates");
        ensure!(fleet.held(Type::Routes) > 0, "a simulated Envoy has no route table");
        Ok((fleet, time_to_sync))
    }

    /// Stops it gently, so that it releases the Lease.
    pub async fn stop(self) -> Result<()> {
        let status = self.process.terminate().await?.status;
        ensure!(status.success(), "a replica failed as it stopped ({status})");
        Ok(())
    }
}

/// Waits until a process has used next to no CPU for a second.
pub async fn idle(pid: u32) -> Result<()> {
    let (mut clock, window) = (CpuClock::new(pid), Duration::from_secs(1));
    wait::until(wait::LOAD, Duration::ZERO, "the replica to go idle", async || {
        let before = clock.read()?;
        tokio::time::sleep(window).await;
        Ok(clock.read()? - before < window.mul_f64(IDLE_SHARE))
    })
    .await
}

/// The RTDS names that a real Envoy would find in its bootstrap.
pub async fn runtime_layers(lab: &Lab, options: &Options) -> Result<Vec<String>> {
    let bootstrap = std::fs::read(lab.bootstrap(options.binary(), &[]).await?)?;
    let bootstrap: serde_json::Value = serde_json::from_slice(&bootstrap)?;
    let layers = bootstrap["layered_runtime"]["layers"].as_array().into_iter().flatten();
    let names: Vec<String> =
        layers.filter_map(|layer| Some(layer["rtds_layer"]["name"].as_str()?.into())).collect();
    ensure!(!names.is_empty(), "the bootstrap has no `rtds_layer`");
    Ok(names)
}
