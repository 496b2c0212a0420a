//! What each status is and should be, and which of them wait to be written.

use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef, Revision, Table};
use isoline_model::Report;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Notify;
use tokio::time::timeout_at;

use super::entry::{Entry, Wanted};
use super::queue::{Lane, Queue};
use super::shape::Observed;
use super::{Addresses, FleetStatus};

/// Shared by the watches, the compiler and the writer. Its lock is never held across I/O.
pub(crate) struct Board {
    state: Mutex<State>,
    work: Notify,
    pending: Gauge,
}

#[derive(Default)]
struct State {
    entries: Table<ObjectRef, Entry>,
    /// The objects that need no entry, which at rest is nearly all of them.
    settled: Table<ObjectRef, Observed>,
    addresses: Option<Arc<Addresses>>,
    fleets: Table<Key, Arc<FleetStatus>>,
    /// Present while this replica leads.
    queue: Option<Queue>,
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
    term: u64,
}

fn has_status(kind: Kind) -> bool {
    matches!(kind, Kind::HttpProxy | Kind::Ingress | Kind::ExtensionService)
}

impl Board {
    pub(crate) fn new(pending: Gauge) -> Self {
        Self { state: Mutex::default(), work: Notify::new(), pending }
    }

    /// Notes an object as the cluster has it. `live` is false during the first list.
    pub(crate) fn observe(&self, object: &ObjectRef, revision: Revision, json: &[u8], live: bool) {
        if !has_status(object.kind) {
            return;
        }
        let observed = Observed::read(object.kind, revision, json);
        self.change(object, |entry| {
            let before = entry.observed.replace(observed);
            entry.overtaken = true;
            entry.fresh |= live && before.is_none_or(|old| old.revision != observed.revision);
        });
    }

    /// Notes that an object is gone.
    pub(crate) fn forget(&self, object: &ObjectRef) {
        if has_status(object.kind) {
            self.change(object, |entry| (entry.observed, entry.overtaken) = (None, true));
        }
    }

    pub(crate) fn report(&self, Report { object, verdict }: Report) {
        if !has_status(object.kind) {
            return;
        }
        let wanted = verdict.map(|verdict| Wanted::new(object.kind, verdict));
        let identity = |wanted: &Wanted| (wanted.revision, wanted.verdict);
        self.change(&object, |entry| {
            if entry.wanted.as_ref().map(identity) != wanted.as_ref().map(identity) {
                // The first verdict on an object that was there at the start is no news.
                entry.fresh |= entry.wanted.is_some();
                entry.setbacks = 0;
                entry.wanted = wanted;
            }
        });
    }

    /// With `None`, every status keeps the addresses that it has.
    pub(crate) fn set_addresses(&self, addresses: Option<Addresses>) {
        let mut state = self.state.lock();
        if state.addresses.as_deref() != addresses.as_ref() {
            state.addresses = addresses.map(Arc::new);
            state.queue_backlog();
            self.publish(&state);
        }
    }

    /// Notes the state of a Gateway's own fleet. While that is unknown, as on a new leader, the
    /// Gateway keeps its addresses, and stays `Programmed` if it is.
    pub(crate) fn set_fleet(&self, gateway: &Key, fleet: Option<FleetStatus>) {
        self.state.lock().fleets.set(gateway, fleet.map(Arc::new));
    }

    /// Starts or stops queueing writes.
    pub(super) fn set_leading(&self, leading: bool) {
        let mut state = self.state.lock();
        state.term += 1;
        state.writing = 0;
        state.queue = leading.then(Queue::default);
        for (_, entry) in state.entries.iter_mut() {
            (entry.ticket, entry.writing, entry.fresh, entry.setbacks) = (None, false, false, 0);
        }
        state.queue_backlog();
        self.publish(&state);
    }

    /// Waits for a status that needs writing. Safe to cancel.
    pub(super) async fn next_job(&self) -> Job {
        loop {
            let due = {
                let mut state = self.state.lock();
                if let Some(job) = state.take_job() {
                    return job;
                }
                state.queue.as_ref().and_then(Queue::next_due)
            };
            match due {
                Some(due) => timeout_at(due, self.work.notified()).await.unwrap_or(()),
                None => self.work.notified().await,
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
            // The watch may know of something newer. If it only lags, another attempt finds out.
            if let Ok(found) = found
                && !entry.overtaken
            {
                entry.observed = found;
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

    fn change(&self, object: &ObjectRef, change: impl FnOnce(&mut Entry)) {
        let mut state = self.state.lock();
        let State { entries, settled, .. } = &mut *state;
        let revive = || settled.remove(object).map(Entry::revived).unwrap_or_default();
        change(entries.get_or_insert_with(object.clone(), revive));
        state.reconsider(object);
        self.publish(&state);
    }

    fn publish(&self, state: &State) {
        let queued = state.queue.as_ref().map_or(0, Queue::len);
        self.pending.set((queued + state.writing) as i64);
        if queued > 0 {
            self.work.notify_one();
        }
    }
}

impl State {
    /// Puts `object` in the queue, moves it forward or takes it out, as its entry now demands.
    fn reconsider(&mut self, object: &ObjectRef) {
        let Some(entry) = self.entries.get_mut(object).filter(|entry| !entry.writing) else {
            return;
        };
        if let Some(queue) = &mut self.queue {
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
        let Some(queue) = &mut self.queue else { return };
        let addresses = self.addresses.as_deref();
        let all = self.settled.iter().map(|(object, observed)| (object, Entry::revived(*observed)));
        let outdated = all.filter(|(object, entry)| entry.needs_write(object.kind, addresses));
        for (object, entry) in outdated.map(|(it, entry)| (it.clone(), entry)).collect::<Vec<_>>() {
            self.settled.remove(&object);
            self.entries.insert(object, entry);
        }
        for (object, entry) in self.entries.iter_mut().filter(|(_, entry)| !entry.writing) {
            if !entry.needs_write(object.kind, addresses) {
                entry.ticket.take().into_iter().for_each(|ticket| queue.remove(ticket));
            } else if entry.ticket.is_none() {
                entry.ticket = Some(queue.push(object.clone(), Lane::Backlog));
            }
        }
    }

    fn take_job(&mut self) -> Option<Job> {
        let object = self.queue.as_mut()?.pop()?;
        let entry = self.entries.get_mut(&object)?;
        let wanted = entry.wanted.clone()?;
        (entry.ticket, entry.writing, entry.overtaken) = (None, true, false);
        // Until the next verdict, any further write of this object is a retry or a repair.
        entry.setbacks = entry.setbacks.max(1);
        self.writing += 1;
        Some(Job { object, wanted, addresses: self.addresses.clone(), term: self.term })
    }
}
