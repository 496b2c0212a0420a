//! What each status is and should be, and which of them wait to be written.

use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Revision, Table};
use isoline_model::Report;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Notify;
use tokio::time::timeout_at;

use super::entry::{Entry, Wanted};
use super::gateway::{Owner, Sites, has_conditions, has_parents, is_infrastructure};
use super::queue::{Lane, Queue, Track};
use super::shape::Observed;
use super::{Addresses, Digest, FleetStatus};
use crate::GatewayOptions;

/// Shared by the watches, the compiler and the writer. Its lock is never held across I/O.
pub(crate) struct Board {
    state: Mutex<State>,
    /// By [`Track`].
    work: [Notify; 2],
    pending: Gauge,
}

#[derive(Default)]
struct State {
    entries: Table<ObjectRef, Entry>,
    /// The objects that need no entry, which at rest is nearly all of them.
    settled: Table<ObjectRef, Observed>,
    addresses: Option<Arc<Addresses>>,
    sites: Sites,
    /// By [`Track`]. Present while this replica leads.
    queues: Option<[Queue; 2]>,
    writing: usize,
    /// Counts the spells of leadership, so that a write from an earlier one is disregarded.
    term: u64,
}

const _: () = assert!(size_of::<(ObjectRef, Observed)>() <= 48);

/// One attempt to bring a status up to date.
pub(super) struct Job {
    pub(super) object: ObjectRef,
    pub(super) wanted: Wanted,
    pub(super) addresses: Option<Arc<Addresses>>,
    pub(super) owner: Arc<Owner>,
    term: u64,
}

fn has_status(kind: Kind) -> bool {
    matches!(kind, Kind::HttpProxy | Kind::Ingress | Kind::ExtensionService) || has_conditions(kind)
}

impl Board {
    pub(crate) fn new(pending: Gauge, gateway: Option<&GatewayOptions>) -> Self {
        let state =
            State { sites: gateway.map(Sites::new).unwrap_or_default(), ..State::default() };
        Self { state: Mutex::new(state), work: Default::default(), pending }
    }

    /// Notes an object as the cluster has it. `live` is false during the first list.
    pub(crate) fn observe(&self, object: &ObjectRef, revision: Revision, json: &[u8], live: bool) {
        if !has_status(object.kind) {
            return;
        }
        self.edit(|state| {
            let observed = Observed::read(object, revision, json, &state.sites.owner);
            state.change(object, |entry| {
                let before = entry.observed;
                entry.observe(object.kind, Some(observed));
                entry.fresh |= live && before.is_none_or(|old| old.revision != observed.revision);
            });
            state.observe_site(object, Some(json));
        });
    }

    /// Notes that an object is gone.
    pub(crate) fn forget(&self, object: &ObjectRef) {
        if has_status(object.kind) {
            self.edit(|state| {
                state.change(object, |entry| entry.observe(object.kind, None));
                state.observe_site(object, None);
            });
        }
    }

    pub(crate) fn report(&self, Report { object, verdict }: Report) {
        let kind = object.kind;
        if matches!(kind, Kind::Gateway | Kind::ListenerSet) {
            self.edit(|state| {
                state.sites.set_verdict(&object, verdict);
                state.restate(&object);
            });
        } else if has_status(kind) {
            let wanted = verdict.and_then(|verdict| Wanted::new(kind, verdict));
            let want = |entry: &mut Entry| {
                let shared = entry.observed.filter(|_| has_parents(kind));
                entry.want(wanted.or_else(|| Some(Wanted::withdrawal(shared?.revision))));
            };
            self.edit(|state| state.change(&object, want));
        }
    }

    /// With `None`, every status keeps the addresses that it has.
    pub(crate) fn set_addresses(&self, addresses: Option<Addresses>) {
        self.edit(|state| {
            if state.addresses.as_deref() == addresses.as_ref() {
                return;
            }
            let set = |state: &mut State| state.addresses = addresses.map(Arc::new);
            match state.sites.bound() {
                Some(gateway) => state.change_site(&gateway, set),
                None => set(state),
            }
            state.queue_backlog();
        });
    }

    /// Notes the state of a Gateway's own fleet. While that is unknown, as on a new leader, the
    /// Gateway keeps its addresses, and stays `Programmed` if it is.
    pub(crate) fn set_fleet(&self, gateway: &Key, fleet: Option<FleetStatus>) {
        self.edit(|state| {
            state.change_site(gateway, |state| state.sites.set_fleet(gateway, fleet))
        });
    }

    /// The CRD of `kind` may have been upgraded, and may now keep what it used to prune.
    pub(crate) fn note_new_schema(&self, kind: Kind) {
        self.edit(|state| state.change_all(|other| other == kind, |entry| entry.nearest = None));
    }

    /// Starts or stops queueing writes.
    pub(super) fn set_leading(&self, leading: bool) {
        let mut state = self.state.lock();
        state.term += 1;
        state.writing = 0;
        state.queues = leading.then(Default::default);
        for (_, entry) in state.entries.iter_mut() {
            (entry.ticket, entry.writing, entry.fresh, entry.setbacks) = (None, false, false, 0);
        }
        state.queue_backlog();
        self.publish(&state);
    }

    /// Waits for a status that needs writing. Safe to cancel.
    pub(super) async fn next_job(&self, track: Track) -> Job {
        loop {
            let due = {
                let mut state = self.state.lock();
                if let Some(job) = state.take_job(track) {
                    return job;
                }
                state.queues.as_ref().and_then(|queues| queues[track as usize].next_due())
            };
            let work = self.work[track as usize].notified();
            match due {
                Some(due) => timeout_at(due, work).await.unwrap_or(()),
                None => work.await,
            }
        }
    }

    /// Ends `job`, which left the object as `found` (`None` if it is gone), or failed.
    pub(super) fn finish(&self, job: &Job, found: Result<Option<Observed>, ()>) {
        let mut state = self.state.lock();
        if state.term != job.term {
            return;
        }
        state.writing -= 1;
        if let Some(entry) = state.entries.get_mut(&job.object) {
            entry.writing = false;
            if let Ok(found) = found {
                entry.note_write(job.object.kind, &job.wanted, found);
            }
        }
        state.reconsider(&job.object);
        self.publish(&state);
    }

    /// How many objects have an entry, and how many are settled.
    #[cfg(test)]
    pub(crate) fn sizes(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.entries.len(), state.settled.len())
    }

    fn edit(&self, edit: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        edit(&mut state);
        self.publish(&state);
    }

    fn publish(&self, state: &State) {
        let mut pending = state.writing;
        for (queue, work) in state.queues.iter().flatten().zip(&self.work) {
            pending += queue.len();
            if queue.len() > 0 {
                work.notify_one();
            }
        }
        self.pending.set(pending as i64);
    }
}

impl State {
    fn change(&mut self, object: &ObjectRef, change: impl FnOnce(&mut Entry)) {
        let revive = || self.settled.remove(object).map(Entry::revived).unwrap_or_default();
        change(self.entries.get_or_insert_with(object.clone(), revive));
        self.reconsider(object);
    }

    /// Changes the entries of some kinds. Settled objects have none.
    fn change_all(&mut self, concerns: impl Fn(Kind) -> bool, change: impl Fn(&mut Entry)) {
        let objects = self.entries.iter().map(|(object, _)| object);
        for object in objects.filter(|it| concerns(it.kind)).cloned().collect::<Vec<_>>() {
            self.change(&object, &change);
        }
    }

    fn observe_site(&mut self, object: &ObjectRef, json: Option<&[u8]>) {
        if !is_infrastructure(object.kind) {
            return;
        }
        let observe = |state: &mut Self| state.sites.observe(object, json);
        match object.kind {
            Kind::Gateway => self.change_site(&object.key, observe),
            _ => observe(self),
        }
        if object.kind == Kind::ListenerSet {
            self.restate(object);
        }
        if self.sites.follow_class() {
            // Their digests were taken under another name, so the writer must read them again.
            self.change_all(has_parents, |entry| {
                entry.observed.iter_mut().for_each(|it| it.verdict = Digest::of(&"unknown"));
                (entry.nearest, entry.overtaken) = (None, true);
            });
        }
    }

    /// Changes what is known of the Envoys of `gateway`.
    fn change_site(&mut self, gateway: &Key, change: impl FnOnce(&mut Self)) {
        let is_down = |state: &Self| state.sites.is_down(gateway, state.addresses.as_deref());
        let was_down = is_down(self);
        change(self);
        self.restate(&ObjectRef::new(Kind::Gateway, gateway.clone()));
        if is_down(self) != was_down {
            self.sites.sets_of(gateway).iter().for_each(|set| self.restate(set));
        }
    }

    /// Works out again what a Gateway or a ListenerSet should say.
    fn restate(&mut self, object: &ObjectRef) {
        let wanted = self.sites.wanted(object, self.addresses.as_deref());
        self.change(object, |entry| entry.want(wanted));
    }

    /// Puts `object` in the queue, moves it forward or takes it out, as its entry now demands.
    fn reconsider(&mut self, object: &ObjectRef) {
        let Some(entry) = self.entries.get_mut(object).filter(|entry| !entry.writing) else {
            return;
        };
        if let Some(queues) = &mut self.queues {
            let queue = &mut queues[Track::of(object.kind) as usize];
            let needed = entry.needs_write(object.kind, self.addresses.as_deref());
            if (entry.fresh || !needed)
                && let Some(ticket) = entry.ticket.take()
            {
                queue.remove(ticket);
            }
            if needed && entry.ticket.is_none() {
                let lane = match (std::mem::take(&mut entry.fresh), entry.setbacks) {
                    (true, _) => Lane::Fresh,
                    (false, 0) => Lane::Backlog,
                    (false, _) => entry.setback(),
                };
                entry.ticket = Some(queue.push(object.clone(), lane));
            }
        }
        let settled = entry.settled();
        if settled.is_some() || (entry.observed.is_none() && entry.wanted.is_none()) {
            self.entries.remove(object);
            self.settled.set(object, settled);
        }
    }

    /// Brings the queue in line with every entry, after a change that concerns them all.
    fn queue_backlog(&mut self) {
        let Some(queues) = &mut self.queues else { return };
        let addresses = self.addresses.as_deref();
        let all = self.settled.iter().map(|(object, observed)| (object, Entry::revived(*observed)));
        let outdated = all.filter(|(object, entry)| entry.needs_write(object.kind, addresses));
        for (object, entry) in outdated.map(|(it, entry)| (it.clone(), entry)).collect::<Vec<_>>() {
            self.settled.remove(&object);
            self.entries.insert(object, entry);
        }
        for (object, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.writing) {
            let queue = &mut queues[Track::of(object.kind) as usize];
            if !entry.needs_write(object.kind, addresses) {
                entry.ticket.take().into_iter().for_each(|ticket| queue.remove(ticket));
            } else if entry.ticket.is_none() {
                entry.ticket = Some(queue.push(object.clone(), Lane::Backlog));
            }
        }
    }

    fn take_job(&mut self, track: Track) -> Option<Job> {
        let object = self.queues.as_mut()?[track as usize].pop()?;
        let entry = self.entries.get_mut(&object)?;
        let wanted = entry.wanted.clone()?;
        (entry.ticket, entry.writing, entry.overtaken) = (None, true, false);
        // Until the next verdict, any further write of this object is a retry or a repair.
        entry.setbacks = entry.setbacks.max(1);
        self.writing += 1;
        let (addresses, owner) = (self.addresses.clone(), self.sites.owner.clone());
        Some(Job { object, wanted, addresses, owner, term: self.term })
    }
}
