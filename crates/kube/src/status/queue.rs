//! The order in which statuses are written.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::time::Duration;

use isoline_base::{Kind, ObjectRef};
use tokio::time::Instant;

use super::gateway::is_infrastructure;

/// One turn in this many goes to whatever has waited longest, so that nothing starves.
const OLDEST_TURN: u64 = 4;
/// Set in the tickets of fresh edits, which therefore sort after the backlog.
const FRESH: u64 = 1 << 63;

/// Each has its own queue, rate limit and requests, so that a Gateway never waits for its routes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Track {
    Routes,
    Gateways,
}

impl Track {
    pub(super) fn of(kind: Kind) -> Self {
        if is_infrastructure(kind) { Self::Gateways } else { Self::Routes }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Lane {
    /// Somebody has just changed something and may be waiting. The newest goes first, so that one
    /// edit also overtakes a flood of others.
    Fresh,
    Backlog,
    /// Joins the backlog after this time.
    Delayed(Duration),
}

/// A place in the queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(NonZeroU64);

#[derive(Default)]
pub(super) struct Queue {
    ready: BTreeMap<Ticket, ObjectRef>,
    delayed: BTreeMap<Ticket, (Instant, ObjectRef)>,
    by_time: BTreeSet<(Instant, Ticket)>,
    issued: u64,
    turns: u64,
}

impl Queue {
    pub(super) fn push(&mut self, object: ObjectRef, lane: Lane) -> Ticket {
        self.issued += 1;
        let number = NonZeroU64::MIN.saturating_add(self.issued);
        let ticket = Ticket(if matches!(lane, Lane::Fresh) { number | FRESH } else { number });
        if let Lane::Delayed(delay) = lane {
            let due = Instant::now() + delay;
            self.delayed.insert(ticket, (due, object));
            self.by_time.insert((due, ticket));
        } else {
            self.ready.insert(ticket, object);
        }
        ticket
    }

    pub(super) fn remove(&mut self, ticket: Ticket) {
        self.ready.remove(&ticket);
        if let Some((due, _)) = self.delayed.remove(&ticket) {
            self.by_time.remove(&(due, ticket));
        }
    }

    pub(super) fn pop(&mut self) -> Option<ObjectRef> {
        let now = Instant::now();
        while let Some(&(due, ticket)) = self.by_time.first()
            && due <= now
        {
            self.by_time.pop_first();
            self.ready.extend(self.delayed.remove(&ticket).map(|(_, object)| (ticket, object)));
        }
        let has_fresh = self.ready.last_key_value()?.0.0.get() & FRESH != 0;
        self.turns += 1;
        let next = if has_fresh && !self.turns.is_multiple_of(OLDEST_TURN) {
            self.ready.pop_last()
        } else {
            self.ready.pop_first()
        };
        next.map(|(_, object)| object)
    }

    /// When the first delay ends.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.by_time.first().map(|(due, _)| *due)
    }

    pub(super) fn len(&self) -> usize {
        self.ready.len() + self.delayed.len()
    }
}
