//! One delta ADS stream, on an HTTP/2 connection of its own.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::ResponseFuture;
use h2::{RecvStream, SendStream};
use isoline_proto::envoy::service::discovery::v3::DeltaDiscoveryRequest;
use prost::Message;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

const METHOD: &str =
    "envoy.service.discovery.v3.AggregatedDiscoveryService/DeltaAggregatedResources";
/// A gRPC message follows a compression flag and a length.
pub const PREFIX: usize = 5;
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 24 << 20;

pub struct Stream {
    requests: SendStream<Bytes>,
    head: ResponseFuture,
    body: Option<RecvStream>,
    unread: BytesMut,
    /// Dropping it closes the connection.
    _connection: JoinSet<Result<(), h2::Error>>,
}

impl Stream {
    pub async fn open(server: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(server).await;
        let socket = socket.with_context(|| format!("cannot connect to {server}"))?;
        socket.set_nodelay(true)?;
        let (client, driver) = h2::client::Builder::new()
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .handshake(socket)
            .await?;
        let mut connection = JoinSet::new();
        connection.spawn(driver);
        let request = http::Request::post(format!("http://{server}/{METHOD}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())?;
        let (head, requests) = client.ready().await?.send_request(request, false)?;
        Ok(Self { requests, head, body: None, unread: BytesMut::new(), _connection: connection })
    }

    pub fn send(&mut self, requests: Vec<DeltaDiscoveryRequest>) -> Result<()> {
        for request in requests {
            let length = request.encoded_len();
            let mut frame = BytesMut::with_capacity(PREFIX + length);
            frame.put_u8(0);
            frame.put_u32(length.try_into()?);
            request.encode(&mut frame)?;
            self.requests.send_data(frame.freeze(), false)?;
        }
        Ok(())
    }

    /// The next whole message. The end of the stream is an error.
    pub async fn next(&mut self) -> Result<Bytes> {
        let body = match &mut self.body {
            Some(body) => body,
            None => {
                let response = (&mut self.head).await?;
                let refused = response.status() != 200 || response.body().is_end_stream();
                ensure!(!refused, "the server refused the stream: {:?}", response.headers());
                self.body.insert(response.into_body())
            }
        };
        loop {
            if let Some(mut prefix) = self.unread.get(..PREFIX) {
                ensure!(prefix.get_u8() == 0, "the server sent a compressed message");
                let end = PREFIX + prefix.get_u32() as usize;
                if self.unread.len() >= end {
                    return Ok(self.unread.split_to(end).freeze().slice(PREFIX..));
                }
                self.unread.reserve(end - self.unread.len());
            }
            let Some(chunk) = body.data().await.transpose()? else {
                bail!("the server ended the stream: {:?}", body.trailers().await?);
            };
            body.flow_control().release_capacity(chunk.len())?;
            self.unread.extend_from_slice(&chunk);
        }
    }
}
