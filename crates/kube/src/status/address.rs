//! The addresses at which Envoy can be reached.

use std::net::IpAddr;
use std::sync::Arc;

use isoline_base::{Key, Kind};
use serde::{Deserialize, Serialize};

use super::{Board, Digest};
use crate::source::{Consumer, Reader};

/// The value of `status.loadBalancer`.
#[derive(Clone, Default, PartialEq, Hash, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct LoadBalancer {
    ingress: Vec<Address>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Address {
    #[serde(skip_serializing_if = "String::is_empty")]
    ip: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    hostname: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ip_mode: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ports: Vec<Port>,
}

#[derive(Clone, Default, PartialEq, Hash, Deserialize, Serialize)]
#[serde(default)]
struct Port {
    port: i32,
    protocol: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// At least one address, as each kind of object holds it.
#[derive(PartialEq)]
pub(crate) struct Addresses {
    for_proxy: (LoadBalancer, Digest),
    for_ingress: (LoadBalancer, Digest),
}

impl Addresses {
    /// Whatever is not an IP address is a host name.
    pub(crate) fn from_flag(values: &[String]) -> Option<Self> {
        let values = values.iter().map(|value| value.trim()).filter(|value| !value.is_empty());
        let ingress = values.map(|value| match value.parse::<IpAddr>() {
            Ok(_) => Address { ip: value.into(), ..Address::default() },
            Err(_) => Address { hostname: value.into(), ..Address::default() },
        });
        Self::new(LoadBalancer { ingress: ingress.collect() })
    }

    fn new(for_proxy: LoadBalancer) -> Option<Self> {
        if for_proxy.ingress.is_empty() {
            return None;
        }
        // An Ingress has no such field.
        let mut for_ingress = for_proxy.clone();
        for_ingress.ingress.iter_mut().for_each(|address| address.ip_mode = None);
        let digested = |value: LoadBalancer| {
            let digest = Digest::of(&value);
            (value, digest)
        };
        Some(Self { for_proxy: digested(for_proxy), for_ingress: digested(for_ingress) })
    }

    /// As a Gateway lists them.
    pub(super) fn values(&self) -> Vec<String> {
        let both = self.for_proxy.0.ingress.iter().flat_map(|one| [&one.ip, &one.hostname]);
        both.filter(|value| !value.is_empty()).cloned().collect()
    }

    /// `None` for a kind whose status has no `loadBalancer`.
    pub(super) fn on(&self, kind: Kind) -> Option<&(LoadBalancer, Digest)> {
        match kind {
            Kind::Ingress => Some(&self.for_ingress),
            Kind::HttpProxy => Some(&self.for_proxy),
            _ => None,
        }
    }
}

/// Passes the addresses of Envoy's Service to the board.
///
/// While the Service is missing or has none, the addresses are unknown and statuses keep theirs:
/// DNS controllers would otherwise withdraw every record while a Service is being replaced.
pub(crate) struct EnvoyService {
    board: Arc<Board>,
    listed: Option<Addresses>,
}

impl EnvoyService {
    pub(crate) fn new(board: Arc<Board>) -> Self {
        Self { board, listed: None }
    }
}

fn read(json: &[u8]) -> Option<Addresses> {
    Addresses::new(super::shape::Status::read(json).load_balancer)
}

impl Reader for EnvoyService {
    fn begin_list(&mut self) {
        self.listed = None;
    }

    fn listed(&mut self, json: &[u8]) {
        self.listed = read(json);
    }
}

impl Consumer for EnvoyService {
    fn end_list(&mut self) {
        self.board.set_addresses(self.listed.take());
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
        self.board.set_addresses(read(json));
        None
    }

    fn deleted(&mut self, _: Key) {
        self.board.set_addresses(None);
    }

    fn flush(&mut self) {}

    fn holds_objects(&self) -> bool {
        false
    }
}
