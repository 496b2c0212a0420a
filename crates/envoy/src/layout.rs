//! How one listener's hosts are laid out in route tables and filter chains.
//!
//! A plain listener has one chain and one table. A TLS listener has one of each for every host.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Contribution, Listener, ListenerProtocol};
use isoline_resource::{Change, Resource, ResourceId, ResourceType};

use crate::encode::listener::{ListenerBuilder, Termination};
use crate::encode::table::TableBuilder;
use crate::host::{Host, Round};
use crate::pool::Claims;
use crate::{Turnover, names};

/// One listener, and everything that it serves.
pub struct Layout {
    /// As of the last flush.
    pub listener: Arc<Listener>,
    turnover: Turnover,
    claims: Claims<Listener>,
    /// Contributions added (+1) and removed (-1) since the last flush.
    edits: Vec<(Arc<Contribution>, i32)>,
    sites: BTreeMap<HostName, Site>,
    /// How many sites are served. The listener exists while any is.
    served: usize,
    /// When the table that plain hosts share last changed.
    pub table_changed: Round,
    pub listener_changed: Round,
}

/// A host, and what Envoy was last told of it.
#[derive(Default)]
pub struct Site {
    pub host: Host,
    /// Whether it had routes at the last flush, served or not.
    routed: bool,
    /// A hash of its routes, while it is served.
    digest: Option<u64>,
    /// Set while it is served over TLS.
    termination: Option<Termination>,
    pub routes_changed: Round,
    pub chain_changed: Round,
}

/// Ordered from the last character, which puts the hosts under a wildcard side by side.
#[derive(Clone, PartialEq, Eq)]
struct HostName(Str);

impl Ord for HostName {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other {
            Ordering::Equal
        } else {
            self.0.bytes().rev().cmp(other.0.bytes().rev())
        }
    }
}

impl PartialOrd for HostName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Site {
    fn is_served(&self) -> bool {
        self.digest.is_some()
    }

    fn refresh(&mut self, name: &str, protocol: ListenerProtocol, round: Round) {
        let secure = protocol == ListenerProtocol::Https;
        let tls = (secure && name != "*" && self.host.has_routes())
            .then(|| self.host.tls_owner()?.tls.as_ref().map(Termination::new))
            .flatten();
        let served = if secure { tls.is_some() } else { self.host.has_routes() };
        let digest = served.then(|| self.host.encode());
        if digest != self.digest {
            (self.digest, self.routes_changed) = (digest, round);
        }
        if tls != self.termination {
            (self.termination, self.chain_changed) = (tls, round);
        }
    }
}

impl Layout {
    pub fn new(listener: Arc<Listener>, turnover: Turnover) -> Self {
        Self {
            listener,
            turnover,
            claims: Claims::default(),
            edits: Vec::new(),
            sites: BTreeMap::new(),
            served: 0,
            table_changed: 0,
            listener_changed: 0,
        }
    }

    pub fn add(&mut self, contribution: &Arc<Contribution>) {
        self.claims.acquire(&contribution.listener);
        self.edits.push((contribution.clone(), 1));
    }

    pub fn remove(&mut self, contribution: &Arc<Contribution>) {
        self.claims.release(&contribution.listener);
        self.edits.push((contribution.clone(), -1));
    }

    pub fn is_unused(&self) -> bool {
        self.claims.newest().is_none()
    }

    /// The hosts that Envoy has.
    pub fn served(&self) -> impl Iterator<Item = (&Str, &Site)> {
        self.sites.iter().filter(|(_, site)| site.is_served()).map(|(name, site)| (&name.0, site))
    }

    /// Every host that some contribution names.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.sites.values().map(|site| &site.host)
    }

    /// Appends what the edits since the last flush have changed.
    pub fn flush(&mut self, round: Round, changes: &mut Vec<Change>) {
        let was_open = self.served > 0;
        let mut touched = self.absorb_edits(round);
        if let Some(newest) = self.claims.newest().filter(|new| **new != self.listener).cloned() {
            if newest.protocol != self.listener.protocol {
                self.withdraw_tables(changes);
                touched = self.sites.keys().cloned().collect();
            }
            (self.listener, self.listener_changed) = (newest, round);
        }

        let stale = self.refresh(touched, round);
        match self.listener.protocol {
            ListenerProtocol::Https => {
                changes.extend(stale.iter().map(|name| self.host_table(name)));
            }
            ListenerProtocol::Http if stale.is_empty() => {}
            ListenerProtocol::Http => {
                self.table_changed = round;
                changes.push(self.shared_table());
            }
        }

        if self.served > 0 && (!was_open || self.listener_changed == round) {
            changes.push(Change::Put(self.listener_resource()));
        } else if self.served == 0 && was_open {
            changes.push(removal(ResourceType::Listener, self.listener.name.clone()));
        }
    }

    /// Hands each host its net edits, and returns the hosts that had any.
    fn absorb_edits(&mut self, round: Round) -> Vec<HostName> {
        let mut edits = std::mem::take(&mut self.edits);
        // Addresses only bring equal things together. Each host sorts its own routes afresh.
        edits.sort_unstable_by_key(|(edit, _)| (edit.host.as_ptr(), Arc::as_ptr(edit)));
        let mut touched = Vec::new();
        for of_host in edits.chunk_by(|a, b| a.0.host == b.0.host) {
            let (mut removed, mut added) = (Vec::new(), Vec::new());
            for of_one in of_host.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)) {
                match of_one.iter().map(|(_, step)| step).sum() {
                    ..0 => removed.push(Arc::as_ptr(&of_one[0].0)),
                    0 => {}
                    1.. => added.push(&of_one[0].0),
                }
            }
            let name = HostName(of_host[0].0.host.clone());
            self.sites.entry(name.clone()).or_default().host.update(&removed, &added, round);
            touched.push(name);
        }
        touched
    }

    /// Brings `touched` up to date, and returns the hosts whose tables no longer match.
    fn refresh(&mut self, touched: Vec<HostName>, round: Round) -> BTreeSet<HostName> {
        let mut stale = BTreeSet::new();
        let mut came_or_went = Vec::new();
        for name in touched {
            let Some(site) = self.sites.get_mut(&name) else { continue };
            let was_served = site.is_served();
            site.refresh(&name.0, self.listener.protocol, round);
            if site.chain_changed == round {
                self.listener_changed = round;
            }
            if site.routes_changed == round {
                stale.insert(name.clone());
            }
            if site.is_served() != was_served {
                self.served = if was_served { self.served - 1 } else { self.served + 1 };
            }
            if std::mem::replace(&mut site.routed, site.host.has_routes()) != site.routed {
                came_or_went.push(name.clone());
            }
            if site.host.is_empty() {
                self.sites.remove(&name);
            }
        }
        if self.listener.protocol == ListenerProtocol::Https {
            stale.extend(came_or_went.iter().flat_map(|name| self.wildcards_over(&name.0)));
        }
        stale
    }

    /// Takes back every table, since another protocol names them differently.
    fn withdraw_tables(&mut self, changes: &mut Vec<Change>) {
        let tables: Vec<Str> = match self.listener.protocol {
            ListenerProtocol::Http if self.served == 0 => Vec::new(),
            ListenerProtocol::Http => vec![self.listener.name.clone()],
            ListenerProtocol::Https => {
                self.served().map(|(host, _)| names::host_table(&self.listener, host)).collect()
            }
        };
        changes.extend(tables.into_iter().map(|name| removal(ResourceType::Routes, name)));
        for site in self.sites.values_mut() {
            (site.digest, site.termination) = (None, None);
        }
        self.served = 0;
    }

    fn shared_table(&self) -> Change {
        let name = self.listener.name.clone();
        if self.served == 0 {
            return removal(ResourceType::Routes, name);
        }
        let mut table = TableBuilder::new(name);
        for (host, site) in self.served() {
            table.host(host, site.host.fragments());
        }
        Change::Put(table.finish())
    }

    fn host_table(&self, host: &HostName) -> Change {
        let name = names::host_table(&self.listener, &host.0);
        let Some(site) = self.sites.get(host).filter(|site| site.is_served()) else {
            return removal(ResourceType::Routes, name);
        };
        let mut table = TableBuilder::new(name);
        table.host(&host.0, site.host.fragments());
        // A browser reuses a wildcard's connection for any name that the certificate covers, so
        // the wildcard must turn away the names that have a chain of their own.
        table.misdirected(self.hosts_under(&host.0));
        Change::Put(table.finish())
    }

    /// The other hosts with routes that `wildcard` would match, including those that are closed
    /// for want of a certificate. None if it is a plain name.
    fn hosts_under<'a>(&'a self, wildcard: &'a Str) -> impl Iterator<Item = &'a Str> {
        wildcard.strip_prefix('*').into_iter().flat_map(move |suffix| {
            (self.sites.range(HostName(suffix.into())..))
                .take_while(move |(name, _)| name.0.ends_with(suffix))
                .filter(move |(name, site)| site.routed && name.0 != *wildcard)
                .map(|(name, _)| &name.0)
        })
    }

    /// The served wildcards that match `host`.
    fn wildcards_over<'a>(&'a self, host: &'a str) -> impl Iterator<Item = HostName> {
        (host.match_indices('.'))
            .filter_map(|(dot, _)| Str::existing(&format!("*{}", &host[dot..])).map(HostName))
            .filter(|wildcard| self.sites.get(wildcard).is_some_and(Site::is_served))
    }

    fn listener_resource(&self) -> Resource {
        let mut listener = ListenerBuilder::new(&self.listener, &self.turnover);
        match self.listener.protocol {
            ListenerProtocol::Http => listener.plain_chain(self.listener.name.clone()),
            ListenerProtocol::Https => {
                for (host, site) in self.served() {
                    let Some(termination) = &site.termination else { continue };
                    listener.tls_chain(host, termination, names::host_table(&self.listener, host));
                }
            }
        }
        listener.finish()
    }
}

fn removal(kind: ResourceType, name: Str) -> Change {
    Change::Remove(ResourceId { kind, name })
}
