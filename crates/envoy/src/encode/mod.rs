//! Values of the model as Envoy messages. Nothing here outlives a call.
//!
//! Protobuf reads two encoded messages in a row as one, with their repeated fields joined. That is
//! how tables and listeners are put together from parts that were encoded apart.

mod access_log;
pub mod admin;
pub mod chain;
mod chain_matcher;
pub mod cluster;
pub mod endpoints;
mod headers;
pub mod holder;
pub mod listener;
mod manager;
mod matching;
pub mod misdirected;
pub mod policy;
mod retry;
pub mod route;
pub mod runtime;
pub mod scope;
mod socket;
mod stats_tls;
pub mod table;
mod tcp;
pub mod tls;
mod turnover;
mod udp;

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use isoline_base::Str;
use isoline_model::{AuthorizationPolicy, Cluster, Extension, GatewayPolicy, Timeout};
use isoline_proto::envoy::config::core::v3::{
    Address, DataSource, SocketAddress, TypedExtensionConfig, address, data_source, socket_address,
};
use isoline_proto::google::protobuf::{Any, Duration, Value, value};
use isoline_resource::{BodyBuilder, Resource, ResourceId, ResourceType};
use prost::{Message, Name};

use crate::Settings;
use crate::names::{self, Clashes};

/// About 68 years. Envoy rejects the longest durations that users can write.
const MOST_SECONDS: u64 = i32::MAX as u64;

/// What holds for all of a gateway's hosts.
#[derive(Clone)]
pub struct Globals {
    pub settings: Arc<Settings>,
    pub gateway: Arc<GatewayPolicy>,
    pub clashes: Arc<Clashes>,
}

impl Globals {
    pub fn cluster_name(&self, cluster: &Cluster) -> Str {
        self.clashes.resolve(names::cluster(cluster))
    }

    /// Set if the gateway has an authorization server.
    pub fn authorization_policy(&self) -> Option<&AuthorizationPolicy> {
        self.gateway.authorization.as_ref().map(|(_, policy)| policy)
    }

    pub fn extensions(&self) -> impl Iterator<Item = &Arc<Extension>> {
        let GatewayPolicy { authorization, rate_limit_service, tracing } = &*self.gateway;
        (authorization.iter().map(|(server, _)| &server.extension))
            .chain(rate_limit_service.iter().map(|service| &service.extension))
            .chain(tracing.iter().map(|tracing| &tracing.extension))
    }
}

/// A resource that names no other and suits every Envoy.
fn resource(kind: ResourceType, name: Str, message: &impl Message) -> Resource {
    let body = message.encode_to_vec().into();
    Resource { id: ResourceId { kind, name }, body, needs: Box::default(), vary: None }
}

/// Appends `encoded`, with references in place of the `pieces` that it has in this order.
fn append_sharing<'a>(
    body: &mut BodyBuilder,
    mut encoded: &[u8],
    pieces: impl IntoIterator<Item = &'a Bytes>,
) {
    for piece in pieces {
        // Setting up a search for a whole long piece would cost more than the search.
        let start = &piece[..piece.len().min(16)];
        let mut candidates = memchr::memmem::find_iter(encoded, start);
        let Some(at) = candidates.find(|&at| encoded[at..].starts_with(piece)) else { continue };
        body.copy(&encoded[..at]);
        body.share(piece);
        encoded = &encoded[at + piece.len()..];
    }
    body.copy(encoded);
}

fn extension(name: &str, config: &impl Name) -> TypedExtensionConfig {
    TypedExtensionConfig { name: name.into(), typed_config: Some(Any::pack(config)) }
}

fn seconds(seconds: i64) -> Duration {
    Duration { seconds, nanos: 0 }
}

fn timeout(timeout: Timeout) -> Option<Duration> {
    match timeout {
        Timeout::Default => None,
        Timeout::Disabled => Some(seconds(0)),
        Timeout::After(limit) => Some(duration(limit)),
    }
}

fn duration(duration: std::time::Duration) -> Duration {
    let seconds = duration.as_secs().min(MOST_SECONDS) as i64;
    Duration { seconds, nanos: duration.subsec_nanos() as i32 }
}

fn address(socket: SocketAddr) -> Address {
    let ipv4_compat = socket.is_ipv6() && socket.ip().is_unspecified();
    named_address(socket.ip().to_string(), socket.port(), ipv4_compat)
}

fn named_address(address: String, port: u16, ipv4_compat: bool) -> Address {
    let port_specifier = Some(socket_address::PortSpecifier::PortValue(port.into()));
    let socket = SocketAddress { address, port_specifier, ipv4_compat, ..Default::default() };
    Address { address: Some(address::Address::SocketAddress(socket)) }
}

fn inline(bytes: Bytes) -> DataSource {
    DataSource { specifier: Some(data_source::Specifier::InlineBytes(bytes)) }
}

fn text(text: &str) -> Value {
    Value { kind: Some(value::Kind::StringValue(text.to_owned())) }
}

fn strings(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    texts.into_iter().map(|text| text.as_ref().to_owned()).collect()
}
