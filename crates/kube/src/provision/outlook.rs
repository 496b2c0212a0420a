//! What a fleet's Service and Deployment mean for its Gateway's status.

use std::net::IpAddr;

use isoline_model::Fleet;
use serde_json::Value;

use super::text;
use crate::status::{Down, FleetStatus};

/// `obstacle` is why the fleet's objects are not as they should be. An absent object is null.
pub(super) fn outlook(
    fleet: &Fleet,
    service: &Value,
    deployment: &Value,
    obstacle: Option<String>,
) -> FleetStatus {
    let addresses = addresses(service);
    let requested = fleet.plan.as_ref().map_or(&[][..], |plan| &plan.addresses);
    let down = (obstacle.map(|why| (Down::NoResources, why)))
        .or_else(|| unaddressed(requested, &addresses, service))
        .or_else(|| unready(deployment));
    FleetStatus { uid: fleet.uid.clone(), addresses: Some(addresses), down }
}

/// For a fleet whose objects cannot be listed. They may be serving, so its addresses stay.
pub(super) fn unseen(fleet: &Fleet, why: String) -> FleetStatus {
    FleetStatus { uid: fleet.uid.clone(), addresses: None, down: Some((Down::NoResources, why)) }
}

fn addresses(service: &Value) -> Vec<String> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let found = match service["spec"]["type"] == "LoadBalancer" {
        true => (items(&service["status"]["loadBalancer"]["ingress"]).iter())
            .flat_map(|point| [point["ip"].clone(), point["hostname"].clone()])
            .collect(),
        false => items(&service["spec"]["clusterIPs"]),
    };
    let mut addresses = Vec::new();
    for address in found.iter().map(text).filter(|it| !it.is_empty() && *it != "None") {
        if !addresses.iter().any(|known| known == address) {
            addresses.push(address.to_owned());
        }
    }
    addresses
}

fn unaddressed(requested: &[IpAddr], given: &[String], service: &Value) -> Option<(Down, String)> {
    if service.is_null() {
        return Some((Down::Pending, "the Gateway has no Service yet".into()));
    }
    let name = text(&service["metadata"]["name"]);
    let lacks = |ip: &&IpAddr| !given.iter().any(|it| it.parse().as_ref() == Ok(*ip));
    if let Some(missing) = requested.iter().find(lacks) {
        let remedy = match requested {
            _ if service["spec"]["type"] != "LoadBalancer" => "only a LoadBalancer can ask for one",
            [_] => "check that the load balancer has it to give",
            _ => "a Service can ask for several only through its load balancer's annotations",
        };
        let why = format!("the Service {name} has not been given the address {missing}; {remedy}");
        return Some((Down::AddressNotUsable, why));
    }
    given.is_empty().then(|| {
        let why = format!(
            "no load balancer has given the Service {name} an address yet; if the cluster has \
             none, choose another type of Service in a GatewayParameters"
        );
        (Down::AddressNotAssigned, why)
    })
}

fn unready(deployment: &Value) -> Option<(Down, String)> {
    let (name, status) = (text(&deployment["metadata"]["name"]), &deployment["status"]);
    if status["availableReplicas"].as_u64().is_some_and(|count| count > 0) {
        return None;
    }
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    Some(match conditions.find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True") {
        Some(failure) => {
            let why = text(&failure["message"]);
            (Down::NoResources, format!("the Deployment {name} cannot make pods: {why}"))
        }
        None if deployment["spec"]["replicas"] == 0 => {
            (Down::NoResources, format!("the Deployment {name} is scaled to zero"))
        }
        None => (Down::Pending, "none of the Gateway's Envoys is ready yet".into()),
    })
}
