//! `pods/portforward` over a WebSocket, for one port on a pod's loopback.
//!
//! A message starts with its channel. The first on each channel holds only the port's number.

use std::collections::HashMap;
use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

const DATA: u8 = 0;
const ERRORS: u8 = 1;

/// The process that holds each pod's network namespace, by `namespace/pod`.
#[derive(Clone, Default)]
pub(super) struct Forwarder(Arc<Mutex<HashMap<String, u32>>>);

impl Forwarder {
    pub const PATH: &str = "/portForward/";

    pub fn add(&self, pod: String, holder: u32) {
        self.0.lock().insert(pod, holder);
    }

    /// Accepts the WebSocket, and leaves the rest to a task.
    pub fn open(&self, request: Request<Incoming>) -> Result<Response<Bytes>> {
        let pod = request.uri().path().trim_start_matches(Self::PATH);
        let holder = *self.0.lock().get(pod).context("no such pod")?;
        let port = request.uri().query().and_then(|query| query.strip_prefix("port="));
        let port: u16 = port.context("no port is named")?.parse()?;
        let key = request.headers().get(header::SEC_WEBSOCKET_KEY).context("not a WebSocket")?;
        let response = Response::builder()
            .status(StatusCode::SWITCHING_PROTOCOLS)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))
            .header(header::SEC_WEBSOCKET_PROTOCOL, "v4.channel.k8s.io");
        tokio::spawn(relay(hyper::upgrade::on(request), holder, port));
        Ok(response.body(Bytes::new())?)
    }
}

async fn relay(upgrade: OnUpgrade, holder: u32, port: u16) -> Result<()> {
    let on = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    let upgraded = TokioIo::new(upgrade.await?);
    let mut client = WebSocketStream::from_raw_socket(upgraded, Role::Server, None).await;
    for channel in [DATA, ERRORS] {
        client.send(on(channel, &port.to_le_bytes())).await?;
    }
    let mut pod = match connect(holder, port).await {
        Ok(pod) => pod,
        Err(error) => {
            client.send(on(ERRORS, format!("{error:#}").as_bytes())).await?;
            return Ok(client.close(None).await?);
        }
    };
    let mut buffer = vec![0; 32 << 10];
    loop {
        tokio::select! {
            length = pod.read(&mut buffer) => match length? {
                0 => return Ok(client.close(None).await?),
                length => client.send(on(DATA, &buffer[..length])).await?,
            },
            message = client.next() => match message.transpose()? {
                Some(Message::Binary(bytes)) => {
                    pod.write_all(bytes.strip_prefix(&[DATA]).unwrap_or_default()).await?;
                }
                Some(Message::Close(_)) | None => return Ok(()),
                Some(_) => {}
            },
        }
    }
}

/// A socket stays in the namespace where it was made, so only a short-lived thread enters it.
async fn connect(holder: u32, port: u16) -> Result<TcpStream> {
    let namespace = File::open(format!("/proc/{holder}/ns/net"))?;
    let inside = thread::spawn(move || -> Result<_> {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
        Ok(TcpSocket::new_v4()?)
    });
    let socket = inside.join().ok().context("the thread panicked")??;
    Ok(socket.connect((Ipv4Addr::LOCALHOST, port).into()).await?)
}
