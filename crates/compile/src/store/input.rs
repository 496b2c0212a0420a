//! What units depend on.

use std::hash::{Hash, Hasher};
use std::mem;

use isoline_base::{Key, Kind, Str};

use super::Part;

/// Something that a unit can read, and so depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    /// A whole object, other than a Secret.
    Object(Kind, Key),
    /// An HTTPProxy's [`Shape`](super::Shape), so that a change to its routes leaves its includers
    /// alone.
    Shape(Key),
    /// The roots that claim a host.
    Claimants(Str),
    /// A host's [`HostFacts`](super::HostFacts). The one input that units make.
    Host(Str),
    /// One part of a Secret.
    Secret(Part, Key),
    /// The certificate delegations of a namespace.
    Delegations(Str),
}

/// By text, where a [`Str`] goes by address. A reader keeps only this hash, so the name of an
/// object that is absent is freed, and has another address when the object comes.
impl Hash for Input {
    fn hash<H: Hasher>(&self, state: &mut H) {
        mem::discriminant(self).hash(state);
        match self {
            Self::Object(kind, key) => (kind, &*key.namespace, &*key.name).hash(state),
            Self::Secret(part, key) => (part, &*key.namespace, &*key.name).hash(state),
            Self::Shape(key) => (&*key.namespace, &*key.name).hash(state),
            Self::Claimants(name) | Self::Host(name) | Self::Delegations(name) => {
                name.as_str().hash(state);
            }
        }
    }
}
