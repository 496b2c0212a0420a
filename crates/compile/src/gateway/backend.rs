//! From a reference to a backend to the cluster that serves it.

use std::fmt::Display;
use std::sync::Arc;

use isoline_api::gateway::{BackendRef, ServiceRef};
use isoline_api::record::{PortRef, ServicePort};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Cause, Certificate, Cluster, Diagnostic, UpstreamProtocol};

use super::backend_tls;
use super::rules::{ClientCertificate, Parent};
use crate::policy::service::{self, Draft, Wanted};
use crate::policy::{secret, upstream_tls};
use crate::store::Context;

/// Why something that an object asks for cannot be done.
#[derive(Clone, PartialEq)]
pub(super) struct Fault {
    pub cause: Cause,
    pub message: String,
}

impl Fault {
    pub fn new(cause: Cause, message: impl Display) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub fn unsupported(message: impl Display) -> Self {
        Self::new(Cause::UnsupportedValue, message)
    }

    /// Says where it arose.
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.cause, format_args!("{place}: {}", self.message))
    }
}

/// What a backend is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    Http,
    Grpc,
    /// Bytes, which a policy may wrap in TLS.
    Stream,
    /// The client's own TLS.
    Passthrough,
    Datagrams,
}

/// Resolves the references of one route under one parent, and notes those that fail.
pub(super) struct Resolver<'r, 'a> {
    pub context: &'r mut Context<'a>,
    pub origin: &'r ObjectRef,
    pub parent: &'r Parent,
    pub unresolved: Vec<Fault>,
    pub warnings: Vec<Diagnostic>,
}

impl<'r, 'a> Resolver<'r, 'a> {
    pub fn new(context: &'r mut Context<'a>, origin: &'r ObjectRef, parent: &'r Parent) -> Self {
        Self { context, origin, parent, unresolved: Vec::new(), warnings: Vec::new() }
    }

    /// As [`Self::cluster`].
    pub fn backend(&mut self, written: &BackendRef, traffic: Traffic) -> Option<Arc<Cluster>> {
        let BackendRef { group, kind, namespace, name, port, .. } = written;
        let [group, kind, namespace, name] = [group, kind, namespace, name].map(Clone::clone);
        self.cluster(&ServiceRef { group, kind, namespace, name, port: *port }, traffic)
    }

    /// `None` if the reference is invalid.
    pub fn cluster(&mut self, written: &ServiceRef, traffic: Traffic) -> Option<Arc<Cluster>> {
        self.resolve(written, traffic).map_err(|fault| self.unresolved.push(fault)).ok()
    }

    fn resolve(&mut self, written: &ServiceRef, traffic: Traffic) -> Result<Arc<Cluster>, Fault> {
        let key = self.permitted(written)?;
        let Some(service) = self.context.service(&key) else {
            let message = format_args!("Service {key} does not exist");
            return Err(Fault::new(Cause::BackendNotFound, message));
        };
        let port = find_port(&key, &service.ports, written.port, traffic)?;
        let wanted = Wanted {
            service: key.clone(),
            port: &PortRef::Number(port.port),
            health_port: None,
            default_limits: &self.context.settings().globals.circuit_breakers,
        };
        let mut draft = service::of_port(self.context, wanted, service, port, &mut self.warnings)
            .map_err(|found| Fault::new(Cause::BackendNotFound, found.message))?;
        let policy = match traffic {
            Traffic::Passthrough | Traffic::Datagrams => None,
            _ => backend_tls::of_port(self.context, &key, &port.name)?,
        };
        draft.cluster.protocol = protocol(port, draft.cluster.protocol, traffic, policy.is_some())
            .map_err(|fault| fault.at(format_args!("port {} of Service {key}", port.port)))?;
        let (sni, validation) = policy.unzip();
        draft.policy.validation = validation;
        let certificate = self.client_certificate(&mut draft)?;
        Ok(draft.presenting(certificate, sni.as_ref()))
    }

    /// Comes before any look at the Service, so that a status cannot tell whether it exists.
    fn permitted(&mut self, written: &ServiceRef) -> Result<Key, Fault> {
        let ObjectRef { kind, key: route } = self.origin;
        if !written.is(Kind::Service) {
            let ServiceRef { group, kind, name, .. } = written;
            let message =
                format_args!("backend {name} is a {kind} of group {group:?}, not a Service");
            return Err(Fault::new(Cause::InvalidKind, message));
        }
        let key = written.key(&route.namespace);
        if self.context.may_refer(*kind, &route.namespace, Kind::Service, &key) {
            return Ok(key);
        }
        let message = format_args!(
            "no ReferenceGrant in namespace {} lets {kind}s of namespace {} use Service {}",
            key.namespace, route.namespace, key.name
        );
        Err(Fault::new(Cause::RefNotPermitted, message))
    }

    /// Reads a Secret only for TLS, so that its rotation leaves other routes alone.
    fn client_certificate(&mut self, draft: &mut Draft) -> Result<Option<Arc<Certificate>>, Fault> {
        let unusable = |why: &dyn Display| {
            let service = &draft.cluster.target.service;
            let message = format_args!("Service {service} needs TLS, but {why}");
            Fault::new(Cause::InvalidClientCertificateRef, message)
        };
        // A route's author may not be meant to know of the Secret, so only its owner hears why.
        let of_gateway = || unusable(&"the Gateway's client certificate is unusable");
        match &self.parent.client_certificate {
            _ if !upstream_tls::is_used_by(draft.cluster.protocol) => Ok(None),
            ClientCertificate::None if self.parent.operator => {
                upstream_tls::client_certificate(self.context).map_err(|it| unusable(&it.message))
            }
            ClientCertificate::None => Ok(None),
            ClientCertificate::Invalid => Err(of_gateway()),
            ClientCertificate::Secret(key) => {
                let found = secret::certificate(self.context, key, &key.namespace);
                let certificate = found.map_err(|_| of_gateway())?;
                draft.policy.certificate_is_chosen = true;
                Ok(Some(certificate))
            }
        }
    }
}

fn find_port<'a>(
    service: &Key,
    ports: &'a [ServicePort],
    number: Option<u16>,
    traffic: Traffic,
) -> Result<&'a ServicePort, Fault> {
    let Some(number) = number else {
        let message = format_args!("the reference to Service {service} needs a port");
        return Err(Fault::new(Cause::BackendNotFound, message));
    };
    let udp = traffic == Traffic::Datagrams;
    ports.iter().find(|port| port.port == number && port.udp == udp).ok_or_else(|| {
        let has_other = ports.iter().any(|port| port.port == number);
        let cause = if has_other { Cause::UnsupportedProtocol } else { Cause::BackendNotFound };
        let protocol = if udp { "UDP" } else { "TCP" };
        Fault::new(cause, format_args!("Service {service} has no {protocol} port {number}"))
    })
}

/// `usual` is what an Ingress would speak to the port.
fn protocol(
    port: &ServicePort,
    usual: UpstreamProtocol,
    traffic: Traffic,
    has_tls_policy: bool,
) -> Result<UpstreamProtocol, Fault> {
    use UpstreamProtocol::{H2, H2c, Http1, Tls, Udp};
    let declared = port.app_protocol.as_deref().unwrap_or_default();
    let spoken = match (traffic, declared.to_ascii_lowercase().as_str()) {
        (Traffic::Datagrams, _) => return Ok(Udp),
        // Whatever the port speaks, the client does.
        (Traffic::Stream | Traffic::Passthrough, _) => Http1,
        (_, "kubernetes.io/h2c" | "grpc" | "http2") => H2c,
        (Traffic::Http, "kubernetes.io/ws") => Http1,
        (Traffic::Http, "kubernetes.io/wss") | (_, "https") => Tls,
        (_, other) if other.starts_with("kubernetes.io/") => {
            let message = format_args!("this route cannot use the appProtocol {declared}");
            return Err(Fault::new(Cause::UnsupportedProtocol, message));
        }
        _ => usual,
    };
    let is_http2 = traffic == Traffic::Grpc || matches!(spoken, H2 | H2c);
    Ok(match (is_http2, has_tls_policy || upstream_tls::is_used_by(spoken)) {
        (false, false) => Http1,
        (false, true) => Tls,
        (true, false) => H2c,
        (true, true) => H2,
    })
}
