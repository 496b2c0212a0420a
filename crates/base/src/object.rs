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
    /// `v1` Service.
    Service,
    /// `discovery.k8s.io/v1` EndpointSlice.
    EndpointSlice,
    /// `v1` Secret.
    Secret,
}

/// Names an object among those of its kind. Displays as `namespace/name`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// The object's namespace.
    pub namespace: Str,
    /// The object's name.
    pub name: Str,
}

impl Key {
    /// The key of `name` in `namespace`.
    pub fn new(namespace: impl Into<Str>, name: impl Into<Str>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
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
