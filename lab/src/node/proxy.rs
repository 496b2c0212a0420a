//! Carries TCP connections and UDP flows from one address to endpoints, in turn.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Journal;

/// After this long without an answer, a UDP flow is forgotten.
const IDLE_FLOW: Duration = Duration::from_secs(30);
/// Connecting to a pod that is gone would otherwise take minutes to fail.
const CONNECT_LIMIT: Duration = Duration::from_secs(3);
const LARGEST_DATAGRAM: usize = 65_535;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Frontend {
    Tcp(SocketAddr),
    Udp(SocketAddr),
}

/// It listens until it is dropped.
pub(super) struct Proxy {
    endpoints: Arc<Endpoints>,
    task: JoinSet<()>,
}

#[derive(Default)]
struct Endpoints(Mutex<(Vec<SocketAddr>, usize)>);

impl Endpoints {
    fn next(&self) -> Result<SocketAddr> {
        let (ready, turn) = &mut *self.0.lock();
        *turn = (*turn + 1).checked_rem(ready.len()).context("no endpoint is ready")?;
        Ok(ready[*turn])
    }
}

impl Proxy {
    pub async fn bind(frontend: Frontend, journal: &Journal) -> Result<Self> {
        let (endpoints, mut task) = (Arc::<Endpoints>::default(), JoinSet::new());
        match frontend {
            Frontend::Tcp(at) => {
                task.spawn(accept(TcpListener::bind(at).await?, endpoints.clone(), journal.clone()))
            }
            Frontend::Udp(at) => task.spawn(receive(UdpSocket::bind(at).await?, endpoints.clone())),
        };
        Ok(Self { endpoints, task })
    }

    pub fn aim(&self, ready: Vec<SocketAddr>) {
        self.endpoints.0.lock().0 = ready;
    }

    /// Returns once the address is free again.
    pub async fn close(mut self) {
        self.task.shutdown().await;
    }
}

async fn accept(listener: TcpListener, endpoints: Arc<Endpoints>, journal: Journal) {
    let mut connections = JoinSet::new();
    while let Ok((mut client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (endpoints, journal) = (endpoints.clone(), journal.clone());
        connections.spawn(async move {
            if carry(&mut client, &endpoints, &journal).await.is_err() {
                let _ = client.set_zero_linger();
            }
        });
    }
}

async fn carry(client: &mut TcpStream, endpoints: &Endpoints, journal: &Journal) -> Result<()> {
    let front = client.local_addr()?;
    // Noted, because the client cannot tell this from a reset by the pod.
    let note = |error: &_| journal.note(format_args!("{front} resets a connection: {error:#}"));
    let mut server = connect(endpoints).await.inspect_err(note)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(client, &mut server).await?;
    Ok(())
}

async fn connect(endpoints: &Endpoints) -> Result<TcpStream> {
    let endpoint = endpoints.next()?;
    let attempt = timeout(CONNECT_LIMIT, TcpStream::connect(endpoint)).await;
    attempt.context(endpoint)?.context(endpoint)
}

async fn receive(front: UdpSocket, endpoints: Arc<Endpoints>) {
    let (front, mut datagram) = (Arc::new(front), vec![0; LARGEST_DATAGRAM]);
    let (mut flows, mut answers) = (HashMap::new(), JoinSet::new());
    while let Ok((length, client)) = front.recv_from(&mut datagram).await {
        while let Some(Ok(ended)) = answers.try_join_next() {
            flows.remove(&ended);
        }
        if !flows.contains_key(&client)
            && let Ok(back) = open_flow(&endpoints).await
        {
            answers.spawn(pass_back(back.clone(), front.clone(), client));
            flows.insert(client, back);
        }
        if let Some(back) = flows.get(&client) {
            let _ = back.send(&datagram[..length]).await;
        }
    }
}

async fn open_flow(endpoints: &Endpoints) -> Result<Arc<UdpSocket>> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
    socket.connect(endpoints.next()?).await?;
    Ok(socket.into())
}

async fn pass_back(back: Arc<UdpSocket>, front: Arc<UdpSocket>, client: SocketAddr) -> SocketAddr {
    let mut datagram = vec![0; LARGEST_DATAGRAM];
    while let Ok(Ok(length)) = timeout(IDLE_FLOW, back.recv(&mut datagram)).await {
        let _ = front.send_to(&datagram[..length], client).await;
    }
    client
}
