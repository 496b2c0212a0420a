//! An external authorization server. It tells the pod what it was asked, in `auth-*` headers.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bytes::Bytes;
use prost::Message;

use super::rate_limit::Pair;
use super::{grpc, pod_name};
use crate::Echo;
use crate::backend::Reply;

pub(super) const CHECK: &str = "/envoy.service.auth.v3.Authorization/Check";
const UNAUTHENTICATED: i32 = 16;

#[derive(Message)]
struct CheckRequest {
    #[prost(message, optional, tag = "1")]
    attributes: Option<Attributes>,
}

#[derive(Message)]
struct Attributes {
    #[prost(message, optional, tag = "1")]
    source: Option<Source>,
    #[prost(message, optional, tag = "4")]
    request: Option<Request>,
    #[prost(btree_map = "string, string", tag = "10")]
    context_extensions: BTreeMap<String, String>,
}

#[derive(Message)]
struct Source {
    #[prost(string, tag = "4")]
    principal: String,
    #[prost(string, tag = "5")]
    certificate: String,
}

#[derive(Message)]
struct Request {
    #[prost(message, optional, tag = "2")]
    http: Option<HttpRequest>,
}

#[derive(Message)]
struct HttpRequest {
    #[prost(btree_map = "string, string", tag = "3")]
    headers: BTreeMap<String, String>,
    #[prost(string, tag = "11")]
    body: String,
    #[prost(bytes = "vec", tag = "12")]
    raw_body: Vec<u8>,
}

#[derive(Message)]
struct CheckResponse {
    #[prost(message, optional, tag = "1")]
    status: Option<Code>,
    #[prost(message, optional, tag = "2")]
    denied_response: Option<HttpResponse>,
    #[prost(message, optional, tag = "3")]
    ok_response: Option<HttpResponse>,
}

#[derive(Message)]
struct Code {
    #[prost(int32, tag = "1")]
    code: i32,
}

#[derive(Message)]
struct HttpResponse {
    #[prost(message, optional, tag = "1")]
    status: Option<Code>,
    #[prost(message, repeated, tag = "2")]
    headers: Vec<HeaderOption>,
}

#[derive(Message)]
struct HeaderOption {
    #[prost(message, optional, tag = "1")]
    header: Option<Pair>,
}

pub(super) async fn check(call: &Echo, body: Bytes) -> Result<Reply> {
    let asked = grpc::decode::<CheckRequest>(body)?.attributes.context("no attributes")?;
    let http = asked.request.as_ref().and_then(|it| it.http.as_ref()).context("no request")?;
    let (code, denied_response, ok_response) = match http.headers.get("x-auth").map(String::as_str)
    {
        Some("broken") => return grpc::failure(grpc::UNAVAILABLE),
        Some("slow") => return std::future::pending().await,
        Some("allow") => {
            (0, None, Some(HttpResponse { status: None, headers: report(call, &asked, http) }))
        }
        _ => {
            let status = Some(Code { code: 401 });
            (UNAUTHENTICATED, Some(HttpResponse { status, headers: Vec::new() }), None)
        }
    };
    grpc::reply(&CheckResponse { status: Some(Code { code }), denied_response, ok_response })
}

fn report(call: &Echo, asked: &Attributes, http: &HttpRequest) -> Vec<HeaderOption> {
    let context = asked.context_extensions.iter().map(|(key, value)| format!("{key}={value}"));
    let client = asked.source.as_ref().filter(|source| !source.certificate.is_empty());
    let findings = [
        ("pod", pod_name(&call.address)),
        ("tls", call.tls.to_string()),
        ("mutual", call.client_certificate.is_some().to_string()),
        ("sni", call.sni.clone().unwrap_or_default()),
        ("timeout", call.header("grpc-timeout").unwrap_or_default().into()),
        ("context", context.collect::<Vec<_>>().join(",")),
        ("client", client.map(|source| source.principal.clone()).unwrap_or_default()),
        ("body", http.body.clone()),
        ("raw-body", String::from_utf8_lossy(&http.raw_body).into()),
    ];
    let header =
        |(name, value)| HeaderOption { header: Some(Pair { key: format!("auth-{name}"), value }) };
    findings.into_iter().filter(|(_, value)| !value.is_empty()).map(header).collect()
}
