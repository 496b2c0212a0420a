//! The addresses of a service port.

use isoline_model::{Endpoints, ServicePort};
use isoline_proto::envoy::config::endpoint::v3::lb_endpoint::HostIdentifier;
use isoline_proto::envoy::config::endpoint::v3::{
    ClusterLoadAssignment, Endpoint, LbEndpoint, LocalityLbEndpoints,
};
use isoline_resource::{Resource, ResourceId, ResourceType};

use super::{address, resource};
use crate::names;

/// The resource that all the clusters of a service port take their addresses from. With no
/// addresses it is still valid, and lets those clusters finish warming.
pub fn assignment(endpoints: &Endpoints) -> Resource {
    let endpoint = |&socket| {
        let endpoint = Endpoint { address: Some(address(socket)) };
        LbEndpoint { host_identifier: Some(HostIdentifier::Endpoint(endpoint)) }
    };
    let lb_endpoints: Vec<_> = endpoints.addresses.iter().map(endpoint).collect();
    let locality = (!lb_endpoints.is_empty())
        .then_some(LocalityLbEndpoints { lb_endpoints, ..Default::default() });
    let message = ClusterLoadAssignment {
        cluster_name: names::assignment(&endpoints.target),
        endpoints: Vec::from_iter(locality),
    };
    resource(ResourceType::Endpoints, message.cluster_name.as_str().into(), &message)
}

/// The id of the [`assignment`] for `target`.
pub fn assignment_id(target: &ServicePort) -> ResourceId {
    ResourceId { kind: ResourceType::Endpoints, name: names::assignment(target).into() }
}
