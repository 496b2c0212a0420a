//! From a reference to a Service port to the cluster that serves it.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;

use isoline_api::record::{self, Annotations, PortRef};
use isoline_base::{Key, Str};
use isoline_model::{
    Certificate, Cluster, ClusterPolicy, Diagnostic, External, Limits, Reason, ServicePort,
    Timeout, Topic, UpstreamProtocol,
};

use super::host::lower_case;
use super::{comma_list, ignored, unless_default, upstream_tls};
use crate::Globals;
use crate::store::Context;

/// Where several annotations list one port, the first here wins.
const PROTOCOL_ANNOTATIONS: [(&str, UpstreamProtocol); 3] = [
    ("projectcontour.io/upstream-protocol.tls", UpstreamProtocol::Tls),
    ("projectcontour.io/upstream-protocol.h2c", UpstreamProtocol::H2c),
    ("projectcontour.io/upstream-protocol.h2", UpstreamProtocol::H2),
];

/// A reference to a Service.
pub struct Wanted<'a> {
    pub service: Key,
    pub port: &'a PortRef,
    /// The Service's number for the port that takes health checks, if that may be another.
    pub health_port: Option<u16>,
    /// For the circuit breakers that the Service leaves unset.
    pub default_limits: &'a Limits,
}

/// A cluster that its front end may still change.
pub struct Draft {
    pub cluster: Cluster,
    pub policy: ClusterPolicy,
}

impl Draft {
    /// Contour names an HTTPProxy's cluster by its server name even where it sends none.
    pub fn named_after(mut self, host: Option<&Str>) -> Self {
        if !upstream_tls::is_used_by(self.cluster.protocol) {
            self.cluster.sni = host.or(self.policy.external.as_ref().map(|it| &it.host)).cloned();
        }
        self
    }

    /// Adds what TLS needs, if the protocol has come to use it. `host` is what requests will name.
    pub fn finish(
        self,
        context: &mut Context<'_>,
        host: Option<&Str>,
    ) -> Result<Arc<Cluster>, Diagnostic> {
        let certificate = match upstream_tls::is_used_by(self.cluster.protocol) {
            true => upstream_tls::client_certificate(context)?,
            false => None,
        };
        Ok(self.presenting(certificate, host))
    }

    /// As [`Self::finish`], with `certificate` in place of the operator's.
    pub fn presenting(
        self,
        certificate: Option<Arc<Certificate>>,
        host: Option<&Str>,
    ) -> Arc<Cluster> {
        let Self { mut cluster, mut policy } = self;
        if upstream_tls::is_used_by(cluster.protocol) {
            let external = (policy.external.as_ref().map(|external| &external.host))
                .filter(|host| host.parse::<IpAddr>().is_err());
            cluster.sni =
                host.cloned().or_else(|| external.map(|name| name.trim_end_matches('.').into()));
            policy.client_certificate = certificate;
        }
        Arc::new(Cluster { policy: unless_default(policy), ..cluster })
    }
}

/// The cluster for a port of a Service, with the settings that the Service itself gives.
pub fn resolve(
    context: &mut Context<'_>,
    wanted: Wanted<'_>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Draft, Diagnostic> {
    let (service, port) = find(context, &wanted.service, wanted.port)?;
    of_port(context, wanted, service, port, warnings)
}

/// As [`resolve`], for a port that has been found.
pub fn of_port(
    context: &Context<'_>,
    wanted: Wanted<'_>,
    service: &record::Service,
    port: &record::ServicePort,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Draft, Diagnostic> {
    let key = wanted.service;
    let health_port = wanted.health_port.filter(|&number| number != port.port);
    let health_port =
        health_port.map(|number| find_port(service, &key, &PortRef::Number(number))).transpose()?;
    let settings = context.settings();
    let external = service.external_name.as_ref().map(|name| {
        let host = external_host(&settings.globals, &key, name)?;
        Ok(External { host, health_port: health_port.map(|port| port.port) })
    });
    let external = external.transpose()?;
    let has_pods = external.is_none();
    let limits = limits(&key, &service.annotations, warnings);
    let uncapped = *wanted.default_limits != settings.globals.circuit_breakers;
    let cluster = Cluster {
        port: port.port,
        protocol: protocol(&service.annotations, port),
        sni: None,
        policy: None,
        prefers_near: service.prefers_near && settings.topology && has_pods,
        idle_timeout: Timeout::Default,
        limits: unless_default(or_defaults(&limits, wanted.default_limits)),
        target: ServicePort {
            service: key,
            port_name: port.name.clone(),
            health_port_name: health_port.filter(|_| has_pods).map(|port| port.name.clone()),
        },
    };
    Ok(Draft { cluster, policy: ClusterPolicy { external, uncapped, ..ClusterPolicy::default() } })
}

pub fn find<'a>(
    context: &mut Context<'a>,
    key: &Key,
    port: &PortRef,
) -> Result<(&'a record::Service, &'a record::ServicePort), Diagnostic> {
    let service = context.service(key).ok_or_else(|| unresolved(key, "does not exist"))?;
    Ok((service, find_port(service, key, port)?))
}

pub fn port_number(field: &str, written: i64) -> Result<u16, Diagnostic> {
    u16::try_from(written).ok().filter(|&port| port > 0).ok_or_else(|| {
        let message = format_args!("its {field} must be from 1 to 65535");
        Diagnostic::new(Topic::ServiceError, Reason::ServicePortInvalid, message)
    })
}

/// Each limit of `own`, or else of `defaults`. 0 counts as unset.
pub fn or_defaults(own: &Limits, defaults: &Limits) -> Limits {
    let limit = |of: fn(&Limits) -> Option<u32>| {
        [own, defaults].into_iter().filter_map(of).find(|&limit| limit > 0)
    };
    Limits {
        connections: limit(|limits| limits.connections),
        pending_requests: limit(|limits| limits.pending_requests),
        requests: limit(|limits| limits.requests),
        retries: limit(|limits| limits.retries),
        connections_per_endpoint: limit(|limits| limits.connections_per_endpoint),
    }
}

fn find_port<'a>(
    service: &'a record::Service,
    key: &Key,
    wanted: &PortRef,
) -> Result<&'a record::ServicePort, Diagnostic> {
    let mut ports = service.ports.iter().filter(|port| !port.udp);
    match wanted {
        PortRef::Number(number) => (ports.find(|port| port.port == *number))
            .ok_or_else(|| unresolved(key, format_args!("has no TCP port {number}"))),
        PortRef::Name(name) => (ports.find(|port| port.name == *name))
            .ok_or_else(|| unresolved(key, format_args!("has no TCP port named {name:?}"))),
    }
}

/// Such a Service lets its author aim Envoy anywhere, and so at Envoy's own admin port.
fn external_host(globals: &Globals, key: &Key, name: &Str) -> Result<Str, Diagnostic> {
    if !globals.enable_external_names {
        let why = "is of type ExternalName, which needs enableExternalNameService in the \
                   controller's configuration";
        return Err(unresolved(key, why));
    }
    let host = lower_case(name);
    isoline_vet::remote_server(&host)
        .map_err(|error| unresolved(key, format_args!("has the externalName {name:?}: {error}")))?;
    Ok(host)
}

fn unresolved(key: &Key, why: impl Display) -> Diagnostic {
    let message = format_args!("Service {key} {why}");
    Diagnostic::new(Topic::ServiceError, Reason::ServiceUnresolvedReference, message)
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
        parsed.ok()
    };
    Limits {
        connections: limit("projectcontour.io/max-connections"),
        pending_requests: limit("projectcontour.io/max-pending-requests"),
        requests: limit("projectcontour.io/max-requests"),
        retries: limit("projectcontour.io/max-retries"),
        connections_per_endpoint: limit("projectcontour.io/per-host-max-connections"),
    }
}
