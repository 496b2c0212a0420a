//! What a listener says before its filter chains.

use std::net::SocketAddr;

use isoline_model::{Listener, ListenerProtocol};
use isoline_proto::envoy::config::core::v3::{
    SocketOption, address, socket_address, socket_option,
};
use isoline_proto::envoy::config::listener::v3::listener::{
    ConnectionBalanceConfig, connection_balance_config,
};
use isoline_proto::envoy::config::listener::v3::{self as wire, ListenerFilter, listener_filter};
use isoline_proto::envoy::extensions::filters::listener::proxy_protocol::v3::ProxyProtocol;
use isoline_proto::envoy::extensions::filters::listener::tls_inspector::v3::TlsInspector;
use isoline_proto::google::protobuf::Any;

use crate::settings::Sockets;

/// Description, level, name and value, in Linux's numbers. Envoy keeps a listening socket across
/// an update only if these stay equal, descriptions included, so they are the ones Contour sends.
type Setting = (&'static str, i64, i64, i64);

const KEEPALIVE: [Setting; 4] = [
    ("Enable TCP keep-alive", 1, 9, 1),
    ("TCP keep-alive initial idle time", 6, 4, 45),
    ("TCP keep-alive time between probes", 6, 5, 5),
    ("TCP keep-alive probe count", 6, 6, 9),
];

pub fn bare(name: &str, bind: SocketAddr) -> wire::Listener {
    wire::Listener {
        name: name.into(),
        address: Some(super::address(bind)),
        socket_options: KEEPALIVE.map(option).into(),
        ..Default::default()
    }
}

/// For a listener that serves routes.
pub fn serving(listener: &Listener, settings: &Sockets) -> wire::Listener {
    let mut head = bare(&listener.name, listener.address);
    head.socket_options.extend(marks(listener, settings));
    if settings.proxy_protocol {
        head.listener_filters.push(filter("listener.proxy_protocol", Any::pack(&ProxyProtocol {})));
    }
    if listener.protocol == ListenerProtocol::Https {
        head.listener_filters.push(filter("listener.tls_inspector", Any::pack(&TlsInspector {})));
    }
    let exact = connection_balance_config::BalanceType::ExactBalance(Default::default());
    head.connection_balance_config =
        settings.exact_balance.then_some(ConnectionBalanceConfig { balance_type: Some(exact) });
    head.per_connection_buffer_limit_bytes = settings.buffer_limit;
    head
}

/// Of the settings, only the marks mean anything without connections.
pub fn for_datagrams(listener: &Listener, settings: &Sockets) -> wire::Listener {
    let mut head = bare(&listener.name, listener.address);
    let bound = head.address.as_mut().and_then(|it| it.address.as_mut());
    if let Some(address::Address::SocketAddress(socket)) = bound {
        socket.protocol = socket_address::Protocol::Udp.into();
    }
    let state = socket_option::SocketState::StateBound.into();
    head.socket_options =
        marks(listener, settings).map(|mark| SocketOption { state, ..mark }).collect();
    head
}

fn marks(listener: &Listener, settings: &Sockets) -> impl Iterator<Item = SocketOption> {
    // On an IPv4 socket it would fail the listener.
    let traffic_class = if listener.address.is_ipv6() { settings.traffic_class } else { 0 };
    let marks = [
        ("Set IPv4 TOS field", 0, 1, settings.tos.into()),
        ("Set IPv6 Traffic Class field", 41, 67, traffic_class.into()),
    ];
    marks.into_iter().filter(|mark| mark.3 != 0).map(option)
}

fn option((description, level, name, value): Setting) -> SocketOption {
    SocketOption {
        description: description.into(),
        level,
        name,
        value: Some(socket_option::Value::IntValue(value)),
        state: socket_option::SocketState::StateListening.into(),
    }
}

pub fn filter(name: &str, config: Any) -> ListenerFilter {
    ListenerFilter {
        name: format!("envoy.filters.{name}"),
        config_type: Some(listener_filter::ConfigType::TypedConfig(config)),
    }
}
