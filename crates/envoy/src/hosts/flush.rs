//! Which resources the edits of a listener's hosts outdate.

use std::collections::BTreeSet;
use std::sync::Arc;

use isoline_model::{Certificate, ListenerProtocol};
use isoline_resource::Change;

use super::routes::Round;
use super::site::{HostName, Place, Seat};
use super::{Hosts, Table};
use crate::encode::Globals;
use crate::pool::{Pool, Step};
use crate::shard::Shard;

/// What a flush has to put or remove, besides the listener.
#[derive(Default)]
pub(super) struct Stale {
    /// Whether any host was served before.
    pub was_open: bool,
    /// Whether there was a whole table beside the shards.
    pub had_whole: bool,
    pub tables: BTreeSet<Table>,
    /// The shards that gained or lost a certificate.
    pub holders: BTreeSet<Shard>,
}

impl Hosts {
    /// Appends what the edits since the last flush have changed.
    pub fn flush(
        &mut self,
        round: Round,
        globals: &Globals,
        secrets: &mut Pool<Certificate>,
        changes: &mut Vec<Change>,
    ) {
        let was_open = self.served > 0;
        let mut touched = self.absorb_edits(round);
        if let Some(newest) = self.claims.newest().filter(|new| **new != self.listener).cloned() {
            if newest.protocol != self.listener.protocol {
                // Another protocol has other tables, so everything starts afresh.
                touched = self.sites.keys().cloned().collect();
                let stale = self.refresh(touched.clone(), false, round, secrets);
                self.emit(stale, changes);
            }
            (self.listener, self.listener_changed) = (newest, round);
        }
        let authorizes_anew = globals.authorization_policy() != self.globals.authorization_policy();
        let renames = globals.clashes != self.globals.clashes;
        if renames || globals.gateway != self.globals.gateway {
            (self.globals, self.listener_changed) = (globals.clone(), round);
        }
        if authorizes_anew || renames {
            self.sites.values_mut().for_each(|site| site.routes.forget_encoding());
            touched = self.sites.keys().cloned().collect();
        }

        let mut stale = self.refresh(touched, true, round, secrets);
        if authorizes_anew && self.listener.protocol == ListenerProtocol::Https {
            // Their answers to misdirected requests depend on it too.
            let own = self.sites.keys().cloned().map(Table::Host);
            stale.tables.extend(own.filter(|table| self.members(table).next().is_some()));
            let shards = Shard::all().filter(|_| self.has_shards() && self.served > 0);
            stale.tables.extend(shards.map(Table::Shard));
        }
        let shared = stale.tables.iter().filter(|table| !matches!(table, Table::Host(_)));
        self.tables_changed.extend(shared.map(|table| (table.clone(), round)));
        self.emit(stale, changes);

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
                match of_one.iter().map(|(_, step)| *step as i32).sum() {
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

    /// Brings `touched` up to date, or unless the listener `is_open`, takes them out of service.
    fn refresh(
        &mut self,
        touched: Vec<HostName>,
        is_open: bool,
        round: Round,
        secrets: &mut Pool<Certificate>,
    ) -> Stale {
        let (was_open, had_whole) = (self.served > 0, self.following > 0);
        let mut stale = Stale { was_open, had_whole, ..Stale::default() };
        let old_fallback = self.fallback_secret();
        let (mut came_or_went, mut joined_or_left) = (Vec::new(), Vec::new());
        for name in touched {
            let Some(site) = self.sites.get_mut(&name) else { continue };
            let was_shared = site.is_on_shared_chain();
            let listener = is_open.then_some(&*self.listener);
            let old = site.refresh(&name.0, listener, &self.globals, round);
            let (new, routes_changed) = (site.seat.clone(), site.routes_changed == round);
            if site.chain_changed == round {
                self.listener_changed = round;
            }
            if was_shared != site.is_on_shared_chain() {
                stale.holders.insert(Shard::of(&name.0));
                joined_or_left.push(name.clone());
            }
            if std::mem::replace(&mut site.routed, site.routes.is_routed()) != site.routed {
                came_or_went.push(name.clone());
            }
            if site.routes.is_empty() {
                self.sites.remove(&name);
            }
            for (seat, step) in [(&old, Step::Release), (&new, Step::Acquire)] {
                let Some(seat) = seat else { continue };
                if old != new {
                    seat.secrets(&name.0).for_each(|(name, it)| secrets.count(name, it, step));
                }
                if routes_changed {
                    self.count_seat(&name, seat, step, &mut stale.tables);
                }
            }
        }
        if self.listener.protocol == ListenerProtocol::Https {
            let wildcards = came_or_went.iter().flat_map(|name| self.wildcards_over(&name.0));
            let tables = wildcards.map(Table::Host);
            stale.tables.extend(tables.filter(|table| self.members(table).next().is_some()));
            // The listener has to name a shared host that another chain would otherwise take.
            let fallback = self.fallback_secret();
            let is_named =
                |it: &HostName| fallback.is_some() || self.wildcards_over(&it.0).next().is_some();
            if fallback != old_fallback || joined_or_left.iter().any(is_named) {
                self.listener_changed = round;
            }
        }
        stale
    }

    /// Notes that a host takes or leaves `seat`, and which tables that changes.
    fn count_seat(
        &mut self,
        name: &HostName,
        seat: &Seat,
        step: Step,
        stale: &mut BTreeSet<Table>,
    ) {
        fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, step: Step) {
            _ = if step == Step::Acquire {
                members.insert(member)
            } else {
                members.remove(&member)
            };
        }
        self.served = self.served.saturating_add_signed(step as isize);
        if seat.follows_redirects && matches!(seat.place, Place::Shard | Place::EveryShard) {
            self.following = self.following.saturating_add_signed(step as isize);
        }
        if seat.fallback.is_some() {
            set(&mut self.fallback, name.clone(), step);
            stale.insert(Table::Fallback);
        }
        match seat.place {
            Place::Table => stale.extend([Table::Whole]),
            Place::OwnChain(_) => {
                stale.extend(seat.has_routes().then(|| Table::Host(name.clone())))
            }
            Place::Shard | Place::SharedChain => {
                let shard = Shard::of(&name.0);
                set(&mut self.sharded, (shard, name.clone()), step);
                stale.insert(Table::Shard(shard));
            }
            Place::EveryShard => {
                set(&mut self.copied, name.clone(), step);
                stale.extend(Shard::all().map(Table::Shard));
            }
        }
    }
}
