//! Service.

use serde::Deserialize;

use super::json::{List, Map, Text};
use super::metadata::{CONTOUR_PREFIX, Metadata, TOPOLOGY_PREFIX};
use super::{Protocol, Wire, port_number};
use crate::Record;
use crate::record::{self, FieldFault, ServicePort};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Service<'a> {
    metadata: Map<Metadata<'a>>,
    spec: Map<Spec<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Spec<'a> {
    r#type: Text<'a>,
    external_name: Text<'a>,
    traffic_distribution: Text<'a>,
    ip_families: List<Text<'a>>,
    ports: List<Map<Port<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Port<'a> {
    name: Text<'a>,
    protocol: Text<'a>,
    port: Option<i64>,
    app_protocol: Text<'a>,
}

impl<'a> Wire<'a> for Service<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        let Self { metadata, spec } = self;
        let mut ports = Vec::with_capacity(spec.ports.len());
        for (index, port) in spec.ports.iter().enumerate() {
            let protocol =
                Protocol::read(&port.protocol, || format!("spec.ports[{index}].protocol"))?;
            if protocol != Protocol::Sctp {
                ports.push(ServicePort {
                    name: port.name.intern(),
                    port: port_number(port.port, || format!("spec.ports[{index}].port"))?,
                    udp: protocol == Protocol::Udp,
                    app_protocol: port.app_protocol.intern_if_set(),
                });
            }
        }
        let external_name = match (&*spec.r#type, &*spec.external_name) {
            ("ExternalName", "") => {
                return Err(FieldFault::new("spec.externalName", "is required"));
            }
            ("ExternalName", name) => Some(name.into()),
            _ => None,
        };
        let topology = metadata.annotations(TOPOLOGY_PREFIX);
        let automatic = topology.0.iter().any(|(_, mode)| mode.eq_ignore_ascii_case("auto"));
        Ok(Record::Service(record::Service {
            ports: ports.into(),
            annotations: metadata.annotations(CONTOUR_PREFIX),
            foreign: metadata.foreign(),
            external_name,
            prefers_near: automatic || !spec.traffic_distribution.is_empty(),
            ipv6_first: spec.ip_families.first().is_some_and(|family| &**family == "IPv6"),
        }))
    }
}
