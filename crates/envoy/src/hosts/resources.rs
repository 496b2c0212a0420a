//! The resources that serve one listener's hosts.

use isoline_base::Str;
use isoline_model::ListenerProtocol;
use isoline_resource::{Change, ResourceId, ResourceType};

use super::site::{HostName, Site};
use super::{Hosts, Stale, Table};
use crate::encode::listener::{Chains, Plan};
use crate::encode::table::TableBuilder;
use crate::encode::{holder, scope, tls};
use crate::names;
use crate::shard::Shard;

impl Hosts {
    /// `was_open` says whether any host was served before the edits behind `stale`.
    pub(super) fn emit(&self, mut stale: Stale, was_open: bool, changes: &mut Vec<Change>) {
        // Empty shards exist too: Envoy answers 404 while it fetches the table of a new scope.
        if self.has_shards() && was_open != (self.served > 0) {
            stale.tables.extend(Shard::all().map(Table::Shard));
            changes.extend(Shard::all().map(|shard| self.scope(shard)));
        }
        stale.certificates.sort_unstable();
        changes.extend(stale.certificates.iter().map(|name| self.certificate(name)));
        changes.extend(stale.tables.iter().map(|table| self.table(table)));
        changes.extend(stale.holders.iter().map(|&shard| self.holder(shard)));
    }

    pub(super) fn listener_resource(&self) -> Change {
        let own = || {
            let sites = self.sites();
            sites.filter_map(|(host, site)| Some((host.clone(), site.termination()?.clone())))
        };
        let chains = match (self.listener.protocol, self.has_shards()) {
            (ListenerProtocol::Http, false) => Chains::Plain,
            (ListenerProtocol::Http, true) => Chains::PlainSharded,
            (ListenerProtocol::Https, false) => Chains::Tls { own: own().collect() },
            (ListenerProtocol::Https, true) => {
                let own: Box<[_]> = own().collect();
                let under_wildcards = (own.iter().flat_map(|(host, _)| self.hosts_under(host)))
                    .filter(|(_, site)| site.certificate().is_some())
                    .map(|(host, _)| host.clone())
                    .collect();
                Chains::TlsSharded { own, under_wildcards }
            }
        };
        let plan = Plan { listener: self.listener.clone(), turnover: self.turnover, chains };
        Change::Put(plan.resource())
    }

    pub(super) fn listener_removal(&self) -> Change {
        removal(ResourceType::Listener, self.listener.name.clone())
    }

    fn table(&self, table: &Table) -> Change {
        let name = match table {
            Table::Whole => self.listener.name.clone(),
            Table::Shard(shard) => names::shard_table(&self.listener, *shard),
            Table::Host(host) => names::host_table(&self.listener, &host.0),
        };
        let is_shard = matches!(table, Table::Shard(_));
        let mut members = self.members(table).peekable();
        if if is_shard { self.served == 0 } else { members.peek().is_none() } {
            return removal(ResourceType::Routes, name);
        }
        let is_shared_chain = is_shard && self.listener.protocol == ListenerProtocol::Https;
        let mut builder = TableBuilder::new(name);
        for (host, site) in members {
            let guard = is_shared_chain.then(|| scope::server_name_guard(host));
            builder.host(host, guard.iter().chain(site.routes.fragments()));
        }
        if is_shard {
            builder.hide_headers(scope::headers(self.listener.protocol));
        }
        if let Table::Host(host) = table {
            // A browser reuses a wildcard's connection for any name that the certificate covers, so
            // the wildcard must turn away the names that are hosts in their own right.
            builder.misdirected(self.hosts_under(&host.0).map(|(name, _)| name));
        } else if is_shared_chain {
            builder.misdirected(std::iter::empty());
        }
        Change::Put(builder.finish())
    }

    fn scope(&self, shard: Shard) -> Change {
        let name = names::shard_table(&self.listener, shard);
        if self.served == 0 {
            return removal(ResourceType::Scopes, name);
        }
        Change::Put(scope::scope(name))
    }

    fn certificate(&self, host: &HostName) -> Change {
        match self.sites.get(host).and_then(Site::certificate) {
            Some(certificate) => Change::Put(tls::secret(host.0.clone(), certificate)),
            None => removal(ResourceType::Secret, host.0.clone()),
        }
    }

    fn holder(&self, shard: Shard) -> Change {
        let hosts: Box<[_]> = self.in_shard(shard).map(|name| name.0.clone()).collect();
        if hosts.is_empty() {
            return removal(ResourceType::Listener, names::holder(shard));
        }
        Change::Put(holder::listener(shard, hosts))
    }
}

fn removal(kind: ResourceType, name: Str) -> Change {
    Change::Remove(ResourceId { kind, name })
}
