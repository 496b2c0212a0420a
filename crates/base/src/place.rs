//! Where a proxy runs, and which proxies a pod is meant for.

use crate::Str;

/// Where a proxy runs, as far as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// Its zone.
    pub zone: Option<Str>,
    /// The name of its Node.
    pub node: Option<Str>,
}

/// The places whose traffic a pod should take.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Hints {
    /// Sorted.
    pub zones: Box<[Str]>,
    /// Sorted.
    pub nodes: Box<[Str]>,
}
