//! Requests and responses, the same for every variant.

use isoline_base::{Place, Str};
use isoline_resource::{Audience, ResourceType, Transport};

use super::store::Version;
use super::variants::Item;

/// Which gRPC method a stream called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub delta: bool,
    /// The one type of a separate stream; `None` on ADS.
    pub only: Option<ResourceType>,
}

impl Shape {
    pub const VARIANTS: [&str; 4] = ["sotw_ads", "delta_ads", "sotw", "delta"];

    pub fn is_aggregated(self) -> bool {
        self.only.is_none()
    }

    /// Its name in metrics and reports.
    pub fn variant(self) -> &'static str {
        Self::VARIANTS[self.index()]
    }

    /// Its place in [`Self::VARIANTS`].
    pub fn index(self) -> usize {
        2 * usize::from(!self.is_aggregated()) + usize::from(self.delta)
    }

    pub fn audience(self, place: &Place) -> Audience {
        let transport = match (self.only, self.delta) {
            (None, _) => Transport::Aggregated,
            (Some(_), false) => Transport::Streams,
            (Some(_), true) => Transport::DeltaStreams,
        };
        Audience { transport, place: place.clone() }
    }
}

/// The version of an Envoy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub kind: ResourceType,
    /// The Envoy's name, if this request gives it.
    pub node: Option<Str>,
    /// Where it runs. Given along with its name.
    pub place: Place,
    pub build: Option<Build>,
    /// The response that this answers, if it could be one of ours.
    pub nonce: Option<u64>,
    /// Set in a NACK. Safe to show.
    pub error: Option<String>,
    /// Delta: the names to add. State-of-the-world: all names, or `None` for the same as before.
    pub names: Option<Vec<Str>>,
    pub unsubscribe: Vec<Str>,
    /// What a delta client says it holds; `None` for a version that is not of our making.
    pub versions: Vec<(Str, Option<Version>)>,
    /// The client holds resources of this type from an earlier stream.
    pub resumed: bool,
}

impl Request {
    pub fn new(kind: ResourceType) -> Self {
        Self {
            kind,
            node: None,
            place: Place::default(),
            build: None,
            nonce: None,
            error: None,
            names: None,
            unsubscribe: Vec::new(),
            versions: Vec::new(),
            resumed: false,
        }
    }
}

pub struct Response {
    pub kind: ResourceType,
    pub nonce: u64,
    pub items: Vec<Item>,
    /// Delta lists these as removed. State-of-the-world sends an empty resource for each.
    pub absent: Vec<Str>,
}
