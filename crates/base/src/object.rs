//! Names of the objects that users write.

use std::fmt;

use crate::Str;

/// A kind of object that Isoline reads. Displays as the manifest's `kind`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum Kind {
    /// `projectcontour.io/v1` HTTPProxy.
    #[strum(serialize = "HTTPProxy")]
    HttpProxy,
    /// `projectcontour.io/v1` TLSCertificateDelegation.
    #[strum(serialize = "TLSCertificateDelegation")]
    Delegation,
    /// `projectcontour.io/v1alpha1` ExtensionService.
    ExtensionService,
    /// `networking.k8s.io/v1` Ingress.
    Ingress,
    /// `gateway.networking.k8s.io` GatewayClass.
    GatewayClass,
    /// `gateway.networking.k8s.io` Gateway.
    Gateway,
    /// `gateway.networking.k8s.io` ListenerSet.
    ListenerSet,
    /// `gateway.networking.k8s.io` HTTPRoute.
    #[strum(serialize = "HTTPRoute")]
    HttpRoute,
    /// `gateway.networking.k8s.io` GRPCRoute.
    #[strum(serialize = "GRPCRoute")]
    GrpcRoute,
    /// `gateway.networking.k8s.io` TLSRoute.
    #[strum(serialize = "TLSRoute")]
    TlsRoute,
    /// `gateway.networking.k8s.io` TCPRoute.
    #[strum(serialize = "TCPRoute")]
    TcpRoute,
    /// `gateway.networking.k8s.io` UDPRoute.
    #[strum(serialize = "UDPRoute")]
    UdpRoute,
    /// `gateway.networking.k8s.io` ReferenceGrant.
    ReferenceGrant,
    /// `gateway.networking.k8s.io` BackendTLSPolicy.
    #[strum(serialize = "BackendTLSPolicy")]
    BackendTlsPolicy,
    /// `isoline.internal/v1alpha1` GatewayParameters.
    GatewayParameters,
    /// `v1` Namespace.
    Namespace,
    /// `v1` ConfigMap.
    ConfigMap,
    /// `v1` Service.
    Service,
    /// `discovery.k8s.io/v1` EndpointSlice.
    EndpointSlice,
    /// `v1` Secret. Sorts last, as sources send it.
    Secret,
}

impl Kind {
    /// The routes of Gateway API.
    pub const ROUTES: [Self; 5] =
        [Self::HttpRoute, Self::GrpcRoute, Self::TlsRoute, Self::TcpRoute, Self::UdpRoute];

    /// Whether it is one of [`Self::ROUTES`].
    pub fn is_route(self) -> bool {
        Self::ROUTES.contains(&self)
    }

    /// Whether its objects belong to no namespace.
    pub fn is_cluster_scoped(self) -> bool {
        matches!(self, Self::GatewayClass | Self::Namespace)
    }
}

/// Names an object among those of its kind. Displays as `namespace/name`, or as `name` alone.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The object's namespace; empty if its kind is cluster-scoped.
    pub namespace: Str,
    /// The object's name.
    pub name: Str,
}

impl Key {
    /// The key of `name` in `namespace`.
    pub fn new(namespace: impl Into<Str>, name: impl Into<Str>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The key of an object that belongs to no namespace.
    pub fn cluster_scoped(name: impl Into<Str>) -> Self {
        Self::new(Str::default(), name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.is_empty() {
            true => f.write_str(&self.name),
            false => write!(f, "{}/{}", self.namespace, self.name),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Names an object of any kind. Displays as `Kind namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectRef {
    /// The object's kind.
    pub kind: Kind,
    /// Its namespace and name.
    pub key: Key,
}

impl ObjectRef {
    /// The object of `kind` at `key`.
    pub fn new(kind: Kind, key: Key) -> Self {
        Self { kind, key }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

/// Tells apart the specifications that have lived under one name, so that a verdict on one is
/// never written to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Revision {
    /// A hash of the object's UID, which changes when it is deleted and created again.
    pub incarnation: u64,
    /// The object's generation.
    pub generation: i64,
}
