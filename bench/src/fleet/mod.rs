//! Simulated Envoys, which subscribe as real ones do, and count and time what they are sent.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

mod catalog;
mod envoy;
mod expected;
mod kind;
mod link;
mod needs;
mod node;
mod request;
mod response;
mod state;
mod stream;
mod subscription;
#[cfg(test)]
mod tests;
mod wire;

pub use catalog::Recorded;
pub use expected::Ticket;
pub use kind::{Protocol, Type};
use link::Link;
use request::Action;
pub use state::Open;
use state::State;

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
    links: JoinSet<()>,
    /// The change of [`Self::await_change`].
    awaited: Mutex<Option<Ticket>>,
}

struct Shared {
    state: Mutex<State>,
    /// Rings when an Envoy comes into sync, or fails.
    progress: Notify,
}

impl Fleet {
    /// `size` Envoys on delta ADS, which hold nothing and are not connected.
    pub fn new(size: usize, runtime_layers: &[String]) -> Self {
        Self::speaking(Protocol::Delta, size, runtime_layers)
    }

    /// `size` Envoys that hold nothing and are not connected.
    pub fn speaking(protocol: Protocol, size: usize, runtime_layers: &[String]) -> Self {
        let mut state = State::new(protocol, runtime_layers);
        for _ in 0..size {
            state.enrol();
        }
        let shared = Arc::new(Shared { state: Mutex::new(state), progress: Notify::new() });
        Self { shared, links: JoinSet::new(), awaited: Mutex::new(None) }
    }

    /// Makes [`Self::connect`] wait only for what an Envoy lacks. go-control-plane says nothing
    /// about resources that a reconnecting Envoy holds already.
    pub fn tolerate_silence(&self) {
        self.shared.state.lock().strict = false;
    }

    /// Moves each Envoy, with what it holds, to the server for its number, and waits until all are
    /// in sync.
    pub async fn connect(&mut self, server_of: impl Fn(usize) -> SocketAddr) -> Result<()> {
        self.disconnect().await;
        let size = self.shared.state.lock().members.len();
        (0..size).for_each(|number| self.launch(number, server_of(number)));
        self.synced().await
    }

    /// Closes every connection. The Envoys keep what they hold.
    pub async fn disconnect(&mut self) {
        self.links.shutdown().await;
    }

    /// Connects `more` new Envoys, and waits until they are in sync.
    pub async fn grow(&mut self, more: usize, server: SocketAddr) -> Result<()> {
        for _ in 0..more {
            let number = self.shared.state.lock().enrol();
            self.launch(number, server);
        }
        self.synced().await
    }

    /// Starts to watch for a new version of the resource `name` that holds `text`.
    pub fn expect(&self, kind: Type, name: &str, text: &str) -> Ticket {
        let state = &mut *self.shared.state.lock();
        let name = state.catalog.name(kind, name.as_bytes());
        state.expected.add(kind, Some(name), text, state.members.len())
    }

    /// When the last Envoy had read the whole message that carried the change.
    pub async fn arrival(&self, ticket: Ticket) -> Result<Instant> {
        let arrival = async {
            self.shared.state.lock().check()?;
            let arrived = ticket.0.await;
            self.shared.state.lock().check()?;
            Ok(arrived?)
        };
        wait::within(wait::STEP, "a change to reach every simulated Envoy", arrival).await
    }

    /// Like [`Self::expect`], for one change at a time in a resource of any name.
    pub fn await_change(&self, kind: Type, text: &str) {
        let state = &mut *self.shared.state.lock();
        *self.awaited.lock() = Some(state.expected.add(kind, None, text, state.members.len()));
    }

    /// The [`Self::arrival`] of the change of [`Self::await_change`].
    pub async fn last_arrival(&self) -> Result<Instant> {
        let ticket = self.awaited.lock().take().context("no change is awaited")?;
        self.arrival(ticket).await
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
        state.members.iter().map(|member| member.envoy.of(kind).held().count()).min().unwrap_or(0)
    }

    /// The connections and streams of all the Envoys together.
    pub fn open(&self) -> Open {
        self.shared.state.lock().members.iter().fold(Open::default(), |sum, member| Open {
            connections: sum.connections + member.open.connections,
            streams: sum.streams + member.open.streams,
        })
    }

    /// From now on, keeps a copy of each version of a resource that is new to the fleet.
    pub fn record(&self) {
        self.shared.state.lock().catalog.recording.get_or_insert_default();
    }

    /// The copies made since the last call.
    pub fn take_recorded(&self) -> Vec<Recorded> {
        let recording = &mut self.shared.state.lock().catalog.recording;
        recording.as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn launch(&mut self, number: usize, server: SocketAddr) {
        let shared = self.shared.clone();
        let first = shared.state.lock().connect(number);
        self.links.spawn(async move {
            if let Err(error) = shared.follow(number, server, first).await {
                shared.state.lock().fail(number, &error);
                shared.progress.notify_one();
            }
        });
    }

    async fn synced(&self) -> Result<()> {
        let is_done = || {
            let state = self.shared.state.lock();
            state.check().map(|()| state.members.iter().all(|member| member.envoy.is_synced()))
        };
        wait::within(wait::LOAD, "the simulated Envoys to sync", async {
            while !is_done()? {
                self.shared.progress.notified().await;
            }
            Ok(())
        })
        .await
    }
}

impl Shared {
    /// Runs one Envoy's streams until one fails.
    async fn follow(&self, number: usize, server: SocketAddr, first: Vec<Action>) -> Result<()> {
        let mut link = Link::new(number, server, self.state.lock().protocol);
        let mut actions = first;
        loop {
            for action in actions {
                link.perform(action).await?;
            }
            self.note(number, &link);
            let (channel, message) = link.next().await?;
            let now = Instant::now();
            actions = self.state.lock().receive(number, channel, &message, now)?;
        }
    }

    fn note(&self, number: usize, link: &Link) {
        let member = &mut self.state.lock().members[number];
        member.open = Open { connections: link.connections(), streams: link.streams() };
        if member.envoy.is_synced() {
            self.progress.notify_one();
        }
    }
}
