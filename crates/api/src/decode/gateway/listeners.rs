//! What a Gateway or a ListenerSet must meet beyond its schema.

use std::collections::HashSet;
use std::fmt::Arguments;
use std::net::IpAddr;

use super::{Faults, formats};
use crate::gateway::{FromNamespaces, GatewaySpec, LabelOperator, Listener, Namespaces, TlsMode};

pub(super) fn check_gateway(spec: &GatewaySpec, faults: &mut Faults) {
    check(&spec.listeners, faults);
    let at = format_args!("spec.allowedListeners.namespaces");
    check_selector(at, &spec.allowed_listeners.namespaces, faults);
    for (index, address) in spec.addresses.iter().enumerate() {
        let problem = match &*address.r#type {
            _ if address.value.is_empty() => continue,
            "IPAddress" if address.value.parse::<IpAddr>().is_err() => "must be an IP address",
            "Hostname" if !formats::is_wildcard(&address.value) => "must be a DNS name",
            _ => continue,
        };
        faults.add(format_args!("spec.addresses[{index}].value"), problem);
    }
    let mut ports = HashSet::new();
    for (index, each) in spec.tls.frontend.iter().flat_map(|it| &it.per_port).enumerate() {
        if !ports.insert(each.port) {
            faults.add(format_args!("spec.tls.frontend.perPort[{index}].port"), "is listed twice");
        }
    }
}

pub(super) fn check(listeners: &[Listener], faults: &mut Faults) {
    let mut names = HashSet::new();
    for (index, listener) in listeners.iter().enumerate() {
        let mut add = |field: &str, message: &str| {
            faults.add(format_args!("spec.listeners[{index}].{field}"), message);
        };
        if !names.insert(&listener.name) {
            add("name", "is the name of an earlier listener");
        }
        let protocol = listener.protocol.as_str();
        if matches!(protocol, "TCP" | "UDP") && !listener.hostname.is_empty() {
            add("hostname", "may not be set for TCP or UDP");
        }
        match (protocol, listener.tls.as_deref()) {
            ("HTTP" | "TCP" | "UDP", Some(_)) => add("tls", "may only be set for HTTPS or TLS"),
            ("HTTPS", Some(tls)) if tls.mode == TlsMode::Passthrough => {
                add("tls.mode", "must be Terminate for HTTPS");
            }
            _ => {}
        }
        let namespaces = &listener.allowed_routes.namespaces;
        if namespaces.from == FromNamespaces::None {
            add("allowedRoutes.namespaces.from", "must be All, Selector or Same");
        }
        let at = format_args!("spec.listeners[{index}].allowedRoutes.namespaces");
        check_selector(at, namespaces, faults);
    }
}

fn check_selector(at: Arguments, namespaces: &Namespaces, faults: &mut Faults) {
    let terms = namespaces.selector.iter().flat_map(|selector| &selector.match_expressions);
    for (index, term) in terms.enumerate() {
        let problem = match (term.operator, term.values.is_empty()) {
            (LabelOperator::In | LabelOperator::NotIn, true) => "is required",
            (LabelOperator::Exists | LabelOperator::DoesNotExist, false) => "may not be set",
            _ => continue,
        };
        faults.add(
            format_args!("{at}.selector.matchExpressions[{index}].values"),
            format!("{problem} when the operator is {}", term.operator),
        );
    }
}
