//! From a reference to a Service port to the cluster that serves it.

use isoline_api::record::{self, Annotations, PortRef};
use isoline_base::Key;
use isoline_model::{
    Cluster, Diagnostic, Limits, Reason, ServicePort, Timeout, Topic, UpstreamProtocol,
};

use super::{comma_list, ignored, unless_default};
use crate::store::Context;

/// Where several annotations list one port, the first here wins.
const PROTOCOL_ANNOTATIONS: [(&str, UpstreamProtocol); 3] = [
    ("projectcontour.io/upstream-protocol.tls", UpstreamProtocol::Tls),
    ("projectcontour.io/upstream-protocol.h2c", UpstreamProtocol::H2c),
    ("projectcontour.io/upstream-protocol.h2", UpstreamProtocol::H2),
];

/// The cluster for a port of a Service, with the settings that the Service itself gives.
pub fn resolve(
    context: &mut Context<'_>,
    key: Key,
    wanted: &PortRef,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Cluster, Diagnostic> {
    let unresolved = |why: &str| {
        let message = format_args!("Service {key} {why}");
        Diagnostic::new(Topic::ServiceError, Reason::ServiceUnresolvedReference, message)
    };
    let service = context.service(&key).ok_or_else(|| unresolved("does not exist"))?;
    if service.external_name.is_some() {
        return Err(unresolved("is of type ExternalName, which is not supported"));
    }
    let port = match wanted {
        PortRef::Number(number) => (service.ports.iter().find(|port| port.port == *number))
            .ok_or_else(|| unresolved(&format!("has no TCP port {number}")))?,
        PortRef::Name(name) => (service.ports.iter().find(|port| port.name == *name))
            .ok_or_else(|| unresolved(&format!("has no TCP port named {name:?}")))?,
    };
    Ok(Cluster {
        port: port.port,
        protocol: protocol(&service.annotations, port),
        sni: None,
        policy: None,
        prefers_near: service.prefers_near && context.settings().topology,
        idle_timeout: Timeout::Default,
        limits: unless_default(limits(&key, &service.annotations, warnings)),
        target: ServicePort::new(key, port.name.clone()),
    })
}

fn protocol(annotations: &Annotations, port: &record::ServicePort) -> UpstreamProtocol {
    if let Some(declared) = &port.app_protocol {
        return match declared.as_str() {
            "kubernetes.io/h2c" => UpstreamProtocol::H2c,
            "https" => UpstreamProtocol::Tls,
            _ => UpstreamProtocol::Http1,
        };
    }
    let listing = |is_port: &dyn Fn(&str) -> bool| {
        PROTOCOL_ANNOTATIONS.into_iter().find_map(|(name, protocol)| {
            comma_list(annotations.get(name)?).any(is_port).then_some(protocol)
        })
    };
    listing(&|entry| port.name == entry)
        .or_else(|| listing(&|entry| entry.parse() == Ok(port.port)))
        .unwrap_or_default()
}

fn limits(service: &Key, annotations: &Annotations, warnings: &mut Vec<Diagnostic>) -> Limits {
    let mut limit = |name: &str| {
        let text = annotations.get(name)?;
        let parsed = text.parse().inspect_err(|_| {
            let why = format_args!("{text:?} is not a whole number");
            warnings.push(ignored(format_args!("{name} on Service {service}"), why));
        });
        parsed.ok().filter(|&limit| limit > 0)
    };
    Limits {
        connections: limit("projectcontour.io/max-connections"),
        pending_requests: limit("projectcontour.io/max-pending-requests"),
        requests: limit("projectcontour.io/max-requests"),
        retries: limit("projectcontour.io/max-retries"),
        connections_per_endpoint: limit("projectcontour.io/per-host-max-connections"),
    }
}
