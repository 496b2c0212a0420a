//! Tells the other replicas what this one's Envoys reject, since only the leader writes status.
//!
//! The replicas share one text on a Lease. It is written only while some Envoy rejects something.

use std::collections::BTreeMap;
use std::time::Duration;

use isoline_base::Key;
use isoline_kube::{Election, Handle, NoteError};
use isoline_resource::ResourceId;
use isoline_xds::{Cache, Rejection};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

const PERIOD: Duration = Duration::from_secs(3);
/// An entry that has not changed for this long, by our own clock, is that of a dead replica.
const LIFETIME: Duration = Duration::from_secs(30);
/// With messages of 1 kB, a dozen replicas then fit in an annotation.
const MOST_SHARED: usize = 16;

/// The stored text is a JSON object of these, by replica. Unknown fields are ignored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    /// Goes up with each write.
    beat: u64,
    rejections: Vec<Shared>,
}

#[derive(Serialize, Deserialize)]
struct Shared {
    r#type: String,
    name: String,
    message: String,
}

/// One replica's view of the shared text.
struct Hearsay {
    identity: String,
    /// Each other replica's last beat, and when we first saw it.
    seen: BTreeMap<String, (u64, Duration)>,
    last_read: Duration,
    heard: Vec<Rejection>,
}

/// Runs for good, and gives `deliver` the other replicas' rejections whenever they change.
pub async fn run(
    cluster: Handle,
    election: Election,
    cache: Cache,
    deliver: impl Fn(Vec<Rejection>),
) {
    let Key { namespace, name } = election.lease;
    let mut note = cluster.note(Key::new(namespace, format!("{name}-rejections")));
    let mut hearsay = Hearsay::new(election.identity);
    let (started, mut delivered, mut warned) = (Instant::now(), Vec::new(), false);
    loop {
        let own = cache.rejections();
        let outcome = note.update(|stored| hearsay.exchange(started.elapsed(), &own, stored)).await;
        if let Err(refusal @ NoteError::Forbidden { .. }) = outcome
            && !own.is_empty()
            && !std::mem::replace(&mut warned, true)
        {
            tracing::warn!(
                "a rejection reaches status only while this replica leads, since {refusal}"
            );
        }
        if hearsay.heard != delivered {
            delivered.clone_from(&hearsay.heard);
            deliver(delivered.clone());
        }
        sleep(PERIOD).await;
    }
}

impl Hearsay {
    fn new(identity: String) -> Self {
        Self { identity, seen: BTreeMap::new(), last_read: Duration::ZERO, heard: Vec::new() }
    }

    /// Reads `stored`, and returns what should replace it, if anything.
    fn exchange(&mut self, now: Duration, own: &[Rejection], stored: &str) -> Option<String> {
        // Nothing is lost with an unreadable text: every live entry is soon written again.
        let mut entries: BTreeMap<String, Entry> = serde_json::from_str(stored).unwrap_or_default();
        let count = entries.len();
        let last_beat = entries.remove(&self.identity).map_or(0, |entry| entry.beat);
        // Through an outage nobody could write, so silence then proves nothing.
        let was_reading = now < std::mem::replace(&mut self.last_read, now) + LIFETIME / 2;
        self.seen.retain(|replica, _| was_reading && entries.contains_key(replica));
        entries.retain(|replica, entry| {
            let (beat, since) = self.seen.entry(replica.clone()).or_insert((entry.beat, now));
            if *beat != entry.beat {
                (*beat, *since) = (entry.beat, now);
            }
            now < *since + LIFETIME
        });
        let shared = entries.values().flat_map(|entry| &entry.rejections);
        self.heard = shared.filter_map(Shared::rejection).collect();

        if !own.is_empty() {
            let rejections = own.iter().take(MOST_SHARED).map(Shared::from).collect();
            entries.insert(
                self.identity.clone(),
                Entry { beat: last_beat.wrapping_add(1), rejections },
            );
        } else if entries.len() == count {
            return None;
        }
        serde_json::to_string(&entries).ok()
    }
}

impl Shared {
    /// `None` for a type of resource that only a later version has.
    fn rejection(&self) -> Option<Rejection> {
        let id = ResourceId { kind: self.r#type.parse().ok()?, name: self.name.as_str().into() };
        Some(Rejection { id, message: self.message.clone() })
    }
}

impl From<&Rejection> for Shared {
    fn from(Rejection { id, message }: &Rejection) -> Self {
        Self { r#type: id.kind.to_string(), name: id.name.to_string(), message: message.clone() }
    }
}

#[cfg(test)]
mod tests {
    use isoline_resource::ResourceType;

    use super::*;

    const STORED: &str =
        r#"{"follower":{"beat":1,"rejections":[{"type":"rds","name":"table","message":"no"}]}}"#;

    fn rejections() -> [Rejection; 1] {
        let id = ResourceId { kind: ResourceType::Routes, name: "table".into() };
        [Rejection { id, message: "no".into() }]
    }

    #[test]
    fn a_rejection_is_heard_until_it_is_withdrawn_and_nothing_else_is_written() {
        let [mut leader, mut follower] = ["leader", "follower"].map(|id| Hearsay::new(id.into()));
        assert_eq!(follower.exchange(Duration::ZERO, &[], ""), None);
        assert_eq!(follower.exchange(Duration::ZERO, &rejections(), "").as_deref(), Some(STORED));
        assert_eq!(leader.exchange(Duration::ZERO, &[], STORED), None);
        assert_eq!(leader.heard, rejections());

        let withdrawn = follower.exchange(PERIOD, &[], STORED).unwrap();
        assert_eq!(leader.exchange(PERIOD, &[], &withdrawn), None);
        assert_eq!(leader.heard, []);
    }

    #[test]
    fn a_replica_is_forgotten_once_its_entry_stands_still_but_not_across_an_outage() {
        let [mut leader, mut follower] = ["leader", "follower"].map(|id| Hearsay::new(id.into()));
        let mut stored = STORED.to_owned();
        for turn in 0..20 {
            assert_eq!(leader.exchange(PERIOD * turn, &[], &stored), None);
            stored = follower.exchange(PERIOD * turn, &rejections(), &stored).unwrap();
        }
        leader.exchange(PERIOD * 20, &[], &stored);
        for turn in 100..110 {
            assert_eq!(leader.exchange(PERIOD * turn, &[], &stored), None);
            assert_eq!(leader.heard, rejections());
        }
        assert_eq!(leader.exchange(PERIOD * 110, &[], &stored).as_deref(), Some("{}"));
        assert_eq!(leader.heard, []);
    }
}
