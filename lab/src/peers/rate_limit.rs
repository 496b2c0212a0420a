//! A rate-limit server that counts nothing. It tells the client what it was asked, in headers.

use anyhow::Result;
use bytes::Bytes;
use prost::Message;

use super::grpc;
use crate::backend::Reply;

pub(super) const SHOULD_LIMIT: &str =
    "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
const OK: i32 = 1;
const OVER_LIMIT: i32 = 2;
const MINUTE: i32 = 2;

/// A descriptor's entry, or a header.
#[derive(Message)]
pub(super) struct Pair {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
struct Request {
    #[prost(string, tag = "1")]
    domain: String,
    #[prost(message, repeated, tag = "2")]
    descriptors: Vec<Descriptor>,
}

#[derive(Message)]
struct Descriptor {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Pair>,
}

#[derive(Message)]
struct Response {
    #[prost(int32, tag = "1")]
    overall_code: i32,
    #[prost(message, repeated, tag = "2")]
    statuses: Vec<Status>,
    #[prost(message, repeated, tag = "3")]
    response_headers_to_add: Vec<Pair>,
}

#[derive(Message)]
struct Status {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(message, optional, tag = "2")]
    current_limit: Option<Limit>,
}

#[derive(Message)]
struct Limit {
    #[prost(uint32, tag = "1")]
    requests_per_unit: u32,
    #[prost(int32, tag = "2")]
    unit: i32,
}

pub(super) fn should_limit(body: Bytes) -> Result<Reply> {
    let Request { domain, descriptors } = grpc::decode(body)?;
    let has = |value| descriptors.iter().flat_map(|it| &it.entries).any(|it| it.value == value);
    if has("broken") {
        return grpc::failure(grpc::UNAVAILABLE);
    }
    let code = if has("over") { OVER_LIMIT } else { OK };
    let status =
        |_| Status { code, current_limit: Some(Limit { requests_per_unit: 7, unit: MINUTE }) };
    let describe = |descriptor: &Descriptor| {
        let entries = descriptor.entries.iter().map(|it| format!("{}={}", it.key, it.value));
        entries.collect::<Vec<_>>().join(",")
    };
    let described = descriptors.iter().map(describe).collect::<Vec<_>>().join(";");
    grpc::reply(&Response {
        overall_code: code,
        statuses: descriptors.iter().map(status).collect(),
        response_headers_to_add: vec![
            Pair { key: "limit-domain".into(), value: domain },
            Pair { key: "limit-descriptors".into(), value: described },
        ],
    })
}
