//! Listeners that accept nothing, and only keep the shared chain's certificates in Envoy.
//!
//! The shared chain fetches a certificate at its first handshake, which needs a control plane. With
//! a list to fetch ahead, it would change and drain with every new host. Envoy has one subscription
//! for each secret, so any other chain's list does as well.

use std::net::Ipv4Addr;
use std::sync::Arc;

use isoline_base::Str;
use isoline_proto::envoy::config::listener::v3::{FilterChain, Listener};
use isoline_resource::{Body, Resource, ResourceId, ResourceType, Transport};
use prost::Message;

use super::{address, tls};
use crate::shard::Shard;
use crate::transport::ByTransport;
use crate::{Settings, names};

pub fn listener(
    serving: &isoline_model::Listener,
    shard: Shard,
    hosts: Box<[Str]>,
    settings: Arc<Settings>,
) -> Resource {
    let id = ResourceId { kind: ResourceType::Listener, name: names::holder(serving, shard) };
    // Never bound, but each listener must have an address of its own.
    let ip = Ipv4Addr::new(127, 254, u8::from(serving.name != names::HTTPS_LISTENER), shard.0);
    let name = id.name.clone();
    let need = |name: &Str| ResourceId { kind: ResourceType::Secret, name: name.clone() };
    let needs = hosts.iter().map(need).collect();
    let encode = move |transport| body(&name, ip, &hosts, &settings, transport);
    Resource {
        id,
        body: encode(Transport::Aggregated),
        needs,
        vary: Some(Arc::new(ByTransport(encode))),
    }
}

fn body(
    name: &str,
    ip: Ipv4Addr,
    hosts: &[Str],
    settings: &Settings,
    transport: Transport,
) -> Body {
    let chain = FilterChain {
        transport_socket: Some(tls::on_demand(hosts, settings, transport)),
        ..Default::default()
    };
    let message = Listener {
        name: name.into(),
        address: Some(address((ip, 1).into())),
        bind_to_port: Some(false),
        stat_prefix: "certificates".into(),
        filter_chains: vec![chain],
        ..Default::default()
    };
    message.encode_to_vec().into()
}
