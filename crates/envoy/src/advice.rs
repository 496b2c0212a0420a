//! What an operator should hear about the layout.

use std::fmt;

use crate::Layout;
use crate::hosts::Hosts;

/// From about here, one change stalls Envoy's main thread for a tenth of a second or more.
const MANY_HOSTS: usize = 3000;
/// Each costs Envoy about 1 MiB.
const MANY_COPIED_ROUTES: usize = 100;

/// A sign that the layout serves badly. Displays as a line for the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// One listener of the standard layout has this many hosts.
    Shard(usize),
    /// One listener of the sharded layout has this many routes in every shard.
    FewerWildcards(usize),
    /// A plain listener of the sharded layout, with many hosts, needs its whole table too.
    WholeTable,
}

impl Advice {
    pub(crate) fn on(hosts: &Hosts, layout: Layout) -> Option<Self> {
        let (count, limit, advice): (_, _, fn(_) -> _) = match layout {
            Layout::Standard => (hosts.served_count(), MANY_HOSTS, Self::Shard),
            Layout::Sharded => (hosts.copied_routes(), MANY_COPIED_ROUTES, Self::FewerWildcards),
        };
        let is_whole = hosts.has_whole_table_too() && hosts.served_count() > MANY_HOSTS;
        (count > limit).then(|| advice(count)).or(is_whole.then_some(Self::WholeTable))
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
            Self::WholeTable => f.write_str(
                "a route follows internal redirects over plain HTTP, so Envoy reloads all plain \
                 hosts at each change in spite of --envoy-layout=sharded",
            ),
            Self::FewerWildcards(routes) => write!(
                f,
                "{routes} routes have a wildcard host or none, and each costs Envoy about 1 MiB as \
                 a copy in every shard; --envoy-layout=standard holds them once"
            ),
        }
    }
}
