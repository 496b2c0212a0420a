//! What units depend on.

use std::hash::{Hash, Hasher};
use std::mem;

use isoline_base::{Key, Kind, ObjectRef, Str};

use super::Part;
use crate::gateway::Place;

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
    /// A host's [`HostFacts`](super::HostFacts), which units make.
    Host(Str),
    /// One part of a Secret.
    Secret(Part, Key),
    /// The certificate delegations of a namespace.
    Delegations(Str),
    /// What the ReferenceGrants of the namespace `to` allow the namespace `from`.
    Grants { from: Str, to: Str },
    /// The ListenerSets that name a Gateway.
    ListenerSets(Key),
    /// The BackendTLSPolicies that target a Service.
    Policies(Key),
    /// Which Gateways take routes that ask for a default.
    DefaultGateways,
    /// How many Gateways have a UID.
    Uid(Str),
    /// The part that a Gateway or a ListenerSet has in a layout. Units make this and the rest.
    Member(ObjectRef),
    /// Whether it has one, and what routes know of its Gateway.
    Parent(ObjectRef),
    /// What routes know of its listener with this name, or with an empty one, of all.
    Section(ObjectRef, Str),
    /// The ports of HTTPProxy and Ingress under `gatewayRef`.
    SharedPorts,
    /// Whether HTTPRoutes or GRPCRoutes have a host.
    Holder(Place),
}

/// By text, where a [`Str`] goes by address. A reader keeps only this hash, so the name of an
/// object that is absent is freed, and has another address when the object comes.
impl Hash for Input {
    fn hash<H: Hasher>(&self, state: &mut H) {
        mem::discriminant(self).hash(state);
        match self {
            Self::Object(kind, key)
            | Self::Member(ObjectRef { kind, key })
            | Self::Parent(ObjectRef { kind, key }) => {
                (kind, &*key.namespace, &*key.name).hash(state)
            }
            Self::Secret(part, key) => (part, &*key.namespace, &*key.name).hash(state),
            Self::Section(ObjectRef { kind, key }, name) => {
                (kind, &*key.namespace, &*key.name, &**name).hash(state);
            }
            Self::Grants { from, to } => (&**from, &**to).hash(state),
            Self::Holder(Place { gateway, port, section, host }) => {
                (&**gateway, port, &**section, &**host).hash(state);
            }
            Self::DefaultGateways | Self::SharedPorts => {}
            Self::Shape(key) | Self::ListenerSets(key) | Self::Policies(key) => {
                (&*key.namespace, &*key.name).hash(state)
            }
            Self::Claimants(name)
            | Self::Host(name)
            | Self::Delegations(name)
            | Self::Uid(name) => {
                name.as_str().hash(state);
            }
        }
    }
}
