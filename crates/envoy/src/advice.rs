//! What an operator should hear about the layout.

use std::fmt;

use crate::Layout;
use crate::hosts::Hosts;

/// From about here, one change stalls Envoy's main thread for a tenth of a second or more.
const MANY_HOSTS: usize = 3000;
/// Each costs Envoy about 1 MiB.
const MANY_COPIED_ROUTES: usize = 100;

/// A sign that the other layout would serve better. Displays as a line for the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// One listener of the standard layout has this many hosts.
    Shard(usize),
    /// One listener of the sharded layout has this many routes in every shard.
    FewerWildcards(usize),
}

impl Advice {
    pub(crate) fn on(hosts: &Hosts, layout: Layout) -> Option<Self> {
        let (count, limit, advice): (_, _, fn(_) -> _) = match layout {
            Layout::Standard => (hosts.served_count(), MANY_HOSTS, Self::Shard),
            Layout::Sharded => (hosts.copied_routes(), MANY_COPIED_ROUTES, Self::FewerWildcards),
        };
        (count > limit).then(|| advice(count))
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shard(hosts) => write!(
                f,
                "Envoy reloads all {hosts} hosts of a listener when one is added; with \
                 --envoy-layout=sharded it reloads about one in 256"
            ),
            Self::FewerWildcards(routes) => write!(
                f,
                "{routes} routes have a wildcard host or none, and each costs Envoy about 1 MiB as \
                 a copy in every shard; --envoy-layout=standard holds them once"
            ),
        }
    }
}
