//! The hosts of one listener, and which resources an edit of them outdates.

mod resources;
pub mod routes;
pub mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Certificate, Contribution, Listener, ListenerProtocol};
use isoline_resource::Change;

use self::routes::Round;
use self::site::{HostName, Seat, Site};
use crate::pool::Claims;
use crate::shard::Shard;
use crate::{Layout, Settings, Turnover, names};

/// One listener, and everything that it serves.
pub struct Hosts {
    /// As of the last flush.
    pub listener: Arc<Listener>,
    layout: Layout,
    turnover: Turnover,
    claims: Claims<Listener>,
    /// Contributions added (+1) and removed (-1) since the last flush.
    edits: Vec<(Arc<Contribution>, i32)>,
    sites: BTreeMap<HostName, Site>,
    /// How many sites are served. The listener exists while any is.
    served: usize,
    /// The hosts that sit in one shard.
    sharded: BTreeSet<(Shard, HostName)>,
    /// The hosts that sit in every shard.
    copied: BTreeSet<HostName>,
    /// When each table that hosts share last changed.
    tables_changed: BTreeMap<Table, Round>,
    pub listener_changed: Round,
}

/// One of a listener's route tables.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Whole,
    Shard(Shard),
    Host(HostName),
}

/// What a flush has to put or remove, besides the listener.
#[derive(Default)]
struct Stale {
    tables: BTreeSet<Table>,
    /// The hosts whose certificate on the shared chain came, went or changed.
    certificates: Vec<HostName>,
    /// The shards that gained or lost such a certificate.
    holders: BTreeSet<Shard>,
}

impl Hosts {
    pub fn new(listener: Arc<Listener>, settings: &Settings) -> Self {
        Self {
            listener,
            layout: settings.layout,
            turnover: settings.turnover,
            claims: Claims::default(),
            edits: Vec::new(),
            sites: BTreeMap::new(),
            served: 0,
            sharded: BTreeSet::new(),
            copied: BTreeSet::new(),
            tables_changed: BTreeMap::new(),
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

    pub fn served_count(&self) -> usize {
        self.served
    }

    /// How many routes every shard has a copy of.
    pub fn copied_routes(&self) -> usize {
        let sites = self.copied.iter().filter_map(|name| self.sites.get(name));
        sites.map(|site| site.routes.fragments().count()).sum()
    }

    /// Every host that some contribution names, served or not.
    pub fn sites(&self) -> impl Iterator<Item = (&Str, &Site)> {
        self.sites.iter().map(|(name, site)| (&name.0, site))
    }

    pub fn site(&self, name: &Str) -> Option<&Site> {
        self.sites.get(&HostName(name.clone()))
    }

    /// Appends what the edits since the last flush have changed.
    pub fn flush(&mut self, round: Round, changes: &mut Vec<Change>) {
        let was_open = self.served > 0;
        let mut touched = self.absorb_edits(round);
        if let Some(newest) = self.claims.newest().filter(|new| **new != self.listener).cloned() {
            if newest.protocol != self.listener.protocol {
                // Another protocol has other tables, so everything starts afresh.
                let stale = self.unseat_all();
                self.emit(stale, was_open, changes);
                touched = self.sites.keys().cloned().collect();
            }
            (self.listener, self.listener_changed) = (newest, round);
        }

        let had_tables = self.served > 0;
        let mut stale = Stale::default();
        self.refresh(touched, round, &mut stale);
        let shared = stale.tables.iter().filter(|table| !matches!(table, Table::Host(_)));
        self.tables_changed.extend(shared.map(|table| (table.clone(), round)));
        self.emit(stale, had_tables, changes);

        if self.served > 0 && (!was_open || self.listener_changed == round) {
            changes.push(self.listener_resource());
        } else if self.served == 0 && was_open {
            changes.push(self.listener_removal());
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
            self.sites.entry(name.clone()).or_default().routes.update(&removed, &added, round);
            touched.push(name);
        }
        touched
    }

    /// Brings `touched` up to date.
    fn refresh(&mut self, touched: Vec<HostName>, round: Round, stale: &mut Stale) {
        let (mut came_or_went, mut joined_or_left) = (Vec::new(), Vec::new());
        for name in touched {
            let Some(site) = self.sites.get_mut(&name) else { continue };
            let old = site.refresh(&name.0, &self.listener, self.layout, round);
            let new = site.seat.clone();
            let routes_changed = site.routes_changed == round;
            if site.chain_changed == round {
                self.listener_changed = round;
            }
            if std::mem::replace(&mut site.routed, site.routes.is_routed()) != site.routed {
                came_or_went.push(name.clone());
            }
            if site.routes.is_empty() {
                self.sites.remove(&name);
            }
            if routes_changed {
                old.iter().for_each(|seat| self.count(&name, seat, false, stale));
                new.iter().for_each(|seat| self.count(&name, seat, true, stale));
            }
            let [old, new] = [&old, &new].map(|seat| seat.as_ref().and_then(Seat::certificate));
            if old.map(key_pair) != new.map(key_pair) {
                stale.certificates.push(name.clone());
            }
            if old.is_some() != new.is_some() {
                stale.holders.insert(Shard::of(&name.0));
                joined_or_left.push(name);
            }
        }
        if self.listener.protocol == ListenerProtocol::Https {
            let wildcards = came_or_went.iter().flat_map(|name| self.wildcards_over(&name.0));
            stale.tables.extend(wildcards.map(Table::Host));
            // The listener has to name such a host, or the wildcard's chain would take it.
            if joined_or_left.iter().any(|name| self.wildcards_over(&name.0).next().is_some()) {
                self.listener_changed = round;
            }
        }
    }

    /// Notes that a host takes or leaves `seat`, and which tables that changes.
    fn count(&mut self, name: &HostName, seat: &Seat, takes: bool, stale: &mut Stale) {
        fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, is_in: bool) {
            _ = if is_in { members.insert(member) } else { members.remove(&member) };
        }
        self.served = if takes { self.served + 1 } else { self.served - 1 };
        match seat {
            Seat::Table => stale.tables.extend([Table::Whole]),
            Seat::OwnChain(_) => stale.tables.extend([Table::Host(name.clone())]),
            Seat::Shard | Seat::SharedChain(_) => {
                let shard = Shard::of(&name.0);
                set(&mut self.sharded, (shard, name.clone()), takes);
                stale.tables.insert(Table::Shard(shard));
            }
            Seat::EveryShard => {
                set(&mut self.copied, name.clone(), takes);
                stale.tables.extend(Shard::all().map(Table::Shard));
            }
        }
    }

    fn unseat_all(&mut self) -> Stale {
        let mut stale = Stale::default();
        let sites = self.sites.iter_mut();
        let seats: Vec<_> =
            sites.filter_map(|(name, site)| Some((name.clone(), site.seat.take()?))).collect();
        for (name, seat) in seats {
            self.count(&name, &seat, false, &mut stale);
            if seat.certificate().is_some() {
                stale.holders.insert(Shard::of(&name.0));
                stale.certificates.push(name);
            }
        }
        stale
    }

    /// Whether requests find their table by the hash of their host.
    fn has_shards(&self) -> bool {
        match self.listener.protocol {
            ListenerProtocol::Http => self.layout == Layout::Sharded,
            ListenerProtocol::Https => site::may_share_chain(self.layout, &self.listener),
        }
    }

    /// The table that goes by `name` on this listener.
    pub fn table_named(&self, name: &Str) -> Option<Table> {
        if let Some(shard) = names::shard_of_table(&self.listener, name) {
            Some(Table::Shard(shard))
        } else if let Some(host) = names::host_of_table(&self.listener, name) {
            Some(Table::Host(HostName(host.into())))
        } else {
            (*name == self.listener.name).then_some(Table::Whole)
        }
    }

    pub fn last_change(&self, table: &Table) -> Round {
        match table {
            Table::Host(name) => self.sites.get(name).map(|site| site.routes_changed),
            shared => self.tables_changed.get(shared).copied(),
        }
        .unwrap_or_default()
    }

    /// The hosts in `table`.
    pub fn members(&self, table: &Table) -> Box<dyn Iterator<Item = (&Str, &Site)> + '_> {
        let find = |name: &HostName| self.sites.get_key_value(name).map(|(name, it)| (&name.0, it));
        match table {
            Table::Whole => Box::new(self.sites().filter(|(_, it)| it.seat == Some(Seat::Table))),
            Table::Shard(shard) => {
                Box::new(self.in_shard(*shard).chain(&self.copied).filter_map(find))
            }
            Table::Host(name) => {
                Box::new(find(name).filter(|(_, site)| site.termination().is_some()).into_iter())
            }
        }
    }

    fn in_shard(&self, shard: Shard) -> impl Iterator<Item = &HostName> {
        let from_first = self.sharded.range((shard, HostName(Str::default()))..);
        from_first.take_while(move |(other, _)| *other == shard).map(|(_, name)| name)
    }

    /// The other hosts with routes that `wildcard` would match, including those that are closed
    /// for want of a certificate. None if it is a plain name.
    fn hosts_under<'a>(&'a self, wildcard: &'a Str) -> impl Iterator<Item = (&'a Str, &'a Site)> {
        wildcard.strip_prefix('*').into_iter().flat_map(move |suffix| {
            (self.sites.range(HostName(suffix.into())..))
                .take_while(move |(name, _)| name.0.ends_with(suffix))
                .filter(move |(name, site)| site.routed && name.0 != *wildcard)
                .map(|(name, site)| (&name.0, site))
        })
    }

    /// The served wildcards that match `host`.
    fn wildcards_over<'a>(&'a self, host: &'a str) -> impl Iterator<Item = HostName> {
        (host.match_indices('.'))
            .filter_map(|(dot, _)| Str::existing(&format!("*{}", &host[dot..])).map(HostName))
            .filter(|wildcard| self.sites.get(wildcard).is_some_and(|site| site.seat.is_some()))
    }
}

/// What Envoy gets of a certificate.
fn key_pair(certificate: &Certificate) -> [&[u8]; 2] {
    [&certificate.chain, &certificate.private_key]
}
