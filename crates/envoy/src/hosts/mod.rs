//! The hosts of one listener, and which of them each table has.

mod flush;
mod resources;
pub mod routes;
pub mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Contribution, Listener, ListenerProtocol};

use self::flush::Stale;
use self::routes::Round;
use self::site::{HostName, Seat, Site};
use crate::encode::Globals;
use crate::pool::{Claims, Step};
use crate::shard::Shard;
use crate::{Layout, names};

/// One listener, and everything that it serves.
pub struct Hosts {
    /// As of the last flush.
    pub listener: Arc<Listener>,
    /// As of the last flush.
    globals: Globals,
    claims: Claims<Listener>,
    /// Contributions added and removed since the last flush.
    edits: Vec<(Arc<Contribution>, Step)>,
    /// Boxed, since a tree leaves up to half of its room empty.
    sites: BTreeMap<HostName, Box<Site>>,
    /// How many sites are served. The listener exists while any is.
    served: usize,
    /// The hosts that sit in one shard.
    sharded: BTreeSet<(Shard, HostName)>,
    /// The hosts that sit in every shard.
    copied: BTreeSet<HostName>,
    /// How many of either kind follow redirects. While any does, the whole table exists too.
    following: usize,
    /// The hosts that are in the fallback table.
    fallback: BTreeSet<HostName>,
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
    Fallback,
}

impl Hosts {
    pub fn new(listener: Arc<Listener>, globals: Globals) -> Self {
        Self {
            listener,
            globals,
            claims: Claims::default(),
            edits: Vec::new(),
            sites: BTreeMap::new(),
            served: 0,
            sharded: BTreeSet::new(),
            copied: BTreeSet::new(),
            following: 0,
            fallback: BTreeSet::new(),
            tables_changed: BTreeMap::new(),
            listener_changed: 0,
        }
    }

    pub fn count(&mut self, contribution: &Arc<Contribution>, step: Step) {
        self.claims.count(&contribution.listener, step);
        self.edits.push((contribution.clone(), step));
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

    /// Whether it has a table with all its hosts beside its shards.
    pub fn has_whole_table_too(&self) -> bool {
        self.following > 0
    }

    /// Every host that some contribution names, served or not.
    pub fn sites(&self) -> impl Iterator<Item = (&Str, &Site)> {
        self.sites.iter().map(|(name, site)| (&name.0, &**site))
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
        let find =
            |name: &HostName| self.sites.get_key_value(name).map(|(name, it)| (&name.0, &**it));
        let is_plain = self.listener.protocol == ListenerProtocol::Http;
        match table {
            Table::Whole => {
                Box::new(self.sites().filter(move |(_, it)| is_plain && it.seat.is_some()))
            }
            Table::Shard(shard) => {
                Box::new(self.in_shard(*shard).chain(&self.copied).filter_map(find))
            }
            Table::Host(name) => {
                let has_table = |seat: &Seat| seat.chain().is_some() && seat.has_routes();
                Box::new(find(name).filter(|(_, it)| it.seat.iter().any(has_table)).into_iter())
            }
            Table::Fallback => Box::new(self.fallback.iter().filter_map(find)),
        }
    }

    /// Whether requests find their table by the hash of their host.
    fn has_shards(&self) -> bool {
        let layout = self.globals.settings.layout;
        match self.listener.protocol {
            ListenerProtocol::Http => layout == Layout::Sharded,
            ListenerProtocol::Https => site::may_share_chain(layout, &self.listener),
            ListenerProtocol::Tcp | ListenerProtocol::Udp => false,
        }
    }

    /// The hosts that have one all have the operator's.
    fn fallback_secret(&self) -> Option<Str> {
        let seat = self.sites.get(self.fallback.first()?)?.seat.as_ref()?;
        Some(names::secret(&seat.fallback.as_ref()?.secret))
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
                .map(|(name, site)| (&name.0, &**site))
        })
    }

    /// The served wildcards that match `host`.
    fn wildcards_over<'a>(&'a self, host: &'a str) -> impl Iterator<Item = HostName> {
        (host.match_indices('.'))
            .filter_map(|(dot, _)| Str::existing(&format!("*{}", &host[dot..])).map(HostName))
            .filter(|wildcard| self.sites.get(wildcard).is_some_and(|site| site.seat.is_some()))
    }
}
