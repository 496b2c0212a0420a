//! The hosts of one size, in a cluster or a folder, and the changes that scenarios make to them.
//!
//! A world is a scratch copy, so scenarios need not put anything back.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use isoline_lab::{Api, Cluster, Lab, User};
use serde_json::{Value, json};

mod cache;
mod load;

use crate::fleet::Type;
use crate::generator::{Host, Kind, spare_address};
use crate::options::{Options, Source};
use crate::wait;

pub struct World {
    pub lab: Lab,
    pub store: Store,
    hosts: Vec<Host>,
    changes: usize,
    /// Last, so that it goes only when the cluster has stopped.
    _scratch: tempfile::TempDir,
}

/// Where the objects are.
pub enum Store {
    Cluster { cluster: Box<Cluster>, writer: Api },
    Folder(PathBuf),
}

/// A change that is yet to be written.
pub struct Change {
    host: usize,
    kind: Kind,
    /// The type of resource that will carry it to Envoy.
    pub carrier: Type,
    /// Text that is in that resource only after the change.
    pub text: String,
}

impl World {
    pub async fn open(lab: &Lab, options: &Options, size: usize) -> Result<Self> {
        let hosts: Vec<_> = (0..size).map(Host::new).collect();
        let scratch = tempfile::Builder::new().prefix("world-").tempdir_in(lab.dir())?;
        let store = match options.source {
            Source::Cluster => {
                let cluster = cache::open(lab, &options.isoline, size, scratch.path()).await?;
                Store::Cluster { writer: cluster.api(User::Admin), cluster: cluster.into() }
            }
            Source::Files => {
                for host in &hosts {
                    std::fs::write(scratch.path().join(file_name(host)), manifest(host))?;
                }
                Store::Folder(scratch.path().into())
            }
        };
        Ok(Self { lab: lab.clone(), store, hosts, changes: 0, _scratch: scratch })
    }

    pub fn size(&self) -> usize {
        self.hosts.len()
    }

    pub fn host(&self, number: usize) -> &Host {
        &self.hosts[number]
    }

    pub fn cluster(&self) -> Result<&Cluster> {
        match &self.store {
            Store::Cluster { cluster, .. } => Ok(cluster),
            Store::Folder(_) => bail!("this scenario needs --source cluster"),
        }
    }

    /// Downloads the three lists whole, and gives their bytes and the time taken.
    pub async fn download_lists(&self) -> Result<(usize, Duration)> {
        let (cluster, started, mut bytes) = (self.cluster()?, Instant::now(), 0);
        for kind in Kind::ALL {
            bytes += load::list(cluster, kind).await?.len();
        }
        Ok((bytes, started.elapsed()))
    }

    /// Replaces one of a host's two pods.
    pub fn replace_pod(&mut self, host: usize) -> Change {
        let pods = &mut self.hosts[host].pods;
        let address = loop {
            self.changes += 1;
            // An address that the host has already would change nothing.
            if !pods.contains(&spare_address(self.changes)) {
                break spare_address(self.changes);
            }
        };
        *pods = [pods[1], address];
        Change { host, kind: Kind::Slice, carrier: Type::Endpoints, text: address.to_string() }
    }

    /// Moves a host's route to a new path prefix.
    pub fn change_route(&mut self, host: usize) -> Change {
        self.changes += 1;
        let text = format!("/moved-{:06}", self.changes);
        self.hosts[host].prefix.clone_from(&text);
        Change { host, kind: Kind::Proxy, carrier: Type::Routes, text }
    }

    /// Writes a change, and returns the moment just before the write began.
    pub async fn write(&mut self, change: &Change) -> Result<Instant> {
        let (host, kind) = (&self.hosts[change.host], change.kind);
        match &mut self.store {
            Store::Cluster { writer, .. } => {
                let field = if kind == Kind::Slice { "endpoints" } else { "spec" };
                let patch = json!({field: host.object(kind)[field]}).to_string();
                let collection = kind.collection(Some(&host.namespace()));
                let (name, manager) = (host.name(kind), kind.field_manager());
                let path = format!("{collection}/{name}?fieldManager={manager}");
                let started = Instant::now();
                let request = writer.request("PATCH", &path, patch);
                let response = wait::within(wait::STEP, "the API server", request).await?;
                response.ok().with_context(|| format!("cannot change {name}"))?;
                Ok(started)
            }
            Store::Folder(folder) => {
                let staged = self.lab.write("next-manifest", manifest(host))?;
                let started = Instant::now();
                std::fs::rename(staged, folder.join(file_name(host)))?;
                Ok(started)
            }
        }
    }
}

fn file_name(host: &Host) -> String {
    format!("{}.json", host.name(Kind::Proxy))
}

fn manifest(host: &Host) -> String {
    let items: Value = Kind::ALL.map(|kind| host.object(kind)).into();
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}
