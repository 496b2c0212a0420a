//! Encoded xDS resources, as the renderer hands them to the server.
//!
//! The renderer knows routes and no protocol; the server knows the protocol and no routes. This
//! crate is all that they share.

mod body;

use std::fmt;
use std::sync::Arc;

pub use body::{Body, BodyBuilder};
use isoline_base::{Place, Str};

/// A type of xDS resource. Displays as the short name of its discovery service.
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
    strum::EnumCount,
)]
pub enum ResourceType {
    /// A runtime layer.
    #[strum(serialize = "rtds")]
    Runtime,
    /// A certificate and its key.
    #[strum(serialize = "sds")]
    Secret,
    /// An upstream cluster.
    #[strum(serialize = "cds")]
    Cluster,
    /// The addresses of a cluster.
    #[strum(serialize = "eds")]
    Endpoints,
    /// A listener.
    #[strum(serialize = "lds")]
    Listener,
    /// A route table.
    #[strum(serialize = "rds")]
    Routes,
    /// A scope, which gives a listener the route table for one key.
    #[strum(serialize = "srds")]
    Scopes,
}

impl ResourceType {
    /// The URL that names this type on the wire.
    pub const fn type_url(self) -> &'static str {
        match self {
            Self::Runtime => "type.googleapis.com/envoy.service.runtime.v3.Runtime",
            Self::Secret => "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret",
            Self::Cluster => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Endpoints => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Listener => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Routes => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
            Self::Scopes => "type.googleapis.com/envoy.config.route.v3.ScopedRouteConfiguration",
        }
    }
}

/// Names a resource within one gateway.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceId {
    /// Its type.
    pub kind: ResourceType,
    /// Its name on the wire.
    pub name: Str,
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// One resource, encoded.
#[derive(Clone)]
pub struct Resource {
    /// Its type and name.
    pub id: ResourceId,
    /// The Envoy message, as an Envoy on ADS gets it. Its hash is the resource's version.
    pub body: Body,
    /// The resources that the body names, in any order and possibly repeated. A listener with
    /// scopes lists them and their route tables.
    pub needs: Box<[ResourceId]>,
    /// Set when some Envoys need other bytes.
    pub vary: Option<Arc<dyn Vary>>,
}

/// Omits the body, which may hold a private key.
impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} bytes)", self.id, self.body.len())
    }
}

/// One change to a gateway's resources.
#[derive(Clone, Debug)]
pub enum Change {
    /// Adds or replaces a resource. Putting the same bytes again changes nothing.
    Put(Resource),
    /// Removes a resource, if it is there.
    Remove(ResourceId),
}

/// How an Envoy fetches its resources, which the config sources inside them must follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transport {
    /// One aggregated stream, delta or state-of-the-world.
    Aggregated,
    /// Separate state-of-the-world streams, as Contour's bootstrap asks for.
    Streams,
    /// Separate delta streams.
    DeltaStreams,
}

/// What is known of an Envoy that may change the bytes it gets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Audience {
    /// How it connected.
    pub transport: Transport,
    /// Where it runs.
    pub place: Place,
}

/// Derives a resource's bytes for the Envoys that cannot use its body.
///
/// The server calls `encode` once for each distinct variant, and keeps the result only while some
/// Envoy needs it. Every method is pure.
pub trait Vary: Send + Sync {
    /// `audience` cut down to what matters to this resource, or `None` if the body will do.
    fn variant(&self, audience: &Audience) -> Option<Audience>;

    /// A hash, equal in every process, of whatever the variants depend on besides the body.
    fn digest(&self) -> u64 {
        0
    }

    /// The bytes for `variant`.
    fn encode(&self, body: &Body, variant: &Audience) -> Body;
}
