//! The Go program in `bench/baseline`, as a process.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use isoline_lab::{Lab, Process, Signal, tools};
use isoline_proto::envoy::service::discovery::v3::{DeltaDiscoveryResponse, Resource};
use isoline_proto::google::protobuf::Any;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::fleet::{Protocol, Recorded, Type};
use crate::procfs::Memory;

pub const XDS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 18_001));
const CHANGES: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 18_002));

/// Which of go-control-plane's caches serves.
#[derive(Clone, Copy)]
pub enum Cache {
    Snapshot,
    Linear,
}

impl Cache {
    pub fn protocol(self) -> Protocol {
        match self {
            Self::Snapshot => Protocol::Sotw,
            Self::Linear => Protocol::Delta,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Linear => "linear",
        }
    }
}

pub struct Baseline {
    pub process: Process,
    changes: TcpStream,
}

impl Baseline {
    pub async fn start(lab: &Lab, cache: Cache, resources: &[Recorded]) -> Result<Self> {
        let mut command = Command::new(tools::install_baseline()?);
        command.args(["-cache", cache.name()]);
        command.args(["-xds", &XDS.to_string(), "-changes", &CHANGES.to_string()]);
        command.arg("-resources").arg(lab.write("resources", updates(resources))?);
        let process = lab.spawn(cache.name(), &mut command)?;
        process.logged("serving").await?;
        let changes = TcpStream::connect(CHANGES).await?;
        changes.set_nodelay(true)?;
        Ok(Self { process, changes })
    }

    /// Hands it changed resources, and returns the moment just before they were written.
    pub async fn change(&mut self, resources: &[Recorded]) -> Result<Instant> {
        let (updates, started) = (updates(resources), Instant::now());
        self.changes.write_all(&updates).await?;
        Ok(started)
    }

    /// Its resident memory without garbage, of which it is allowed much so as to save CPU.
    pub async fn live_memory(self) -> Result<f64> {
        self.process.signal(Signal::USR1)?;
        self.process.logged("released memory").await?;
        Ok(Memory::of(self.process.pid())?.resident)
    }
}

/// What the baseline reads: a length and a delta response, for each type that has resources.
fn updates(all: &[Recorded]) -> Vec<u8> {
    let resource = |recorded: &Recorded| Resource {
        name: recorded.name.clone(),
        resource: Some(Any { value: recorded.body.clone(), ..Default::default() }),
        ..Default::default()
    };
    let update = |kind: Type| DeltaDiscoveryResponse {
        type_url: kind.url().into(),
        resources: all.iter().filter(|recorded| recorded.kind == kind).map(resource).collect(),
        ..Default::default()
    };
    let updates = Type::ALL.into_iter().map(update).filter(|update| !update.resources.is_empty());
    updates.flat_map(|update| update.encode_length_delimited_to_vec()).collect()
}
