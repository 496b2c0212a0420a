//! The addresses of a service port.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use isoline_base::{Hints, Place};
use isoline_model::{Endpoints, ServicePort};
use isoline_proto::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use isoline_proto::envoy::config::endpoint::v3::{
    ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints,
};
use isoline_resource::{Audience, Body, Resource, ResourceId, ResourceType, Transport, Vary};
use prost::Message;
use xxhash_rust::xxh3::Xxh3;

use super::{address, resource};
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

/// Envoy uses the first priority that has an address, and a retry moves on to the next.
fn message(endpoints: &Endpoints, place: &Place) -> ClusterLoadAssignment {
    let endpoint = |socket| {
        let endpoint = Endpoint { address: Some(address(socket)) };
        LbEndpoint { host_identifier: Some(HostIdentifier::Endpoint(endpoint)) }
    };
    let locality = |(priority, tier): (_, Vec<_>)| LocalityLbEndpoints {
        priority,
        lb_endpoints: tier.into_iter().map(endpoint).collect(),
    };
    ClusterLoadAssignment {
        cluster_name: names::assignment(&endpoints.target),
        endpoints: (0..).zip(endpoints.tiers(place)).map(locality).collect(),
    }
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
