//! The actions of probes and lifecycle hooks.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokio::net::TcpStream;

use super::container::Container;
use super::{items, text};
use crate::Request;

/// Carries out `handler` for the container that `spec` describes, in the pod at `address`.
pub(super) async fn run(
    handler: &Value,
    container: &Container,
    spec: &Value,
    address: Ipv4Addr,
) -> Result<()> {
    let target = |action: &Value| -> Result<SocketAddr> {
        let named = items(&spec["ports"]).iter().find(|port| port["name"] == action["port"]);
        let port = named.map_or(&action["port"], |port| &port["containerPort"]);
        Ok((address, port.as_u64().context("no such port")?.try_into()?).into())
    };
    if let Some(get) = handler.get("httpGet") {
        let (scheme, path) = (text(&get["scheme"]).to_lowercase(), text(&get["path"]));
        let url = format!("{scheme}://{}/{}", target(get)?, path.trim_start_matches('/'));
        let request = items(&get["httpHeaders"]).iter().fold(Request::new(&url), |request, it| {
            request.header(text(&it["name"]), text(&it["value"]))
        });
        let status = request.send().await?.status;
        ensure!((200..400).contains(&status), "{url} answers {status}");
    } else if let Some(socket) = handler.get("tcpSocket") {
        TcpStream::connect(target(socket)?).await?;
    } else if let Some(exec) = handler.get("exec") {
        container.exec(items(&exec["command"])).await?;
    } else if let Some(seconds) = handler["sleep"]["seconds"].as_u64() {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    } else {
        bail!("the lab does not have this kind of handler: {handler}");
    }
    Ok(())
}
