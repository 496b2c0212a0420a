//! Both ends of a WebSocket (RFC 6455) that carries one text message each way.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::backend::Reply;
use crate::{Echo, Request};

const KEY: &str = "aXNvbGluZS1sYWItdGVzdA==";
const WHOLE_TEXT: u8 = 0x81;
const MASKED: u8 = 0x80;
const LONG: u8 = 126;
const GREETING: &[u8] = b"hello";

fn proof(key: &str) -> String {
    let text = format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11");
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()))
}

pub(crate) fn accept(upgrade: OnUpgrade, echo: &Echo) -> Result<Reply> {
    let answer = serde_json::to_vec(echo)?;
    tokio::spawn(async move {
        let mut stream = TokioIo::new(upgrade.await?);
        ensure!(receive(&mut stream).await? == GREETING, "the message was changed");
        send(&mut stream, &answer, None).await
    });
    let head = http::Response::builder()
        .status(101)
        .header("connection", "upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-accept", proof(echo.header("sec-websocket-key").context("no key")?));
    Ok(head.body(Default::default())?)
}

/// The status of the upgrade, and after a 101 what the server saw.
pub(crate) async fn call(request: Request) -> Result<(u16, Option<Echo>)> {
    let request = request.header("sec-websocket-version", "13").header("sec-websocket-key", KEY);
    let response = request.ask_to_upgrade().await?;
    if response.status() != 101 {
        return Ok((response.status().as_u16(), None));
    }
    let given = response.headers().get("sec-websocket-accept");
    ensure!(given.is_some_and(|given| *given == proof(KEY)), "the handshake is not answered");
    let mut stream = TokioIo::new(hyper::upgrade::on(response).await?);
    send(&mut stream, GREETING, Some([1, 2, 3, 4])).await?;
    Ok((101, Some(serde_json::from_slice(&receive(&mut stream).await?)?)))
}

async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    text: &[u8],
    mask: Option<[u8; 4]>,
) -> Result<()> {
    let length = u16::try_from(text.len())?;
    let short = u8::try_from(length.min(LONG.into()))?;
    let mut frame = vec![WHOLE_TEXT, mask.map_or(short, |_| short | MASKED)];
    if short == LONG {
        frame.extend(length.to_be_bytes());
    }
    frame.extend(mask.iter().flatten());
    frame.extend(masked(text, mask.unwrap_or_default()));
    stream.write_all(&frame).await?;
    Ok(stream.flush().await?)
}

async fn receive(stream: &mut (impl AsyncRead + Unpin)) -> Result<Vec<u8>> {
    ensure!(stream.read_u8().await? == WHOLE_TEXT, "not a text frame");
    let second = stream.read_u8().await?;
    let length = match second & !MASKED {
        LONG => stream.read_u16().await?,
        short => short.into(),
    };
    let mask = if second & MASKED == 0 { 0 } else { stream.read_u32().await? };
    let mut text = vec![0; length.into()];
    stream.read_exact(&mut text).await?;
    Ok(masked(&text, mask.to_be_bytes()))
}

fn masked(text: &[u8], mask: [u8; 4]) -> Vec<u8> {
    text.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect()
}
