//! Which resources the edits of a listener's hosts outdate.

use std::collections::BTreeSet;
use std::sync::Arc;

use isoline_model::{Certificate, ListenerProtocol};
use isoline_resource::Change;

use super::routes::Round;
use super::site::{HostName, Place, Seat, Site};
use super::{Hosts, Table};
use crate::Layout;
use crate::encode::Globals;
use crate::encode::chain::Chain;
use crate::pool::{Pool, Step};
use crate::shard::Shard;

/// What a flush has to put or remove, besides the listener.
#[derive(Default)]
pub(super) struct Stale {
    /// Whether there were shards before.
    pub had_shards: bool,
    /// Whether there was a whole table beside the shards.
    pub had_whole: bool,
    pub tables: BTreeSet<Table>,
    /// The shards that gained or lost a certificate.
    pub holders: BTreeSet<Shard>,
}

/// The hosts whose change may concern others.
#[derive(Default)]
struct Moved {
    /// Those that now stand apart, or no longer do.
    apart: Vec<HostName>,
    /// Those that joined or left the shared chain.
    shared: Vec<HostName>,
    /// Where outsiders came or went.
    outsiders: BTreeSet<Option<Shard>>,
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
                touched = self.every_host();
                self.survey(&mut touched);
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
            touched = self.every_host();
        }

        self.survey(&mut touched);
        let mut stale = self.refresh(touched, true, round, secrets);
        if authorizes_anew && self.listener.protocol == ListenerProtocol::Https {
            // Their answers to misdirected requests depend on it too.
            stale.tables.extend(self.sites.keys().filter_map(|it| self.own_table(it.clone())));
            let shards = Shard::all().filter(|_| self.serves_shards());
            stale.tables.extend(shards.map(Table::Shard));
        } else if authorizes_anew {
            // So does how a request reaches a route's own server.
            let shards = Shard::all().map(Table::Shard);
            let tables = shards.chain((!self.has_shards()).then_some(Table::Whole));
            stale.tables.extend(tables.filter(|table| self.has_own_server(table)));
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

    fn every_host(&self) -> Vec<HostName> {
        let unserved = self.sections.withheld_hosts().filter(|it| !self.sites.contains_key(it));
        self.sites.keys().chain(unserved).cloned().collect()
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
            self.sections.forget(&name, &removed);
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
        let (had_shards, had_whole) = (self.serves_shards(), self.following > 0);
        let mut stale = Stale { had_shards, had_whole, ..Stale::default() };
        if touched.is_empty() {
            return stale;
        }
        let (old_fallback, had_sections) = (self.fallback_secret(), self.sharded_sections > 0);
        let mut moved = Moved::default();
        for name in touched {
            let seats = self.reseat(&name, is_open, round, &mut moved);
            let Some((old, new, routes_changed)) = seats else { continue };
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
        stale.holders.extend(moved.shared.iter().map(|name| Shard::of(&name.0)));
        if self.listener.protocol == ListenerProtocol::Https {
            self.outdate_refusals(&moved, had_sections, &mut stale.tables);
            // The listener has to name a shared host that another chain would otherwise take.
            let fallback = self.fallback_secret();
            let is_named =
                |it: &HostName| fallback.is_some() || self.wildcards_over(&it.0).next().is_some();
            if fallback != old_fallback || moved.shared.iter().any(is_named) {
                self.listener_changed = round;
            }
        }
        stale
    }

    /// Returns the host's old and new seats, and whether its tables change.
    fn reseat(
        &mut self,
        name: &HostName,
        is_open: bool,
        round: Round,
        moved: &mut Moved,
    ) -> Option<(Option<Seat>, Option<Seat>, bool)> {
        let offer = self.admit(name, round);
        let site = self.sites.get_mut(name)?;
        let standing = |site: &Site| {
            let is_outside = site.is_apart && !site.seat.as_ref().is_some_and(Seat::is_in_shards);
            (site.is_apart, site.is_on_shared_chain(), is_outside)
        };
        let (was_apart, was_shared, was_outside) = standing(site);
        let listener = is_open.then_some(&*self.listener);
        let old = site.refresh(&name.0, listener, offer.as_ref(), &self.globals, round);
        let (is_apart, is_shared, is_outside) = standing(site);
        if site.chain_changed == round {
            self.listener_changed = round;
        }
        moved.apart.extend((was_apart != is_apart).then(|| name.clone()));
        moved.shared.extend((was_shared != is_shared).then(|| name.clone()));
        let may_have_sections = self.globals.settings.layout == Layout::Sharded
            && self.listener.protocol == ListenerProtocol::Https;
        if may_have_sections && was_outside != is_outside {
            let step = if is_outside { Step::Acquire } else { Step::Release };
            set(&mut self.outsiders, (shard_of(name), name.clone()), step);
            moved.outsiders.insert(shard_of(name));
        }
        let seats = (old, site.seat.clone(), site.routes_changed == round);
        if site.routes.is_empty() {
            self.sites.remove(name);
        }
        Some(seats)
    }

    /// Finds the tables that now answer 421 for other names than before.
    fn outdate_refusals(&mut self, moved: &Moved, had_sections: bool, stale: &mut BTreeSet<Table>) {
        let wildcards = moved.apart.iter().flat_map(|name| self.wildcards_over(&name.0));
        stale.extend(wildcards.filter_map(|name| self.own_table(name)));
        let known = self.all_names();
        if known != self.known {
            stale.extend(self.sections.hosts().filter_map(|name| self.own_table(name.clone())));
        }
        // The first and the last such section sit in every shard, and so outdate them all.
        if had_sections && self.sharded_sections > 0 {
            if known.is_some() != self.known.is_some() || moved.outsiders.contains(&None) {
                stale.extend(Shard::all().map(Table::Shard));
            }
            stale.extend(moved.outsiders.iter().flatten().copied().map(Table::Shard));
        }
        self.known = known;
    }

    /// Notes that a host takes or leaves `seat`, and which tables that changes.
    fn count_seat(
        &mut self,
        name: &HostName,
        seat: &Seat,
        step: Step,
        stale: &mut BTreeSet<Table>,
    ) {
        self.served = self.served.saturating_add_signed(step as isize);
        if seat.follows_redirects && matches!(seat.place, Place::Shard | Place::EveryShard) {
            self.following = self.following.saturating_add_signed(step as isize);
        }
        if seat.fallback.is_some() {
            set(&mut self.fallback, name.clone(), step);
            stale.insert(Table::Fallback);
        }
        if seat.chain().is_some_and(Chain::has_shards) {
            self.sharded_sections = self.sharded_sections.saturating_add_signed(step as isize);
        }
        if !seat.is_in_shards() {
            stale.extend(match &seat.place {
                Place::OwnChain(chain) => chain.has_table().then(|| Table::Host(name.clone())),
                Place::Guest(carrier) => Some(Table::Host(HostName(carrier.clone()))),
                _ => Some(Table::Whole),
            });
        } else if let Some(shard) = shard_of(name) {
            set(&mut self.sharded, (shard, name.clone()), step);
            stale.insert(Table::Shard(shard));
        } else {
            set(&mut self.copied, name.clone(), step);
            stale.extend(Shard::all().map(Table::Shard));
        }
    }
}

/// `None` for a wildcard, whose names can be in any.
fn shard_of(name: &HostName) -> Option<Shard> {
    (!name.0.starts_with('*')).then(|| Shard::of(&name.0))
}

fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, step: Step) {
    _ = if step == Step::Acquire { members.insert(member) } else { members.remove(&member) };
}
