//! The resources that serve one listener's hosts.

use isoline_base::Str;
use isoline_model::ListenerProtocol;
use isoline_resource::{Change, ResourceId, ResourceType};

use super::site::{HostName, Seat, Site};
use super::{Hosts, Stale, Table};
use crate::encode::chain::Chain;
use crate::encode::listener::Plan;
use crate::encode::policy::route_authorization;
use crate::encode::table::TableBuilder;
use crate::encode::{holder, misdirected, scope};
use crate::names;
use crate::shard::Shard;

impl Hosts {
    pub(super) fn emit(&self, mut stale: Stale, changes: &mut Vec<Change>) {
        // Empty shards exist too: Envoy answers 404 while it fetches the table of a new scope.
        if stale.had_shards != self.serves_shards() {
            stale.tables.extend(Shard::all().map(Table::Shard));
            changes.extend(Shard::all().map(|shard| self.scope(&Table::Shard(shard))));
        }
        if self.has_shards() {
            let has_whole = self.following > 0;
            if stale.had_whole != has_whole {
                changes.push(self.scope(&Table::Whole));
            }
            if !stale.tables.is_empty() && (stale.had_whole || has_whole) {
                stale.tables.insert(Table::Whole);
            }
        }
        changes.extend(stale.tables.iter().map(|table| self.table(table)));
        changes.extend(stale.holders.iter().map(|&shard| self.holder(shard)));
    }

    pub(super) fn serves_shards(&self) -> bool {
        self.served > 0 && self.has_shards()
    }

    pub(super) fn listener_resource(&self) -> Change {
        let own: Box<[_]> = self
            .sites()
            .filter_map(|(host, site)| Some((host.clone(), site.chain()?.clone())))
            .collect();
        let shared = |(host, site): (&Str, &Site)| site.is_on_shared_chain().then(|| host.clone());
        let fallback = self.fallback_secret();
        let named = if fallback.is_some() {
            self.sites().filter_map(shared).collect()
        } else {
            own.iter().flat_map(|(host, _)| self.hosts_under(host)).filter_map(shared).collect()
        };
        let (listener, globals) = (self.listener.clone(), self.globals.clone());
        let (has_shards, shares_chain) = (self.has_shards(), self.shares_chain());
        let plan = Plan { listener, globals, has_shards, shares_chain, own, named, fallback };
        Change::Put(plan.resource())
    }

    pub(super) fn listener_removal(&self) -> Change {
        removal(ResourceType::Listener, self.listener.name.clone())
    }

    /// The table that goes by `name` on this listener.
    pub fn table_named(&self, name: &Str) -> Option<Table> {
        if let Some(shard) = names::shard_of_table(&self.listener, name) {
            Some(Table::Shard(shard))
        } else if let Some(host) = names::host_of_table(&self.listener, name) {
            Some(Table::Host(HostName(host.into())))
        } else {
            [Table::Whole, Table::Fallback].into_iter().find(|table| self.name_of(table) == *name)
        }
    }

    pub(super) fn name_of(&self, table: &Table) -> Str {
        match table {
            Table::Whole => self.listener.name.clone(),
            Table::Shard(shard) => names::shard_table(&self.listener, *shard),
            Table::Host(host) => names::host_table(&self.listener, &host.0),
            Table::Fallback => names::fallback_table(&self.listener),
        }
    }

    fn exists(&self, table: &Table) -> bool {
        match table {
            Table::Shard(_) => self.serves_shards(),
            Table::Whole if self.has_shards() => self.following > 0,
            _ => self.members(table).next().is_some(),
        }
    }

    fn table(&self, table: &Table) -> Change {
        let name = self.name_of(table);
        if !self.exists(table) {
            return removal(ResourceType::Routes, name);
        }
        let may_move = self.globals.authorization_policy().is_some() && self.has_own_server(table);
        let mut builder = TableBuilder::new(name, may_move.then(route_authorization::standing_by));
        match table {
            Table::Host(host) => self.fill_own(&mut builder, host),
            Table::Shard(shard) if self.listener.protocol == ListenerProtocol::Https => {
                self.fill_shared(&mut builder, *shard);
            }
            Table::Shard(_) | Table::Whole if self.has_shards() => {
                self.fill_keyed(&mut builder, table)
            }
            _ => self
                .members(table)
                .for_each(|(host, site)| builder.host(host, site.fragments(None))),
        }
        Change::Put(builder.finish())
    }

    /// Whether a route in `table` has an authorization server of its own.
    pub(super) fn has_own_server(&self, table: &Table) -> bool {
        self.members(table).any(|(_, site)| site.routes.has_own_server())
    }

    fn fill_own(&self, builder: &mut TableBuilder, host: &HostName) {
        let Some(site) = self.sites.get(host) else { return };
        let follows = site.follows_redirects();
        let marking = follows.then(|| scope::marking(&self.listener.name));
        builder.host(&host.0, site.fragments(marking.as_ref()));
        for (guest, site) in self.members(&Table::Host(host.clone())).skip(1) {
            builder.host(guest, site.fragments(None));
        }
        let policy = site.chain().and_then(Chain::policy);
        let has_server = policy.is_some_and(|policy| policy.authorization.is_some());
        let authorizes = has_server || self.globals.authorization_policy().is_some();
        builder.append(misdirected::other_hosts(self.refused_by_own(host), authorizes, follows));
    }

    /// The names for which the table of `host`'s own chain answers 421.
    pub(super) fn refused_by_own<'a>(
        &'a self,
        host: &'a HostName,
    ) -> impl Iterator<Item = &'a str> {
        // A browser reuses a wildcard's connection for any name that the certificate covers, so
        // the wildcard must turn away the names that are hosts in their own right.
        let under = self.hosts_under(&host.0).map(|(name, _)| name.as_str());
        let known = self.known.iter().flatten().filter(|it| !host.covers(it));
        let rest = (self.known.is_none() && host.0 != "*").then_some("*");
        under.chain(known.map(|it| it.0.as_str())).chain(rest)
    }

    /// Several chains share the shard, so each host checks which one a request came through.
    fn fill_shared(&self, builder: &mut TableBuilder, shard: Shard) {
        let authorizes = self.globals.authorization_policy().is_some();
        for (host, site) in self.members(&Table::Shard(shard)) {
            let chain = site.seat.as_ref().and_then(Seat::carrier).unwrap_or(host);
            let guard = misdirected::other_server_name(chain, authorizes || site.head.is_some());
            builder.host(host, site.fragments(Some(&guard)));
        }
        builder.append(misdirected::other_hosts(self.refused_by_shard(shard), authorizes, false));
        builder.hide_headers(scope::headers(ListenerProtocol::Https));
    }

    /// The names for which a TLS shard answers 421, whichever chain a request came through.
    pub(super) fn refused_by_shard(&self, shard: Shard) -> impl Iterator<Item = &str> {
        // Without sections no wildcard is here, and `*` takes all the outsiders.
        let has_sections = self.sharded_sections > 0;
        let outsiders =
            [Some(shard), None].into_iter().filter(move |_| has_sections).flat_map(|key| {
                let from_first = self.outsiders.range((key, HostName(Str::default()))..);
                from_first.take_while(move |it| it.0 == key).map(|(_, name)| name.0.as_str())
            });
        let is_complete = has_sections && self.known.is_some();
        let rest = (!is_complete && !self.copied.contains(&HostName::any())).then_some("*");
        outsiders.filter(|name| *name != "*").chain(rest)
    }

    /// Envoy does not hash the host that a redirect leads to. A host that follows redirects
    /// therefore sends its requests on with the key of the whole table.
    fn fill_keyed(&self, builder: &mut TableBuilder, table: &Table) {
        let any_follows = self.members(table).any(|(_, site)| site.follows_redirects());
        let (marking, hiding) = (scope::marking(&self.listener.name), scope::hiding());
        for (host, site) in self.members(table) {
            let extra = if site.follows_redirects() { &marking } else { &hiding };
            builder.host(host, site.fragments(any_follows.then_some(extra)));
        }
        if !any_follows {
            builder.hide_headers(scope::headers(ListenerProtocol::Http));
        }
    }

    fn scope(&self, table: &Table) -> Change {
        let name = self.name_of(table);
        if self.exists(table) {
            Change::Put(scope::scope(name))
        } else {
            removal(ResourceType::Scopes, name)
        }
    }

    fn holder(&self, shard: Shard) -> Change {
        // A section's hosts sit in shards too, but have no certificate of their own.
        let is_shared =
            |it: &&HostName| self.sites.get(*it).is_some_and(|it| it.is_on_shared_chain());
        let hosts: Box<[_]> =
            self.in_shard(shard).filter(is_shared).map(|it| it.0.clone()).collect();
        if hosts.is_empty() {
            return removal(ResourceType::Listener, names::holder(&self.listener, shard));
        }
        Change::Put(holder::listener(&self.listener, shard, hosts, self.globals.settings.clone()))
    }
}

fn removal(kind: ResourceType, name: Str) -> Change {
    Change::Remove(ResourceId { kind, name })
}
