//! The hosts of one listener, and which of them each table has.

mod flush;
pub mod listing;
pub mod lookup;
mod resources;
pub mod routes;
mod sections;
pub mod site;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::Str;
use isoline_model::{Contribution, Listener, ListenerProtocol};

use self::flush::Stale;
use self::routes::Round;
use self::sections::Sections;
use self::site::{HostName, Place, Site, covering};
use crate::encode::Globals;
use crate::encode::chain::Chain;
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
    sections: Sections,
    /// As of the last flush, what [`Self::all_names`] gave.
    known: Option<Box<[HostName]>>,
    /// How many sites HTTPProxy and Ingress route.
    claimed: usize,
    /// How many sites are served. The listener exists while any is.
    served: usize,
    /// The hosts that sit in one shard.
    sharded: BTreeSet<(Shard, HostName)>,
    /// The hosts that sit in every shard.
    copied: BTreeSet<HostName>,
    /// How many sections have a chain with shards.
    sharded_sections: usize,
    /// In the sharded layout, the TLS hosts that stand apart and sit in no shard, by the shard in
    /// which such a chain would look for them, or `None` for all.
    outsiders: BTreeSet<(Option<Shard>, HostName)>,
    /// How many hosts in shards follow redirects. While any does, the whole table exists too.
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
            sections: Sections::default(),
            known: None,
            claimed: 0,
            served: 0,
            sharded: BTreeSet::new(),
            copied: BTreeSet::new(),
            sharded_sections: 0,
            outsiders: BTreeSet::new(),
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
            Table::Host(_) => self.members(table).map(|(_, site)| site.routes_changed).max(),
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
                let own = find(name).filter(|(_, it)| it.chain().is_some_and(Chain::has_table));
                let place = Place::Guest(name.0.clone());
                let guests = (name.matches_in(&self.sites))
                    .filter(move |(_, it)| it.seat.as_ref().is_some_and(|it| it.place == place))
                    .map(|(name, it)| (&name.0, &**it));
                Box::new(own.into_iter().chain(guests))
            }
            Table::Fallback => Box::new(self.fallback.iter().filter_map(find)),
        }
    }

    /// Whether requests find their table by the hash of their host.
    fn has_shards(&self) -> bool {
        let is_plain = self.listener.protocol == ListenerProtocol::Http;
        (is_plain && self.globals.settings.layout == Layout::Sharded)
            || self.shares_chain()
            || self.sharded_sections > 0
    }

    fn shares_chain(&self) -> bool {
        site::may_share_chain(&self.globals.settings, &self.listener)
    }

    /// The hosts that have one all have the operator's. A section for every name takes its clients.
    fn fallback_secret(&self) -> Option<Str> {
        let first = self.fallback.first().filter(|_| !self.sections.has(&HostName::any()))?;
        let seat = self.sites.get(first)?.seat.as_ref()?;
        Some(names::secret(&seat.fallback.as_ref()?.secret))
    }

    fn in_shard(&self, shard: Shard) -> impl Iterator<Item = &HostName> {
        let from_first = self.sharded.range((shard, HostName(Str::default()))..);
        from_first.take_while(move |(other, _)| *other == shard).map(|(_, name)| name)
    }

    /// The other hosts that `wildcard` would match and that stand apart, including those that are
    /// closed for want of a certificate. None if it is a plain name.
    fn hosts_under<'a>(
        &'a self,
        wildcard: &Str,
    ) -> impl Iterator<Item = (&'a Str, &'a Site)> + use<'a> {
        let under = HostName(wildcard.clone()).matches_in(&self.sites);
        under.filter(|(_, site)| site.is_apart).map(|(name, site)| (&name.0, &**site))
    }

    /// The other wildcards that match `host` and have a chain.
    fn wildcards_over<'a>(&'a self, host: &'a Str) -> impl Iterator<Item = HostName> {
        let has_chain = |it: &HostName| self.sites.get(it).is_some_and(|it| it.chain().is_some());
        covering(host).skip(1).filter(has_chain)
    }

    /// The table of `host`'s own chain, if it has one.
    fn own_table(&self, host: HostName) -> Option<Table> {
        self.sites.get(&host)?.chain()?.has_table().then_some(Table::Host(host))
    }
}
