//! A gateway's hosts, one by one, for people to browse.

use std::collections::BTreeSet;
use std::iter;
use std::ops::Bound::{Excluded, Unbounded};

use isoline_base::{ObjectRef, Str};
use isoline_model::{Action, Backend, Listener, ServicePort};

use super::Hosts;
use super::site::{HostName, Site};

/// One host, on all the listeners that have it.
pub struct Listing<'a> {
    /// A name, `*.suffix` or `*`.
    pub host: &'a Str,
    sites: Vec<(&'a Listener, &'a Site)>,
}

impl<'a> Listing<'a> {
    /// The listeners that serve it.
    pub fn listeners(&self) -> impl Iterator<Item = &'a Listener> {
        self.served().map(|(listener, _)| *listener)
    }

    /// The objects that add to it, with repeats.
    pub fn objects(&self) -> impl Iterator<Item = &'a ObjectRef> {
        self.sites.iter().flat_map(|(_, site)| site.routes.owners()).map(|owner| &owner.origin)
    }

    /// The most routes that it has on one listener.
    pub fn routes(&self) -> usize {
        self.served().map(|(_, site)| site.routes.fragments().count()).max().unwrap_or(0)
    }

    /// The service ports whose pods get some of its traffic.
    pub fn targets(&self) -> BTreeSet<ServicePort> {
        let mut targets = BTreeSet::new();
        let mut add = |backends: &[Backend]| {
            let clusters = backends.iter().filter(|it| it.weight > 0).map(|it| &it.cluster);
            let of_pods =
                clusters.filter(|it| it.policy.as_ref().is_none_or(|it| it.external.is_none()));
            targets.extend(of_pods.map(|cluster| cluster.target.clone()));
        };
        for (_, site) in self.served() {
            for (owner, index) in site.routes.tried() {
                if let Action::Forward(forward) = &owner.routes[index].action {
                    add(&forward.backends);
                }
            }
            site.routes.tcp_proxy().into_iter().for_each(|proxy| add(&proxy.backends));
        }
        targets
    }

    fn served(&self) -> impl Iterator<Item = &(&'a Listener, &'a Site)> {
        self.sites.iter().filter(|(_, site)| site.seat.is_some())
    }
}

/// Merges the listeners' hosts, which each has in the same order.
pub fn after<'a>(
    listeners: impl Iterator<Item = &'a Hosts>,
    host: Option<Str>,
) -> impl Iterator<Item = Listing<'a>> {
    let range = (host.map(HostName).map_or(Unbounded, Excluded), Unbounded);
    let rest = |hosts: &'a Hosts| (&*hosts.listener, hosts.sites.range(range.clone()).peekable());
    let mut rests: Vec<_> = listeners.map(rest).collect();
    iter::from_fn(move || {
        let first = rests.iter_mut().filter_map(|(_, rest)| Some(rest.peek()?.0)).min()?;
        let sites = rests.iter_mut().filter_map(|(listener, rest)| {
            Some((*listener, &**rest.next_if(|(name, _)| *name == first)?.1))
        });
        Some(Listing { host: &first.0, sites: sites.collect() })
    })
}
