//! Reads what the hub holds and how far each Envoy has got, a turn at a time, so that no change
//! waits for more than one turn.

use std::collections::BTreeMap;
use std::time::Duration;

use isoline_base::Str;
use isoline_resource::{ResourceId, ResourceType};

use super::{Hub, PeerId, StreamId};
use crate::protocol::rejections::Rejection;
use crate::protocol::slots::Slot;
use crate::protocol::store::{Stamp, Store, Tally, Version};
use crate::protocol::watch::Watch;
use crate::protocol::whole::Whole;

/// About how many streams or resources one turn looks at.
const TURN: usize = 1024;
/// The standing rejections that are looked at, counting each once for every Envoy that makes it.
const MOST_REJECTIONS: usize = 65_536;
/// Those that are named, for each connection.
const MOST_NAMED: usize = 4;

/// How far the streams of one connection have got. Times are on the hub's clock.
#[derive(Debug, Default)]
pub struct Progress {
    /// The resources that it wants, and whose latest version it has not answered.
    pub pending: usize,
    /// When the oldest change among them was caused.
    pub oldest_change: Option<Duration>,
    /// The tick after which it was first sent something that it has not answered.
    pub silent_since: Option<Duration>,
    /// The resources that it refuses now.
    pub rejecting: usize,
    /// The first few of those.
    pub rejected: Vec<Rejection>,
    pub last_rejection: Option<(Rejection, Duration)>,
}

impl Hub {
    pub fn tally(&self, kind: ResourceType) -> Tally {
        self.shared.store.tally(kind)
    }

    /// Adds resources from the slot `first` on. Returns where the next turn starts, if one is due.
    pub fn list_versions(
        &self,
        kind: ResourceType,
        first: Slot,
        out: &mut Vec<(Str, Version, Option<Stamp>)>,
    ) -> Option<Slot> {
        let (store, next) = (&self.shared.store, first + TURN as Slot);
        let rows = (first..next).filter_map(|slot| store.row(slot)).filter(|row| row.kind == kind);
        out.extend(
            rows.filter_map(|row| Some((row.name.clone(), row.entry.as_ref()?.version, row.since))),
        );
        (next < store.end()).then_some(next)
    }

    /// Adds streams from `first` on. Returns where the next turn starts, if one is due.
    pub fn survey(
        &self,
        first: StreamId,
        out: &mut BTreeMap<PeerId, Progress>,
    ) -> Option<StreamId> {
        if first == 0 {
            for (id, rejection) in self.shared.rejections.refusers().take(MOST_REJECTIONS) {
                let Some(stream) = self.streams.get(id) else { continue };
                out.entry(stream.connection).or_default().reject(rejection);
            }
        }
        let mut work = 0;
        for id in first..self.streams.end() {
            if work >= TURN {
                return Some(id);
            }
            work += 1;
            let Some(stream) = self.streams.get(id) else { continue };
            let Some(peer) = self.peers.get(stream.peer) else { continue };
            let progress = out.entry(stream.connection).or_default();
            if progress.last_rejection.is_none() {
                progress.last_rejection = peer.last_rejection.as_deref().cloned();
            }
            for watch in &stream.watches {
                if watch.whole.as_deref().is_some_and(Whole::is_refused_unnamed) {
                    let last =
                        peer.last_rejection.as_deref().filter(|it| it.0.id.kind == watch.kind);
                    let id = ResourceId { kind: watch.kind, name: Str::new("*") };
                    let message = last.map(|it| it.0.message.clone()).unwrap_or_default();
                    progress.reject(&Rejection { id, message });
                }
                let pending = watch.pending();
                if pending > 0 {
                    let change = watch.oldest_change(&self.shared.store).map(Stamp::time);
                    progress.add(pending, change, peer.silent_since);
                    work += pending;
                }
            }
        }
        None
    }
}

impl Progress {
    fn reject(&mut self, rejection: &Rejection) {
        self.rejecting += 1;
        if self.rejected.len() < MOST_NAMED {
            self.rejected.push(rejection.clone());
        }
    }

    fn add(&mut self, pending: usize, change: Option<Duration>, silence: Option<Duration>) {
        self.pending += pending;
        self.oldest_change = self.oldest_change.into_iter().chain(change).min();
        self.silent_since = self.silent_since.into_iter().chain(silence).min();
    }
}

impl Watch {
    /// Leaves out the removals that wait for a listener to drain, which may take minutes.
    fn pending(&self) -> usize {
        let mut due = self.dirty.clone();
        due.add_all(&self.flying);
        if self.wildcard { due.len() } else { due.common(&self.names).count() }
    }

    fn oldest_change(&self, store: &Store) -> Option<Stamp> {
        let unsent = self.news.common(&self.dirty).take(TURN);
        let sent = self.flights.iter().filter_map(|flight| flight.since);
        unsent.filter_map(|slot| store.row(slot)?.since).chain(sent).min()
    }
}
