//! A TCP relay, to put faults between two components.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::Lab;

/// Forwards connections from a loopback port to a target.
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
    _listener: JoinSet<()>,
}

struct Shared {
    state: Mutex<State>,
    accepted: AtomicU64,
    to_target: AtomicU64,
    to_client: AtomicU64,
    /// Connections are numbered as they are accepted; those up to this number carry nothing.
    silenced: AtomicU64,
}

struct State {
    target: SocketAddr,
    mode: Mode,
    connections: JoinSet<Result<()>>,
}

/// What happens to a new connection.
#[derive(Clone, Copy)]
enum Mode {
    Forward,
    Close,
    Swallow,
}

impl Lab {
    /// Starts a relay to `target`.
    pub async fn relay(&self, target: impl Into<SocketAddr>) -> Result<Relay> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let state =
            State { target: target.into(), mode: Mode::Forward, connections: JoinSet::new() };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            accepted: 0.into(),
            to_target: 0.into(),
            to_client: 0.into(),
            silenced: 0.into(),
        });
        let mut task = JoinSet::new();
        task.spawn(accept(listener, shared.clone()));
        Ok(Relay { address, shared, _listener: task })
    }
}

impl Relay {
    /// Where clients connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sends new connections to `target`. Open ones stay where they are.
    pub fn aim(&self, target: impl Into<SocketAddr>) {
        self.shared.state.lock().target = target.into();
    }

    /// Closes every open connection, and each new one until [`restore`](Self::restore).
    pub async fn cut(&self) {
        let mut open = {
            let mut state = self.shared.state.lock();
            state.mode = Mode::Close;
            std::mem::take(&mut state.connections)
        };
        open.shutdown().await;
    }

    /// Discards everything, closes included: on open connections for good, and on those that
    /// arrive before [`restore`](Self::restore). The kernel still acknowledges the packets.
    pub fn drop_silently(&self) {
        let mut state = self.shared.state.lock();
        state.mode = Mode::Swallow;
        self.shared.silenced.store(self.connections(), Ordering::SeqCst);
    }

    /// Forwards new connections again.
    pub fn restore(&self) {
        self.shared.state.lock().mode = Mode::Forward;
    }

    /// How many connections have arrived.
    pub fn connections(&self) -> u64 {
        self.shared.accepted.load(Ordering::SeqCst)
    }

    /// How many bytes have gone from clients to targets.
    pub fn bytes_to_target(&self) -> u64 {
        self.shared.to_target.load(Ordering::SeqCst)
    }

    /// How many bytes have gone from targets to clients.
    pub fn bytes_to_client(&self) -> u64 {
        self.shared.to_client.load(Ordering::SeqCst)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // The connections hold `shared`, which holds them.
        self.shared.state.lock().connections.abort_all();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let mut state = shared.state.lock();
        while state.connections.try_join_next().is_some() {}
        let number = shared.accepted.fetch_add(1, Ordering::SeqCst) + 1;
        let target = state.target;
        match state.mode {
            Mode::Close => continue,
            Mode::Forward => state.connections.spawn(join(client, target, number, shared.clone())),
            Mode::Swallow => state.connections.spawn(async move {
                tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
                std::future::pending().await
            }),
        };
    }
}

async fn join(
    client: TcpStream,
    target: SocketAddr,
    number: u64,
    shared: Arc<Shared>,
) -> Result<()> {
    let target = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    target.set_nodelay(true)?;
    let (from_client, to_client) = client.into_split();
    let (from_target, to_target) = target.into_split();
    let silent = || number <= shared.silenced.load(Ordering::SeqCst);
    tokio::try_join!(
        pump(from_client, to_target, &shared.to_target, silent),
        pump(from_target, to_client, &shared.to_client, silent),
    )?;
    Ok(())
}

async fn pump(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    bytes: &AtomicU64,
    silent: impl Fn() -> bool,
) -> Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match (from.read(&mut buffer).await, silent()) {
            (Ok(0) | Err(_), true) => return std::future::pending().await,
            (Ok(_), true) => {}
            (Ok(0), false) => return Ok(to.shutdown().await?),
            (Ok(length), false) => {
                bytes.fetch_add(length as u64, Ordering::SeqCst);
                to.write_all(&buffer[..length]).await?;
            }
            (Err(error), false) => return Err(error.into()),
        }
    }
}
