//! A replica of the binary under test.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isoline_lab::{Isoline, Lab, Serve};

use crate::api_relay::ApiRelay;
use crate::fleet::{Fleet, Type};
use crate::options::Options;
use crate::wait;
use crate::world::{Store, World};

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
    /// From the start of the process until `/readyz` passed.
    pub time_to_ready: Duration,
    writes_status: bool,
}

/// The `serve` command that every replica begins with.
pub fn serve(lab: &Lab, binary: &Path) -> Serve {
    lab.isoline(binary).arg("--insecure")
}

impl Subject {
    /// Starts a replica on the ports for its number, and waits until it is ready.
    pub async fn start(world: &World, options: &Options, replica: u16, link: Link) -> Result<Self> {
        let relay = match (&world.store, link) {
            (Store::Folder(_), _) | (_, Link::Direct) => None,
            (_, Link::Relayed) => Some(ApiRelay::start(world.cluster()?, Duration::ZERO).await?),
            (_, Link::Throttled(gap)) => Some(ApiRelay::start(world.cluster()?, gap).await?),
        };
        let command = serve(&world.lab, &options.isoline).replica(replica);
        let command = match (&world.store, &relay) {
            (_, Some(relay)) => command.arg("--kubeconfig").arg(&relay.kubeconfig),
            (Store::Cluster { cluster, .. }, None) => command.cluster(cluster),
            (Store::Folder(folder), None) => command.from(folder),
        };
        let started = Instant::now();
        let process = command.spawn()?;
        wait::until(wait::LOAD, Duration::from_millis(5), "a replica to be ready", async || {
            ensure!(process.is_running(), "it exited");
            Ok(process.get("/readyz").expect(200).await.is_ok())
        })
        .await?;
        let writes_status = world.cluster().is_ok();
        Ok(Self { process, relay, time_to_ready: started.elapsed(), writes_status })
    }

    pub fn xds_address(&self) -> SocketAddr {
        self.process.xds_address()
    }

    pub async fn metric(&self, name: &str) -> Result<f64> {
        wait::within(wait::STEP, "the replica's metrics", self.process.metric(name)).await
    }

    pub async fn objects_compiled(&self) -> Result<f64> {
        self.metric("isoline_objects_compiled_total").await
    }

    pub async fn statuses_pending(&self) -> Result<f64> {
        self.metric("isoline_status_pending").await
    }

    pub async fn leads(&self) -> Result<bool> {
        Ok(self.metric("isoline_leader").await? == 1.0)
    }

    /// Waits until it leads and has no status left to write, so that the machine is quiet.
    pub async fn settle(&self) -> Result<()> {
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
        let mut fleet = Fleet::new(options.envoys, &runtime_layers(&world.lab, options).await?);
        let started = Instant::now();
        fleet.connect(|_| self.xds_address()).await?;
        let time_to_sync = started.elapsed();
        for kind in [Type::Cluster, Type::Endpoints] {
            let held = fleet.held(kind);
            ensure!(held >= world.size(), "a simulated Envoy has only {held} of type {kind:?}");
        }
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

/// The RTDS names that a real Envoy would find in its bootstrap.
async fn runtime_layers(lab: &Lab, options: &Options) -> Result<Vec<String>> {
    let bootstrap = std::fs::read(lab.bootstrap(&options.isoline, &[]).await?)?;
    let bootstrap: serde_json::Value = serde_json::from_slice(&bootstrap)?;
    let layers = bootstrap["layered_runtime"]["layers"].as_array().into_iter().flatten();
    let names: Vec<String> =
        layers.filter_map(|layer| Some(layer["rtds_layer"]["name"].as_str()?.into())).collect();
    ensure!(!names.is_empty(), "the bootstrap has no `rtds_layer`");
    Ok(names)
}
