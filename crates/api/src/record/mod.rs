//! Objects cut down to what routing reads, with the API server's defaults applied.
//!
//! A change that routing cannot see, such as a new label or status, gives an equal record.

mod foreign;
mod gateway;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use isoline_base::{Hints, Kind, Revision, Str};

pub use self::foreign::{ForeignAnnotation, ForeignAnnotations};
pub use self::gateway::{
    BackendTlsPolicy, ConfigMap, Gateway, GatewayClass, GatewayParameters, ListenerSet, Namespace,
    Route, Specified,
};
use crate::gateway::GrantSpec;
use crate::{Packed, extension, httpproxy};

/// One object, without its name.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// An HTTPProxy.
    HttpProxy(Arc<HttpProxy>),
    /// A TLSCertificateDelegation.
    Delegation(Delegation),
    /// An ExtensionService.
    Extension(Arc<ExtensionService>),
    /// An Ingress.
    Ingress(Arc<Ingress>),
    /// A GatewayClass.
    GatewayClass(Arc<GatewayClass>),
    /// A Gateway.
    Gateway(Arc<Gateway>),
    /// A ListenerSet.
    ListenerSet(Arc<ListenerSet>),
    /// An HTTPRoute, a GRPCRoute, a TLSRoute, a TCPRoute or a UDPRoute.
    Route(Arc<Route>),
    /// A ReferenceGrant.
    ReferenceGrant(GrantSpec),
    /// A BackendTLSPolicy.
    BackendTlsPolicy(Arc<BackendTlsPolicy>),
    /// A GatewayParameters.
    GatewayParameters(Arc<GatewayParameters>),
    /// A Namespace.
    Namespace(Namespace),
    /// A ConfigMap.
    ConfigMap(ConfigMap),
    /// A Service.
    Service(Service),
    /// An EndpointSlice.
    EndpointSlice(EndpointSlice),
    /// A Secret.
    Secret(Secret),
    /// An object whose name could be read but whose content could not. It counts as absent. Never
    /// of a kind whose records carry their own faults.
    Malformed(Kind, FieldFault),
}

impl Record {
    /// The object's kind.
    pub fn kind(&self) -> Kind {
        match self {
            Self::HttpProxy(_) => Kind::HttpProxy,
            Self::Delegation(_) => Kind::Delegation,
            Self::Extension(_) => Kind::ExtensionService,
            Self::Ingress(_) => Kind::Ingress,
            Self::GatewayClass(_) => Kind::GatewayClass,
            Self::Gateway(_) => Kind::Gateway,
            Self::ListenerSet(_) => Kind::ListenerSet,
            Self::Route(route) => route.kind,
            Self::ReferenceGrant(_) => Kind::ReferenceGrant,
            Self::BackendTlsPolicy(_) => Kind::BackendTlsPolicy,
            Self::GatewayParameters(_) => Kind::GatewayParameters,
            Self::Namespace(_) => Kind::Namespace,
            Self::ConfigMap(_) => Kind::ConfigMap,
            Self::Service(_) => Kind::Service,
            Self::EndpointSlice(_) => Kind::EndpointSlice,
            Self::Secret(_) => Kind::Secret,
            Self::Malformed(kind, _) => *kind,
        }
    }

    /// The fields that are unknown or cannot be read.
    pub fn faults(&self) -> &[FieldFault] {
        match self {
            Self::HttpProxy(it) => &it.faults,
            Self::Extension(it) => &it.faults,
            Self::GatewayClass(it) => &it.faults,
            Self::Gateway(it) => &it.faults,
            Self::ListenerSet(it) => &it.faults,
            Self::Route(it) => &it.faults,
            Self::BackendTlsPolicy(it) => &it.faults,
            Self::GatewayParameters(it) => &it.faults,
            Self::Malformed(_, fault) => std::slice::from_ref(fault),
            _ => &[],
        }
    }

    /// Its annotations for other controllers, access rules first.
    pub fn foreign_annotations(&self) -> impl Iterator<Item = ForeignAnnotation<'_>> {
        let kept = match self {
            Self::HttpProxy(it) => Some(&it.foreign),
            Self::Ingress(it) => Some(&it.foreign),
            Self::Route(it) => Some(&it.foreign),
            Self::Service(it) => Some(&it.foreign),
            _ => None,
        };
        kept.into_iter().flat_map(ForeignAnnotations::iter)
    }

    /// The record with `faults` before its own, or [`Self::Malformed`] if it cannot carry any.
    pub fn with_faults(mut self, mut faults: Vec<FieldFault>) -> Self {
        let own = match &mut self {
            _ if faults.is_empty() => return self,
            Self::HttpProxy(it) => &mut Arc::make_mut(it).faults,
            Self::Extension(it) => &mut Arc::make_mut(it).faults,
            Self::GatewayClass(it) => &mut Arc::make_mut(it).faults,
            Self::Gateway(it) => &mut Arc::make_mut(it).faults,
            Self::ListenerSet(it) => &mut Arc::make_mut(it).faults,
            Self::Route(it) => &mut Arc::make_mut(it).faults,
            Self::BackendTlsPolicy(it) => &mut Arc::make_mut(it).faults,
            Self::GatewayParameters(it) => &mut Arc::make_mut(it).faults,
            _ => return Self::Malformed(self.kind(), faults.swap_remove(0)),
        };
        faults.extend_from_slice(own);
        *own = faults.into();
        self
    }
}

/// A field that is unknown or cannot be read. Never quotes a Secret's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldFault {
    /// Such as `spec.routes[0].timeoutPolicy`.
    pub path: Box<str>,
    /// What is wrong with it.
    pub message: Box<str>,
}

impl FieldFault {
    /// The fault of the field at `path`.
    pub fn new(path: impl Into<Box<str>>, message: impl Into<Box<str>>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// If it is at or within an item of the list at the path `list`, such as `spec.rules`, that
    /// item's index.
    pub fn index_in(&self, list: &str) -> Option<usize> {
        self.path.strip_prefix(list)?.strip_prefix('[')?.split_once(']')?.0.parse().ok()
    }
}

impl fmt::Display for FieldFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}

/// The annotations that Isoline may read on an object's kind, sorted by their full names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Annotations(pub Box<[(Str, Str)]>);

impl Annotations {
    /// The value of the annotation called `name`.
    pub fn get(&self, name: &str) -> Option<&Str> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }
}

/// An HTTPProxy.
#[derive(Clone, Debug, PartialEq)]
pub struct HttpProxy {
    /// Which revision this is.
    pub revision: Revision,
    /// Its ingress class, from an annotation or else from its specification.
    pub class: Option<Str>,
    /// Its annotations for other controllers.
    pub foreign: ForeignAnnotations,
    /// Its specification, less the fields in `faults`.
    pub spec: Packed<httpproxy::Spec>,
    /// The fields that could not be read. Any makes the object invalid.
    pub faults: Box<[FieldFault]>,
}

/// An ExtensionService.
#[derive(Clone, Debug, PartialEq)]
pub struct ExtensionService {
    /// Which revision this is.
    pub revision: Revision,
    /// Its specification, less the fields in `faults`.
    pub spec: extension::Spec,
    /// The fields that could not be read. Any makes the object invalid.
    pub faults: Box<[FieldFault]>,
}

/// A TLSCertificateDelegation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delegation {
    /// What it allows.
    pub grants: Box<[Grant]>,
}

/// Lets other namespaces use a Secret in the delegation's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The Secret's name.
    pub secret: Str,
    /// Namespaces, or `*` alone for all.
    pub namespaces: Box<[Str]>,
}

/// An Ingress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ingress {
    /// Which revision this is.
    pub revision: Revision,
    /// When it was created, in Unix seconds; 0 if unknown.
    pub created: i64,
    /// Its ingress class, from an annotation or else from its specification.
    pub class: Option<Str>,
    /// Contour's, under `projectcontour.io/`, `ingress.kubernetes.io/` and `kubernetes.io/ingress.`.
    pub annotations: Annotations,
    /// Its annotations for other controllers.
    pub foreign: ForeignAnnotations,
    /// Takes the requests that no rule takes.
    pub default_backend: Option<IngressBackend>,
    /// Which hosts have certificates.
    pub tls: Box<[IngressTls]>,
    /// The paths of all its rules, in order.
    pub paths: Box<[IngressPath]>,
}

/// A certificate for some hosts of an Ingress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IngressTls {
    /// The hosts, as written.
    pub hosts: Box<[Str]>,
    /// The Secret's name; may be empty.
    pub secret: Str,
}

/// One path of one rule of an Ingress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IngressPath {
    /// The rule's host as written; empty for every host.
    pub host: Str,
    /// The path; may be empty.
    pub path: Str,
    /// How the path is compared.
    pub path_type: PathType,
    /// Where its requests go.
    pub backend: IngressBackend,
}

/// How the path of an Ingress is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathType {
    /// The whole path.
    Exact,
    /// Whole leading segments.
    Prefix,
    /// The controller's choice.
    ImplementationSpecific,
}

/// Where an Ingress sends requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IngressBackend {
    /// A port of the Service with this name.
    Service(Str, PortRef),
    /// An object of another kind.
    Resource,
}

/// A way to name a port of a Service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PortRef {
    /// By its number.
    Number(u16),
    /// By its name.
    Name(Str),
}

/// A Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Service {
    /// Its TCP and UDP ports. A number may be there once for each.
    pub ports: Box<[ServicePort]>,
    /// Those under `projectcontour.io/`.
    pub annotations: Annotations,
    /// Its annotations for other controllers.
    pub foreign: ForeignAnnotations,
    /// Set if its type is ExternalName.
    pub external_name: Option<Str>,
    /// Whether its first IP family is IPv6.
    pub ipv6_first: bool,
    /// Whether it asks for topology hints, by `trafficDistribution` or by annotation.
    pub prefers_near: bool,
}

/// A port of a Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServicePort {
    /// May be empty.
    pub name: Str,
    /// The Service's number for it, not the pods'.
    pub port: u16,
    /// Whether it is UDP rather than TCP.
    pub udp: bool,
    /// Its `appProtocol`.
    pub app_protocol: Option<Str>,
}

/// An EndpointSlice. One of address type FQDN has no endpoints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EndpointSlice {
    /// The Service that its `kubernetes.io/service-name` label names.
    pub service: Option<Str>,
    /// The names and the pods' numbers of its TCP and UDP ports, sorted.
    pub ports: Box<[(Str, u16)]>,
    /// Its endpoints that are ready, or terminating but still serving, sorted by address.
    pub endpoints: Box<[Endpoint]>,
    /// The hints of each endpoint, in the same order; empty if none has any.
    pub hints: Box<[Hints]>,
}

/// A pod that can take requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// Its first address; Kubernetes gives the others no meaning.
    pub address: IpAddr,
    /// False if it is terminating but still serving.
    pub ready: bool,
}

/// A Secret. Only the types `kubernetes.io/tls` and `Opaque` keep any data.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret {
    /// Its type.
    pub secret_type: Str,
    /// The entry `tls.crt`, decoded.
    pub certificate: Option<Bytes>,
    /// The entry `tls.key`, decoded.
    pub private_key: Option<Bytes>,
    /// Its entries for checking others' certificates, if it has any.
    pub bundles: Option<Box<Bundles>>,
}

/// The entries of a Secret that say which certificates to trust.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Bundles {
    /// The entry `ca.crt`, decoded.
    pub authorities: Option<Bytes>,
    /// The entry `crl.pem`, decoded.
    pub revocations: Option<Bytes>,
}

impl Secret {
    /// How many bytes of data it has.
    pub fn size(&self) -> usize {
        // No `..`, so that a new entry cannot be forgotten here.
        let Self { secret_type: _, certificate, private_key, bundles } = self;
        let bundles = bundles
            .as_deref()
            .into_iter()
            .flat_map(|Bundles { authorities, revocations }| [authorities, revocations]);
        [certificate, private_key].into_iter().chain(bundles).flatten().map(Bytes::len).sum()
    }

    /// Recognises this content after its data has been dropped.
    pub fn digest(&self) -> u64 {
        use std::hash::{Hash, Hasher};
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        (self.secret_type.as_str(), &self.certificate, &self.private_key, &self.bundles)
            .hash(&mut hasher);
        hasher.finish()
    }
}

/// Omits the data.
impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secret({})", self.secret_type)
    }
}
