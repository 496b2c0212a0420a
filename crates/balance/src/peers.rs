//! Which other replicas are alive, judged only by when this one saw their entries change.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::roster::{Freshness, Report, Roster};

/// Four heartbeats. A replica that is silent for this long counts for nothing.
const GONE: Duration = Duration::from_secs(20);
/// Its entry is removed after this long.
pub const FORGOTTEN: Duration = Duration::from_secs(60);

/// Another replica of the same group.
#[derive(Clone, Copy)]
pub struct Peer<'a> {
    pub id: &'a str,
    pub report: &'a Report,
    /// It was alive at some moment after this.
    pub alive_after: Duration,
    /// Since when it has had Envoys, which shows that the Service leads to it.
    pub serving_since: Option<Duration>,
}

struct Sighting {
    entry: Value,
    /// `None` for another group's entry, or one that cannot be read.
    report: Option<Report>,
    unchanged_since: Duration,
    /// `None` until the entry is seen to change: a dead replica may have left it.
    alive_after: Option<Duration>,
    serving_since: Option<Duration>,
}

#[derive(Default)]
pub struct Peers {
    sightings: BTreeMap<String, Sighting>,
    read_at: Option<Duration>,
}

impl Peers {
    /// Takes in a roster that lacks our own entry, and removes the long dead from it.
    pub fn observe(&mut self, now: Duration, group: &str, roster: &mut Roster) {
        // Silence means nothing while we were not listening, as when the API server was down.
        let previous = self.read_at.replace(now).filter(|&at| now.saturating_sub(at) < GONE);
        self.sightings.retain(|id, _| roster.replicas.contains_key(id));
        roster.replicas.retain(|id, entry| {
            let known = self.sightings.get(id);
            if let Some(known) = known.filter(|known| previous.is_some() && known.entry == *entry) {
                return now.saturating_sub(known.unchanged_since) < FORGOTTEN;
            }
            let report = Report::deserialize(&*entry).ok().filter(|its| *its.group == *group);
            // A stale replica leaves the Service, so its zone's Envoys stray for a good reason.
            let serves =
                report.as_ref().is_some_and(|it| it.envoys > 0 && it.freshness != Freshness::Stale);
            let serving_since = known.and_then(|known| known.serving_since).unwrap_or(now);
            let sighting = Sighting {
                entry: entry.clone(),
                report,
                unchanged_since: now,
                alive_after: previous,
                serving_since: serves.then_some(serving_since),
            };
            self.sightings.insert(id.clone(), sighting);
            true
        });
    }

    /// Those that were alive at the last reading.
    pub fn alive(&self) -> Vec<Peer<'_>> {
        self.not_gone()
            .filter_map(|(id, report, seen)| {
                let (alive_after, serving_since) = (seen.alive_after?, seen.serving_since);
                Some(Peer { id, report, alive_after, serving_since })
            })
            .collect()
    }

    /// Whether some entry has not yet shown itself alive or dead.
    pub fn is_uncertain(&self) -> bool {
        self.not_gone().any(|(.., seen)| seen.alive_after.is_none())
    }

    /// Whether the last reading showed that there is no other replica.
    pub fn is_alone(&self) -> bool {
        self.read_at.is_some() && self.not_gone().next().is_none()
    }

    fn not_gone(&self) -> impl Iterator<Item = (&str, &Report, &Sighting)> {
        let read_at = self.read_at.unwrap_or_default();
        self.sightings
            .iter()
            .filter(move |(_, seen)| read_at.saturating_sub(seen.unchanged_since) < GONE)
            .filter_map(|(id, seen)| Some((id.as_str(), seen.report.as_ref()?, seen)))
    }
}
