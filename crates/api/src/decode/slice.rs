//! EndpointSlice.

use std::net::IpAddr;

use isoline_base::{Hints, Str};
use serde::Deserialize;

use super::json::{List, Map, Text};
use super::metadata::Metadata;
use super::{Protocol, Wire, port_number};
use crate::Record;
use crate::record::{self, EndpointSlice, FieldFault};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Slice<'a> {
    metadata: Map<Metadata<'a>>,
    address_type: Text<'a>,
    ports: List<Map<Port<'a>>>,
    endpoints: List<Map<Endpoint<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Port<'a> {
    name: Text<'a>,
    protocol: Text<'a>,
    port: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Endpoint<'a> {
    addresses: List<Text<'a>>,
    conditions: Map<Conditions>,
    hints: Map<WrittenHints<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct WrittenHints<'a> {
    for_zones: List<Map<Named<'a>>>,
    for_nodes: List<Map<Named<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Named<'a> {
    name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Conditions {
    ready: Option<bool>,
    serving: Option<bool>,
    terminating: Option<bool>,
}

impl<'a> Wire<'a> for Slice<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        let mut ports = Vec::with_capacity(self.ports.len());
        let mut udp_ports = Vec::new();
        for (index, port) in self.ports.iter().enumerate() {
            let protocol = Protocol::read(&port.protocol, || format!("ports[{index}].protocol"))?;
            // A port without a number stands for every port, which no route can use.
            if protocol != Protocol::Sctp && port.port.is_some() {
                let number = port_number(port.port, || format!("ports[{index}].port"))?;
                let list = if protocol == Protocol::Udp { &mut udp_ports } else { &mut ports };
                list.push((port.name.intern(), number));
            }
        }
        // Ports are found by name alone, and only the API server keeps names unique.
        udp_ports.retain(|(name, _)| ports.iter().all(|(taken, _)| taken != name));
        ports.append(&mut udp_ports);
        let usable = match &*self.address_type {
            "IPv4" => self.usable_endpoints(IpAddr::is_ipv4)?,
            "IPv6" => self.usable_endpoints(IpAddr::is_ipv6)?,
            "FQDN" => Vec::new(),
            _ => return Err(FieldFault::new("addressType", "must be IPv4, IPv6 or FQDN")),
        };
        // Neither list's order means anything, and the slice controller does not keep it.
        ports.sort_unstable();
        let service = self.metadata.labels.service_name.intern_if_set();
        let hinted = usable.iter().any(|(_, hints)| *hints != Hints::default());
        Ok(Record::EndpointSlice(EndpointSlice {
            service,
            ports: ports.into(),
            endpoints: usable.iter().map(|(endpoint, _)| endpoint.clone()).collect(),
            hints: usable.into_iter().filter_map(|(_, hints)| hinted.then_some(hints)).collect(),
        }))
    }
}

impl Slice<'_> {
    fn usable_endpoints(
        &self,
        in_family: fn(&IpAddr) -> bool,
    ) -> Result<Vec<(record::Endpoint, Hints)>, FieldFault> {
        let mut usable = Vec::with_capacity(self.endpoints.len());
        for (index, endpoint) in self.endpoints.iter().enumerate() {
            let address = endpoint.addresses.first().and_then(|address| address.parse().ok());
            let address = address.filter(in_family).ok_or_else(|| {
                let message = format!("must be an {} address", &*self.address_type);
                FieldFault::new(format!("endpoints[{index}].addresses[0]"), message)
            })?;
            let Conditions { ready, serving, terminating } = *endpoint.conditions;
            let ready = ready.unwrap_or(true);
            if ready || (serving.unwrap_or(true) && terminating.unwrap_or(false)) {
                let WrittenHints { for_zones, for_nodes } = &*endpoint.hints;
                let hints = Hints { zones: names(for_zones), nodes: names(for_nodes) };
                usable.push((record::Endpoint { address, ready }, hints));
            }
        }
        usable.sort_by_key(|(endpoint, _)| (endpoint.address, endpoint.ready));
        Ok(usable)
    }
}

fn names(written: &[Map<Named<'_>>]) -> Box<[Str]> {
    let mut names: Box<[_]> = written.iter().filter_map(|each| each.name.intern_if_set()).collect();
    names.sort_unstable();
    names
}
