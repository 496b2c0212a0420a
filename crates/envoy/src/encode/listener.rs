//! Listeners, put together chain by chain.

use std::net::SocketAddr;

use isoline_base::Str;
use isoline_model::{HostTls, Listener, ListenerProtocol, TlsVersion};
use isoline_proto::envoy::config::core::v3::{SocketOption, socket_option};
use isoline_proto::envoy::config::listener::v3::{
    self as wire, FilterChain, FilterChainMatch, ListenerFilter, listener_filter,
};
use isoline_proto::envoy::extensions::filters::listener::tls_inspector::v3::TlsInspector;
use isoline_proto::envoy::extensions::filters::network::http_connection_manager::v3::{
    HttpConnectionManager, Rds, http_connection_manager::RouteSpecifier,
};
use isoline_proto::google::protobuf::Any;
use isoline_resource::{Resource, ResourceId, ResourceType, Transport};
use prost::Message;

use super::{address, manager, tls, turnover};
use crate::{Turnover, names, transport};

/// Description, level, name and value, in Linux's numbers. Envoy keeps a listening socket across
/// an update only if these stay equal, descriptions included, so they are the ones Contour sends.
const KEEPALIVE: [(&str, i64, i64, i64); 4] = [
    ("Enable TCP keep-alive", 1, 9, 1),
    ("TCP keep-alive initial idle time", 6, 4, 45),
    ("TCP keep-alive time between probes", 6, 5, 5),
    ("TCP keep-alive probe count", 6, 6, 9),
];

/// What a filter chain says about TLS. It holds no certificate, so rotation leaves it equal.
#[derive(PartialEq, Eq)]
pub struct Termination {
    pub secret: Str,
    pub min_version: TlsVersion,
    pub max_version: TlsVersion,
}

impl Termination {
    pub fn new(tls: &HostTls) -> Self {
        let secret = names::secret(&tls.certificate.secret);
        Self { secret, min_version: tls.min_version, max_version: tls.max_version }
    }
}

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

pub struct ListenerBuilder {
    name: Str,
    /// Most of every chain. Encoding it once here spares each host a cached copy.
    manager: Vec<u8>,
    body: Vec<u8>,
    needs: Vec<ResourceId>,
}

impl ListenerBuilder {
    pub fn new(listener: &Listener, turnover: &Turnover) -> Self {
        let mut message = socket(&listener.name, listener.address);
        if listener.protocol == ListenerProtocol::Https {
            let config = listener_filter::ConfigType::TypedConfig(Any::pack(&TlsInspector {}));
            let name = "envoy.filters.listener.tls_inspector".into();
            message.listener_filters.push(ListenerFilter { name, config_type: Some(config) });
        }
        let mut manager = manager::common(listener);
        turnover::apply(turnover, &mut manager);
        Self {
            name: listener.name.clone(),
            manager: manager.encode_to_vec(),
            body: message.encode_to_vec(),
            needs: Vec::new(),
        }
    }

    /// Sends every connection to `table`.
    pub fn plain_chain(&mut self, table: Str) {
        self.chain(FilterChain::default(), table);
    }

    /// Sends the connections that ask for `host` to `table`.
    pub fn tls_chain(&mut self, host: &str, termination: &Termination, table: Str) {
        let chain = FilterChain {
            filter_chain_match: Some(FilterChainMatch { server_names: vec![host.into()] }),
            transport_socket: Some(tls::downstream(termination)),
            filters: Vec::new(),
        };
        self.chain(chain, table);
        self.needs
            .push(ResourceId { kind: ResourceType::Secret, name: termination.secret.clone() });
    }

    pub fn finish(mut self) -> Resource {
        self.body.shrink_to_fit();
        Resource {
            id: ResourceId { kind: ResourceType::Listener, name: self.name },
            body: self.body.into(),
            needs: self.needs.into(),
            vary: Some(transport::LISTENER.clone()),
        }
    }

    fn chain(&mut self, mut chain: FilterChain, table: Str) {
        let route_specifier = Some(RouteSpecifier::Rds(Rds {
            config_source: Some(transport::config_source(Transport::Aggregated)),
            route_config_name: table.to_string(),
        }));
        let own = HttpConnectionManager { route_specifier, ..Default::default() }.encode_to_vec();
        chain.filters.push(manager::network_filter([&*self.manager, &own].concat()));
        let listener = wire::Listener { filter_chains: vec![chain], ..Default::default() };
        self.body.extend(listener.encode_to_vec());
        self.needs.push(ResourceId { kind: ResourceType::Routes, name: table });
    }
}
