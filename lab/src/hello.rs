//! The first message of a TLS handshake, with a server name that no TLS library would send.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ClientConnection;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Lab;
use crate::certificate::{ClientTls, client_config};

const HANDSHAKE_RECORD: u8 = 22;

impl Lab {
    /// Whether Envoy's HTTPS port goes on with a handshake for `server_name`, which is sent as it
    /// is and has at most 63 bytes.
    pub async fn answers_hello(&self, server_name: &str) -> Result<bool> {
        let stand_in = "q".repeat(server_name.len());
        let config = Arc::new(client_config(b"http/1.1", &ClientTls::default())?);
        let mut hello = Vec::new();
        ClientConnection::new(config, stand_in.clone().try_into()?)?.write_tls(&mut hello)?;
        let at = hello.windows(stand_in.len()).position(|window| window == stand_in.as_bytes());
        let at = at.context("the hello has no server name")?;
        hello[at..][..stand_in.len()].copy_from_slice(server_name.as_bytes());

        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, 8443)).await?;
        stream.write_all(&hello).await?;
        Ok(stream.read_u8().await.is_ok_and(|record| record == HANDSHAKE_RECORD))
    }
}
