//! The hosts of one size, in a cluster or a folder, and the changes that scenarios make to them.
//!
//! A world is a scratch copy, so scenarios need not put anything back.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, bail};
use isoline_lab::{Cluster, GatewayCrds, Lab};
use serde_json::{Value, json};

mod cache;
mod load;
mod writer;

pub use cache::keep;
pub use load::list;
pub use writer::{Writer, write_each};

use crate::fleet::Type;
use crate::generator::{HOSTS_PER_NAMESPACE, Host, Kind, Style, gateway, spare_address};
use crate::options::Options;
use crate::report::grouped;

pub struct World {
    pub lab: Lab,
    pub store: Store,
    pub style: Style,
    hosts: Vec<Host>,
    changes: usize,
    /// Last, so that it goes only when the cluster has stopped.
    _scratch: tempfile::TempDir,
}

/// Where the objects are.
pub enum Store {
    Cluster { cluster: Box<Cluster>, writer: Writer },
    Folder(PathBuf),
}

/// A change that is yet to be written.
pub struct Change {
    /// The host, as the change leaves it.
    pub host: Host,
    pub kind: Kind,
    /// The type of resource that will carry it to Envoy.
    pub carrier: Type,
    /// Text that is in that resource only after the change.
    pub text: String,
}

impl World {
    /// Starts a cluster. A lab has room for one at a time.
    pub async fn open(lab: &Lab, options: &Options, style: Style, size: usize) -> Result<Self> {
        let mut world = Self::without_objects(lab, style, size)?;
        let cluster =
            cache::open(lab, &options.isoline, style, size, world._scratch.path()).await?;
        world.store = Store::Cluster { writer: Writer::new(&cluster), cluster: cluster.into() };
        Ok(world)
    }

    /// Starts a cluster that has a Gateway for HTTPRoutes, and no host yet.
    pub async fn with_gateway(lab: &Lab) -> Result<Self> {
        let mut world = Self::without_objects(lab, Style::HttpRoute, 0)?;
        let cluster = lab.cluster_with(&world._scratch.path().join("etcd"), &[]).await?;
        cluster.install_crds().await?;
        cluster.install_gateway_crds(GatewayCrds::Standard).await?;
        for object in gateway::objects() {
            cluster.apply(&object.to_string()).await?;
        }
        world.store = Store::Cluster { writer: Writer::new(&cluster), cluster: cluster.into() };
        Ok(world)
    }

    /// Writes a folder with a file for each namespace.
    pub fn in_files(lab: &Lab, style: Style, size: usize) -> Result<Self> {
        eprintln!("  writing {} {} to files", grouped(size), style.name());
        let world = Self::without_objects(lab, style, size)?;
        for neighbours in world.hosts.chunks(HOSTS_PER_NAMESPACE) {
            let objects = neighbours
                .iter()
                .flat_map(|host| style.kinds().iter().map(|&kind| host.object(kind)));
            let mut list = json!({"apiVersion": "v1", "kind": "List"});
            list["items"] = Value::Array(objects.collect::<Result<_>>()?);
            let file = world._scratch.path().join(neighbours[0].namespace() + ".json");
            std::fs::write(file, serde_json::to_vec(&list)?)?;
        }
        Ok(world)
    }

    fn without_objects(lab: &Lab, style: Style, size: usize) -> Result<Self> {
        let hosts = (0..size).map(|number| Host::new(style, number)).collect();
        let scratch = tempfile::Builder::new().prefix("world-").tempdir_in(lab.dir())?;
        let store = Store::Folder(scratch.path().into());
        Ok(Self { lab: lab.clone(), store, style, hosts, changes: 0, _scratch: scratch })
    }

    /// The number of hosts, those that were added or deleted since included.
    pub fn size(&self) -> usize {
        self.hosts.len()
    }

    pub fn host(&self, number: usize) -> &Host {
        &self.hosts[number]
    }

    pub fn cluster(&self) -> Result<&Cluster> {
        match &self.store {
            Store::Cluster { cluster, .. } => Ok(cluster),
            Store::Folder(_) => bail!("this scenario needs a cluster"),
        }
    }

    /// A host that is yet to be written.
    pub fn add_host(&mut self) -> Host {
        let host = Host::new(self.style, self.hosts.len());
        self.hosts.push(host.clone());
        host
    }

    /// Replaces one of a host's two pods.
    pub fn replace_pod(&mut self, host: usize) -> Change {
        let host = &mut self.hosts[host];
        let address = loop {
            self.changes += 1;
            // An address that the host has already would change nothing.
            if !host.pods.contains(&spare_address(self.changes)) {
                break spare_address(self.changes);
            }
        };
        host.pods = [host.pods[1], address];
        let text = address.to_string();
        Change { host: host.clone(), kind: Kind::Slice, carrier: Type::Endpoints, text }
    }

    /// Moves a host's route to a new path prefix.
    pub fn change_route(&mut self, host: usize) -> Change {
        self.changes += 1;
        let (host, text) = (&mut self.hosts[host], format!("/moved-{:06}", self.changes));
        host.prefix.clone_from(&text);
        Change { host: host.clone(), kind: self.style.route_kind(), carrier: Type::Routes, text }
    }

    /// Writes a change, and returns the moment just before the write began.
    pub async fn write(&mut self, change: &Change) -> Result<Instant> {
        let Store::Cluster { writer, .. } = &mut self.store else {
            bail!("only a cluster changes")
        };
        let started = Instant::now();
        writer.update(&change.host, change.kind).await?;
        Ok(started)
    }
}
