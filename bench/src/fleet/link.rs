//! One Envoy's streams to a server, and the HTTP/2 connections under them.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use bytes::buf::Chain;
use bytes::{Buf, BufMut, Bytes};
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use h2::client::SendRequest;
use h2::{Ping, Reason, SendStream};
use hashbrown::HashMap;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::request::{Action, Channel};
use super::stream::{Inbound, PREFIX};
use super::{Protocol, node};

const SOTW_ADS: &str = "discovery.v3.AggregatedDiscoveryService/StreamAggregatedResources";
const DELTA_ADS: &str = "discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";
/// Envoy's defaults.
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 24 << 20;
const STREAMS_PER_CONNECTION: usize = 1024;

/// A request and then the node, which all requests share.
type Frame = Chain<Bytes, Bytes>;
/// A stream's channel and serial number, and what came on it.
type Reading = BoxFuture<'static, (Channel, u64, Result<(Inbound, Vec<u8>)>)>;

/// Dropping it closes every connection.
pub struct Link {
    server: SocketAddr,
    protocol: Protocol,
    node: Bytes,
    connections: Vec<Connection>,
    drivers: JoinSet<Result<(), h2::Error>>,
    by_channel: HashMap<Channel, Outbound>,
    readings: FuturesUnordered<Reading>,
    opened: u64,
}

struct Connection {
    client: SendRequest<Frame>,
    /// How many more streams it takes.
    room: usize,
}

struct Outbound {
    requests: SendStream<Frame>,
    connection: usize,
    /// Tells it from an earlier stream of the same channel.
    serial: u64,
}

impl Link {
    pub fn new(number: usize, server: SocketAddr, protocol: Protocol) -> Self {
        Self {
            server,
            protocol,
            node: node::field(number, protocol),
            connections: Vec::new(),
            drivers: JoinSet::new(),
            by_channel: HashMap::new(),
            readings: FuturesUnordered::new(),
            opened: 0,
        }
    }

    pub fn streams(&self) -> usize {
        self.by_channel.len()
    }

    pub fn connections(&self) -> usize {
        self.connections.len()
    }

    pub async fn perform(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Close(channel) => {
                if let Some(mut stream) = self.by_channel.remove(&channel) {
                    stream.requests.send_reset(Reason::CANCEL);
                    self.connections[stream.connection].room += 1;
                }
            }
            Action::Send(channel, request) => match self.by_channel.get_mut(&channel) {
                Some(stream) => {
                    // Contour does not set `set_node_on_first_message_only`.
                    let repeats = self.protocol == Protocol::PerCluster;
                    let node = if repeats { self.node.clone() } else { Bytes::new() };
                    stream.requests.send_data(frame(&request, node)?, false)?;
                }
                None => self.open(channel, &request).await?,
            },
        }
        Ok(())
    }

    /// The next message of any stream. The end of a stream that is still wanted is an error.
    pub async fn next(&mut self) -> Result<(Channel, Vec<u8>)> {
        loop {
            let (channel, serial, outcome) = self.readings.next().await.context("no stream")?;
            if self.by_channel.get(&channel).is_some_and(|stream| stream.serial == serial) {
                let (inbound, message) = outcome.with_context(|| format!("on {channel:?}"))?;
                self.read(channel, serial, inbound);
                return Ok((channel, message));
            }
        }
    }

    fn read(&mut self, channel: Channel, serial: u64, inbound: Inbound) {
        self.readings.push(inbound.next().map(move |outcome| (channel, serial, outcome)).boxed());
    }

    async fn open(&mut self, channel: Channel, request: &[u8]) -> Result<()> {
        let method = match channel {
            Channel::Aggregated if self.protocol == Protocol::Delta => DELTA_ADS,
            Channel::Aggregated => SOTW_ADS,
            Channel::Whole(kind) | Channel::Named(kind, _) => kind.method(),
        };
        let head = http::Request::post(format!("http://{}/envoy.service.{method}", self.server))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())?;
        let connection = match self.connections.iter().position(|connection| connection.room > 0) {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        self.connections[connection].room -= 1;
        let mut client = self.connections[connection].client.clone().ready().await?;
        let (response, mut requests) = client.send_request(head, false)?;
        requests.send_data(frame(request, self.node.clone())?, false)?;
        self.opened += 1;
        self.by_channel.insert(channel, Outbound { requests, connection, serial: self.opened });
        self.read(channel, self.opened, Inbound::Opening(response));
        Ok(())
    }

    /// Adds a connection, and gives its position.
    async fn connect(&mut self) -> Result<usize> {
        let socket = TcpStream::connect(self.server).await;
        let socket = socket.with_context(|| format!("cannot connect to {}", self.server))?;
        socket.set_nodelay(true)?;
        let (client, mut driver) = h2::client::Builder::new()
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .handshake(socket)
            .await?;
        let mut pings = driver.ping_pong().context("cannot ping")?;
        self.drivers.spawn(driver);
        if self.protocol == Protocol::PerCluster {
            // The server's settings, with its limit on streams, come before the answer.
            pings.ping(Ping::opaque()).await?;
        }
        let room = client.current_max_send_streams().clamp(1, STREAMS_PER_CONNECTION);
        self.connections.push(Connection { client, room });
        Ok(self.connections.len() - 1)
    }
}

fn frame(request: &[u8], node: Bytes) -> Result<Frame> {
    let mut start = Vec::with_capacity(PREFIX + request.len());
    start.put_u8(0);
    start.put_u32((request.len() + node.len()).try_into()?);
    start.extend_from_slice(request);
    Ok(Bytes::from(start).chain(node))
}
