//! Simulated Envoys that speak delta ADS, and count and time what they are sent.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use bytes::Bytes;
use isoline_proto::envoy::config::core::v3::Node;
use isoline_proto::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DeltaDiscoveryResponse};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::Notify;
use tokio::task::JoinSet;

mod catalog;
mod envoy;
mod stream;
#[cfg(test)]
mod tests;

pub use catalog::Type;
use catalog::{Awaited, Catalog};
use envoy::{Envoy, Response};
use stream::Stream;

use crate::wait;

/// What one Envoy has been sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Resources and removals.
    pub resources: u64,
    /// Bytes of gRPC messages, with their prefixes.
    pub bytes: u64,
}

pub struct Fleet {
    shared: Arc<Shared>,
    streams: JoinSet<()>,
}

struct Shared {
    state: Mutex<State>,
    progress: Notify,
}

struct State {
    catalog: Catalog,
    members: Vec<Member>,
    failure: Option<String>,
}

struct Member {
    envoy: Envoy,
    tally: Tally,
    /// When the awaited change reached it.
    arrival: Option<Instant>,
}

impl Fleet {
    /// `size` Envoys that hold nothing and are not connected.
    pub fn new(size: usize, runtime_layers: &[String]) -> Self {
        let member = |_| Member {
            envoy: Envoy::new(runtime_layers),
            tally: Tally::default(),
            arrival: None,
        };
        let members = (0..size).map(member).collect();
        let state = Mutex::new(State { catalog: Catalog::default(), members, failure: None });
        Self {
            shared: Arc::new(Shared { state, progress: Notify::new() }),
            streams: JoinSet::new(),
        }
    }

    /// Moves each Envoy, with what it holds, to the server for its number, and waits until all are
    /// in sync.
    pub async fn connect(&mut self, server_of: impl Fn(usize) -> SocketAddr) -> Result<()> {
        self.streams.shutdown().await;
        let size = self.shared.state.lock().members.len();
        for number in 0..size {
            let (shared, server) = (self.shared.clone(), server_of(number));
            let first = shared.state.lock().members[number].envoy.connect();
            self.streams.spawn(async move {
                if let Err(error) = shared.follow(number, server, first).await {
                    shared.state.lock().failure.get_or_insert(format!("Envoy {number}: {error:#}"));
                    shared.progress.notify_one();
                }
            });
        }
        let synced = self.when(|members| members.iter().all(|m| m.envoy.is_synced()).then_some(()));
        wait::within(wait::LOAD, "the simulated Envoys to sync", synced).await
    }

    /// Starts to watch for a new version of a resource that holds `text`.
    pub fn await_change(&self, kind: Type, text: &str) {
        let mut state = self.shared.state.lock();
        let serial = state.catalog.awaited.as_ref().map_or(0, |last| last.serial + 1);
        state.catalog.awaited = Some(Awaited { serial, kind, text: text.into() });
        state.members.iter_mut().for_each(|member| member.arrival = None);
    }

    /// When the last Envoy had read the whole message that carried the awaited change.
    pub async fn last_arrival(&self) -> Result<Instant> {
        let last = self.when(|members| {
            members.iter().try_fold(None, |last, member| Some(last.max(Some(member.arrival?))))?
        });
        wait::within(wait::STEP, "a change to reach every simulated Envoy", last).await
    }

    /// The most that any Envoy was sent since the last call.
    pub fn take_tally(&self) -> Result<Tally> {
        let mut state = self.shared.state.lock();
        state.check()?;
        let tallies = state.members.iter_mut().map(|member| std::mem::take(&mut member.tally));
        Ok(tallies.fold(Tally::default(), |most, tally| Tally {
            resources: most.resources.max(tally.resources),
            bytes: most.bytes.max(tally.bytes),
        }))
    }

    /// The number of resources of a type in the Envoy that has the fewest.
    pub fn held(&self, kind: Type) -> usize {
        let state = self.shared.state.lock();
        state.members.iter().map(|member| member.envoy.held(kind)).min().unwrap_or(0)
    }

    async fn when<T>(&self, outcome: impl Fn(&[Member]) -> Option<T>) -> Result<T> {
        loop {
            {
                let state = self.shared.state.lock();
                state.check()?;
                if let Some(outcome) = outcome(&state.members) {
                    return Ok(outcome);
                }
            }
            self.shared.progress.notified().await;
        }
    }
}

impl Shared {
    /// Runs one Envoy's stream until it fails.
    async fn follow(
        &self,
        number: usize,
        server: SocketAddr,
        mut requests: Vec<DeltaDiscoveryRequest>,
    ) -> Result<()> {
        let mut stream = Stream::open(server).await?;
        if let Some(first) = requests.first_mut() {
            let (id, cluster) = (format!("simulated-{number}"), "projectcontour".into());
            first.node = Some(Node { id, cluster, ..Default::default() });
        }
        loop {
            stream.send(requests)?;
            let message = stream.next().await?;
            let now = Instant::now();
            requests = self.state.lock().receive(number, message, now)?;
            self.progress.notify_one();
        }
    }
}

impl State {
    fn check(&self) -> Result<()> {
        match &self.failure {
            Some(failure) => bail!("simulated {failure}"),
            None => Ok(()),
        }
    }

    fn receive(
        &mut self,
        number: usize,
        message: Bytes,
        now: Instant,
    ) -> Result<Vec<DeltaDiscoveryRequest>> {
        let member = &mut self.members[number];
        member.tally.bytes += (stream::PREFIX + message.len()) as u64;
        let response = DeltaDiscoveryResponse::decode(message)?;
        member.tally.resources +=
            (response.resources.len() + response.removed_resources.len()) as u64;
        let kind = Type::from_url(&response.type_url)?;
        let resources = response.resources.iter().map(|sent| self.catalog.learn(kind, sent));
        let resources = resources.collect::<Result<Vec<_>>>()?;
        if let Some(awaited) = &self.catalog.awaited
            && resources.iter().any(|resource| resource.carries == Some(awaited.serial))
        {
            member.arrival.get_or_insert(now);
        }
        let DeltaDiscoveryResponse { removed_resources: removed, nonce, .. } = response;
        Ok(member.envoy.receive(Response { kind, resources, removed, nonce }))
    }
}
