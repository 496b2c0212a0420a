//! The server over loopback.

mod client;
mod connections;
mod fleet;
mod footprint;
mod gateways;
mod requirements;
mod streams;

use std::net::SocketAddr;
use std::time::Duration;

use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::protocol::tests::rig::changes;
use crate::{Cache, Fleet, Gateways, Options, Server};
use client::Client;

struct Running {
    gateways: Gateways,
    cache: Cache,
    fleet: Fleet,
    address: SocketAddr,
    registry: Registry,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

impl Running {
    async fn start(options: Options, resources: &str) -> Self {
        let (gateways, mut registry) = (Gateways::default(), Registry::default());
        let cache = gateways.default_cache().clone();
        cache.publish(changes(resources));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, shutdown) = (listener.local_addr().unwrap(), CancellationToken::new());
        let server = Server::new(gateways.clone(), options, &mut registry);
        let fleet = server.fleet();
        let task = tokio::spawn(server.serve(listener, shutdown.clone()));
        Self { gateways, cache, fleet, address, registry, shutdown, task }
    }

    async fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(self.address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    }

    async fn client(&self) -> Client {
        Client::over(self.socket().await).await
    }

    async fn until_metric(&self, line: &str) {
        let mut text = String::new();
        for _ in 0..6000 {
            text.clear();
            prometheus_client::encoding::text::encode(&mut text, &self.registry).unwrap();
            if text.lines().any(|other| other.strip_prefix("isoline_xds_") == Some(line)) {
                return;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("no {line} in {text}");
    }
}
