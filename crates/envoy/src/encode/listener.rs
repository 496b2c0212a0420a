//! Listeners, put together chain by chain.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use isoline_base::Str;
use isoline_model::{Listener, ListenerProtocol};
use isoline_proto::envoy::config::core::v3::{ConfigSource, SocketOption, socket_option};
use isoline_proto::envoy::config::listener::v3::{
    self as wire, FilterChain, FilterChainMatch, ListenerFilter, listener_filter,
};
use isoline_proto::envoy::extensions::filters::listener::tls_inspector::v3::TlsInspector;
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, Rds, http_connection_manager::RouteSpecifier,
};
use isoline_proto::envoy::extensions::transport_sockets::tls::v3::DownstreamTlsContext;
use isoline_proto::google::protobuf::Any;
use isoline_resource::{Body, BodyBuilder, Resource, ResourceId, ResourceType, Transport};
use prost::{Message, Name};

use super::tls::{self, Termination};
use super::{address, append_sharing, chain_matcher, manager, scope, seconds, turnover};
use crate::shard::Shard;
use crate::transport::{ByTransport, config_source};
use crate::{Turnover, names};

/// Description, level, name and value, in Linux's numbers. Envoy keeps a listening socket across
/// an update only if these stay equal, descriptions included, so they are the ones Contour sends.
const KEEPALIVE: [(&str, i64, i64, i64); 4] = [
    ("Enable TCP keep-alive", 1, 9, 1),
    ("TCP keep-alive initial idle time", 6, 4, 45),
    ("TCP keep-alive time between probes", 6, 5, 5),
    ("TCP keep-alive probe count", 6, 6, 9),
];

/// A listener with no chains yet.
pub fn socket(name: &str, bind: SocketAddr) -> wire::Listener {
    let option = |(description, level, name, value): (&str, _, _, _)| SocketOption {
        description: description.into(),
        level,
        name,
        value: Some(socket_option::Value::IntValue(value)),
        state: socket_option::SocketState::StateListening.into(),
    };
    wire::Listener {
        name: name.into(),
        address: Some(address(bind)),
        socket_options: KEEPALIVE.map(option).into(),
        ..Default::default()
    }
}

/// All that a listener is made from.
pub struct Plan {
    pub listener: Arc<Listener>,
    pub turnover: Turnover,
    pub chains: Chains,
}

pub enum Chains {
    /// One, with the table of the listener's name.
    Plain,
    /// One, with shards.
    PlainSharded,
    /// One for each host.
    Tls { own: Box<[(Str, Termination)]> },
    /// One for each host in `own`, and one with shards for all others.
    TlsSharded { own: Box<[(Str, Termination)]>, under_wildcards: Box<[Str]> },
}

impl Plan {
    pub fn resource(self) -> Resource {
        Resource {
            id: ResourceId { kind: ResourceType::Listener, name: self.listener.name.clone() },
            body: self.encode(Transport::Aggregated),
            needs: self.needs(),
            vary: Some(Arc::new(ByTransport(move |transport| self.encode(transport)))),
        }
    }

    fn needs(&self) -> Box<[ResourceId]> {
        let id = |kind, name| ResourceId { kind, name };
        let (own, has_shards): (&[_], _) = match &self.chains {
            Chains::Plain => return [id(ResourceType::Routes, self.listener.name.clone())].into(),
            Chains::PlainSharded => (&[], true),
            Chains::Tls { own } => (own, false),
            Chains::TlsSharded { own, .. } => (own, true),
        };
        let of_hosts = own.iter().flat_map(|(host, termination)| {
            let table = id(ResourceType::Routes, names::host_table(&self.listener, host));
            [table, id(ResourceType::Secret, termination.secret.clone())]
        });
        let of_shards = Shard::all().filter(|_| has_shards).flat_map(|shard| {
            let name = names::shard_table(&self.listener, shard);
            [id(ResourceType::Scopes, name.clone()), id(ResourceType::Routes, name)]
        });
        of_hosts.chain(of_shards).collect()
    }

    fn encode(&self, transport: Transport) -> Body {
        let listener = &*self.listener;
        let source = &config_source(transport);
        let mut head = socket(&listener.name, listener.address);
        if listener.protocol == ListenerProtocol::Https {
            let config = listener_filter::ConfigType::TypedConfig(Any::pack(&TlsInspector {}));
            let name = "envoy.filters.listener.tls_inspector".into();
            head.listener_filters.push(ListenerFilter { name, config_type: Some(config) });
        }
        if let Chains::TlsSharded { own, under_wildcards } = &self.chains {
            let hosts = own.iter().map(|(host, _)| host);
            head.filter_chain_matcher = Some(chain_matcher::matcher(hosts, under_wildcards));
        }
        let mut writer = Writer::new(self, &head);
        let own_chain = |writer: &mut Writer, chain, host, termination| {
            let transport_socket = Some(tls::downstream(termination, source));
            let routing = one_table(&names::host_table(listener, host), source);
            writer.chain(FilterChain { transport_socket, ..chain }, &routing);
        };
        match &self.chains {
            Chains::Plain => writer.chain(Default::default(), &one_table(&listener.name, source)),
            Chains::PlainSharded => {
                writer.chain(Default::default(), &scope::routing(listener, source));
            }
            Chains::Tls { own } => {
                for (host, termination) in own {
                    let by_name = FilterChainMatch { server_names: vec![host.to_string()] };
                    let chain =
                        FilterChain { filter_chain_match: Some(by_name), ..Default::default() };
                    own_chain(&mut writer, chain, host, termination);
                }
            }
            Chains::TlsSharded { own, .. } => {
                for (host, termination) in own {
                    let chain = FilterChain { name: host.to_string(), ..Default::default() };
                    own_chain(&mut writer, chain, host, termination);
                }
                let shared = FilterChain {
                    name: chain_matcher::SHARED_CHAIN.into(),
                    transport_socket: Some(tls::on_demand(&[], transport)),
                    // Without a control plane, a handshake for an unknown name would wait forever.
                    transport_socket_connect_timeout: Some(seconds(10)),
                    ..Default::default()
                };
                writer.chain(shared, &scope::routing(listener, source));
            }
        }
        writer.body.finish()
    }
}

fn one_table(table: &str, source: &ConfigSource) -> HttpConnectionManager {
    let rds = Rds { config_source: Some(source.clone()), route_config_name: table.into() };
    HttpConnectionManager { route_specifier: Some(RouteSpecifier::Rds(rds)), ..Default::default() }
}

/// Holds once what every chain repeats, which is nine tenths of a listener with many.
struct Writer {
    body: BodyBuilder,
    manager: Bytes,
    /// In the order in which a chain has them.
    repeated: [Bytes; 6],
}

impl Writer {
    fn new(plan: &Plan, head: &wire::Listener) -> Self {
        let mut manager = manager::common(&plan.listener);
        turnover::apply(&plan.turnover, &mut manager);
        let manager = Bytes::from(manager.encode_to_vec());
        let repeated = [
            manager::FILTER_NAME.into(),
            HttpConnectionManager::type_url().into(),
            manager.clone(),
            tls::SOCKET_NAME.into(),
            DownstreamTlsContext::type_url().into(),
            tls::encoded_ciphers().into(),
        ];
        let mut body = BodyBuilder::default();
        body.copy(&head.encode_to_vec());
        Self { body, manager, repeated }
    }

    /// `routing` is what this chain adds to the common connection manager.
    fn chain(&mut self, mut chain: FilterChain, routing: &HttpConnectionManager) {
        let whole = [&*self.manager, &routing.encode_to_vec()].concat();
        chain.filters.push(manager::network_filter(whole));
        let listener = wire::Listener { filter_chains: vec![chain], ..Default::default() };
        append_sharing(&mut self.body, &listener.encode_to_vec(), &self.repeated);
    }
}
