//! Unary gRPC and gRPC-Web, and a service that says what it saw.
//!
//! The peers declare only the fields that they use, apart from the product's own protobuf types.

use std::future::ready;

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use http::{HeaderMap, HeaderValue};
use http_body_util::{BodyExt, Full};
use prost::Message;

use crate::backend::Reply;
use crate::{Echo, Response};

pub(super) const SAY: &str = "/lab.Echo/Say";
pub(super) const UNAVAILABLE: u16 = 14;
/// Marks the frame in which gRPC-Web carries the trailers.
const TRAILERS: u8 = 0x80;
const GREETING: &str = "hello";

#[derive(Message)]
struct Text {
    #[prost(string, tag = "1")]
    text: String,
}

fn frame(message: &impl Message) -> Bytes {
    let body = message.encode_to_vec();
    [&[0], &(body.len() as u32).to_be_bytes()[..], &body].concat().into()
}

fn next_frame(body: &mut Bytes) -> Result<(u8, Bytes)> {
    let (flags, length) = (body.try_get_u8()?, body.try_get_u32()? as usize);
    ensure!(length <= body.len(), "a gRPC frame is cut short");
    Ok((flags, body.split_to(length)))
}

pub(super) fn decode<M: Message + Default>(mut body: Bytes) -> Result<M> {
    Ok(M::decode(next_frame(&mut body)?.1)?)
}

pub(super) fn reply(message: &impl Message) -> Result<Reply> {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from(0));
    let body = Full::new(frame(message)).with_trailers(ready(Some(Ok(trailers))));
    Ok(head().body(body.boxed_unsync())?)
}

pub(super) fn failure(status: u16) -> Result<Reply> {
    Ok(head().header("grpc-status", status).body(Default::default())?)
}

fn head() -> http::response::Builder {
    http::Response::builder().header("content-type", "application/grpc")
}

/// Like any gRPC server, takes neither HTTP/1.1 nor gRPC-Web. `echo-grpc-status` makes it fail.
pub(super) fn say(echo: &Echo, body: Bytes) -> Result<Reply> {
    if echo.protocol != "HTTP/2.0" || echo.header("content-type") != Some("application/grpc") {
        return Ok(http::Response::builder().status(415).body(Default::default())?);
    }
    ensure!(decode::<Text>(body)?.text == GREETING, "the message was changed");
    let failing = echo.header("echo-attempts").map_or(Ok(u32::MAX), str::parse)?;
    match echo.header("echo-grpc-status") {
        Some(status) if echo.attempt <= failing => failure(status.parse()?),
        _ => reply(&Text { text: serde_json::to_string(echo)? }),
    }
}

/// The body of a call to [`say`].
pub(crate) fn greeting() -> Bytes {
    frame(&Text { text: GREETING.into() })
}

/// The gRPC status of a call to [`say`], wherever it travelled, and what the server saw.
pub(crate) fn outcome(response: &Response) -> Result<(Option<String>, Option<Echo>)> {
    let in_head = response.trailers.get("grpc-status").or(response.headers.get("grpc-status"));
    let mut status = in_head.and_then(|value| value.to_str().ok()).map(String::from);
    let mut echo = None;
    let is_grpc = response.header("content-type").is_some_and(|t| t.contains("/grpc"));
    let mut body = if is_grpc { response.body.clone() } else { Bytes::new() };
    while !body.is_empty() {
        match next_frame(&mut body)? {
            (TRAILERS, lines) => {
                let mut lines = std::str::from_utf8(&lines)?.lines();
                let found = lines.find_map(|line| line.strip_prefix("grpc-status:"));
                status = Some(found.context("the trailers have no status")?.trim().into());
            }
            (_, message) => echo = Some(serde_json::from_str(&Text::decode(message)?.text)?),
        }
    }
    Ok((status, echo))
}
