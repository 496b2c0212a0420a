//! An OpenTelemetry collector.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use prost::Message;

use super::grpc;
use crate::backend::Reply;

pub(super) const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

#[derive(Message)]
struct Request {
    #[prost(message, repeated, tag = "1")]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = "1")]
    resource: Option<Resource>,
    #[prost(message, repeated, tag = "2")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Span {
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message)]
struct AnyValue {
    #[prost(string, tag = "1")]
    string_value: String,
}

/// Keeps each span as its text attributes, and those of its resource.
pub(super) fn export(body: Bytes, kept: &mut Vec<BTreeMap<String, String>>) -> Result<Reply> {
    for batch in grpc::decode::<Request>(body)?.resource_spans {
        let shared = batch.resource.unwrap_or_default().attributes;
        for span in batch.scope_spans.iter().flat_map(|scope| &scope.spans) {
            let text =
                |it: &Attribute| Some((it.key.clone(), it.value.as_ref()?.string_value.clone()));
            kept.push(shared.iter().chain(&span.attributes).filter_map(text).collect());
        }
    }
    grpc::reply(&())
}
