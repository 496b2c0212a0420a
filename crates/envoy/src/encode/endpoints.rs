//! The addresses of a service port.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use isoline_base::{Hints, Key, Place};
use isoline_model::{Endpoints, External, ServicePort};
use isoline_proto::envoy::config::core::v3::{Address, Locality};
use isoline_proto::envoy::config::endpoint::v3::endpoint::HealthCheckConfig;
use isoline_proto::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use isoline_proto::envoy::config::endpoint::v3::{
    ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints,
};
use isoline_resource::{Audience, Body, Resource, ResourceId, ResourceType, Transport, Vary};
use prost::Message;
use xxhash_rust::xxh3::Xxh3;

use super::{address, named_address, resource};
use crate::names;

/// The resource that all the clusters of a service port take their addresses from. With no
/// addresses it is still valid, and lets those clusters finish warming.
pub fn assignment(endpoints: &Endpoints) -> Resource {
    let message = message(endpoints, &Place::default());
    let hinted = !endpoints.hints.is_empty();
    Resource {
        vary: hinted.then(|| Arc::new(Hinted(endpoints.clone())) as _),
        ..resource(ResourceType::Endpoints, message.cluster_name.as_str().into(), &message)
    }
}

/// The id of the [`assignment`] for `target`.
pub fn assignment_id(target: &ServicePort) -> ResourceId {
    ResourceId { kind: ResourceType::Endpoints, name: names::assignment(target).into() }
}

/// The addresses of an extension: one group for each of its services, with that service's weight.
pub fn extension_assignment(key: &Key, services: &[(Endpoints, u32)]) -> Resource {
    let group = |(index, (endpoints, weight)): (usize, &(Endpoints, u32))| LocalityLbEndpoints {
        locality: Some(Locality { sub_zone: index.to_string(), ..Default::default() }),
        load_balancing_weight: Some(*weight),
        lb_endpoints: endpoints.addresses.iter().map(|&it| endpoint(address(it), None)).collect(),
        priority: 0,
    };
    let name = names::extension(key);
    let endpoints = services.iter().enumerate().map(group).collect();
    let message = ClusterLoadAssignment { cluster_name: name.to_string(), endpoints };
    resource(ResourceType::Endpoints, name, &message)
}

/// The id of the [`extension_assignment`] for `key`.
pub fn extension_assignment_id(key: &Key) -> ResourceId {
    ResourceId { kind: ResourceType::Endpoints, name: names::extension(key) }
}

/// For a cluster that finds its own addresses.
pub fn of_name(cluster: &str, external: &External, port: u16) -> ClusterLoadAssignment {
    let only =
        endpoint(named_address(external.host.to_string(), port, false), external.health_port);
    let endpoints = vec![LocalityLbEndpoints { lb_endpoints: vec![only], ..Default::default() }];
    ClusterLoadAssignment { cluster_name: cluster.into(), endpoints }
}

/// Envoy uses the first priority that has an address, and a retry moves on to the next.
fn message(endpoints: &Endpoints, place: &Place) -> ClusterLoadAssignment {
    let pod = |socket| {
        let at = endpoints.addresses.binary_search(&socket).ok();
        endpoint(address(socket), at.and_then(|at| endpoints.health_ports.get(at).copied()))
    };
    let locality = |(priority, tier): (_, Vec<_>)| LocalityLbEndpoints {
        priority,
        lb_endpoints: tier.into_iter().map(pod).collect(),
        ..Default::default()
    };
    ClusterLoadAssignment {
        cluster_name: names::assignment(&endpoints.target),
        endpoints: (0..).zip(endpoints.tiers(place)).map(locality).collect(),
    }
}

fn endpoint(address: Address, health_port: Option<u16>) -> LbEndpoint {
    let health_check_config = health_port.map(|port| HealthCheckConfig { port_value: port.into() });
    let endpoint = Endpoint { address: Some(address), health_check_config };
    LbEndpoint { host_identifier: Some(HostIdentifier::Endpoint(endpoint)) }
}

/// An assignment that differs by where an Envoy runs.
struct Hinted(Endpoints);

impl Vary for Hinted {
    fn variant(&self, audience: &Audience) -> Option<Audience> {
        let place = self.0.relevant(&audience.place);
        (place != Place::default()).then_some(Audience { transport: Transport::Aggregated, place })
    }

    fn digest(&self) -> u64 {
        let mut hasher = Xxh3::new();
        for Hints { zones, nodes } in &self.0.hints {
            for names in [zones, nodes] {
                names.len().hash(&mut hasher);
                names.iter().for_each(|name| name.as_str().hash(&mut hasher));
            }
        }
        hasher.finish()
    }

    fn encode(&self, _: &Body, variant: &Audience) -> Body {
        message(&self.0, &variant.place).encode_to_vec().into()
    }
}
