//! Tells the other replicas what this one's Envoys reject, since only the leader writes status.
//!
//! The replicas share one text on a Lease. It is written only while some Envoy rejects something.

use std::collections::BTreeMap;
use std::time::Duration;

use isoline_base::{Key, Str};
use isoline_kube::{Election, Handle, NoteError};
use isoline_model::GatewayId;
use isoline_resource::ResourceId;
use isoline_xds::{Gateways, Rejection};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::pipeline;

const PERIOD: Duration = Duration::from_secs(3);
/// An entry that has not changed for this long, by our own clock, is that of a dead replica.
const LIFETIME: Duration = Duration::from_secs(30);
/// With messages of 1 kB, a dozen replicas then fit in an annotation.
const MOST_SHARED: usize = 16;
/// Of JSON, for all provisioned gateways together, whose tenants choose what their Envoys say.
const MOST_TENANT_BYTES: usize = 6 * 1024;
/// Of JSON, for one of their rejections.
const LARGEST_OF_TENANT: usize = 1536;

/// The stored text is a JSON object of these, by replica. Unknown fields are ignored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    /// Goes up with each write.
    beat: u64,
    rejections: Vec<Shared>,
    /// Those of provisioned gateways, by UID. Apart, since an earlier version would take them for
    /// the default gateway's.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    gateways: BTreeMap<String, Vec<Shared>>,
}

#[derive(Clone, Serialize, Deserialize)]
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
    heard: pipeline::Hearsay,
}

/// Runs for good, and gives `deliver` the other replicas' rejections whenever they change.
pub async fn run(
    cluster: Handle,
    election: Election,
    gateways: Gateways,
    deliver: impl Fn(pipeline::Hearsay),
) {
    let Key { namespace, name } = election.lease;
    let mut note = cluster.note(Key::new(namespace, format!("{name}-rejections")));
    let mut hearsay = Hearsay::new(election.identity);
    let (started, mut delivered, mut warned) = (Instant::now(), BTreeMap::new(), false);
    loop {
        let own =
            Entry::of(&gateways.default_cache().rejections(), &gateways.provisioned_rejections());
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
        Self { identity, seen: BTreeMap::new(), last_read: Duration::ZERO, heard: BTreeMap::new() }
    }

    /// Reads `stored`, and returns what should replace it, if anything.
    fn exchange(&mut self, now: Duration, own: &Entry, stored: &str) -> Option<String> {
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
        self.heard.clear();
        for (gateway, rejection) in entries.values().flat_map(Entry::rejections) {
            self.heard.entry(gateway).or_default().push(rejection);
        }

        if !own.is_empty() {
            let entry = Entry { beat: last_beat.wrapping_add(1), ..own.clone() };
            entries.insert(self.identity.clone(), entry);
        } else if entries.len() == count {
            return None;
        }
        serde_json::to_string(&entries).ok()
    }
}

impl Entry {
    /// Provisioned gateways take turns, so that one with many rejections crowds out no other.
    fn of(default: &[Rejection], provisioned: &[(Str, Vec<Rejection>)]) -> Self {
        let rejections = default.iter().take(MOST_SHARED).map(Shared::from).collect();
        let (mut gateways, mut room) = (BTreeMap::<_, Vec<_>>::new(), MOST_TENANT_BYTES);
        let in_turn = |turn: usize| {
            provisioned.iter().filter_map(move |(uid, all)| Some((uid, all.get(turn)?)))
        };
        for (uid, rejection) in (0..MOST_SHARED).flat_map(in_turn) {
            let shared = Shared::from(rejection);
            let size = serde_json::to_vec(&(&**uid, &shared)).map_or(usize::MAX, |json| json.len());
            if size <= room.min(LARGEST_OF_TENANT) {
                room -= size;
                gateways.entry(uid.to_string()).or_default().push(shared);
            }
        }
        Self { beat: 0, rejections, gateways }
    }

    fn is_empty(&self) -> bool {
        self.rejections.is_empty() && self.gateways.is_empty()
    }

    fn rejections(&self) -> impl Iterator<Item = (GatewayId, Rejection)> {
        let provisioned =
            self.gateways.iter().map(|(uid, all)| (GatewayId(uid.as_str().into()), all));
        [(GatewayId::default(), &self.rejections)].into_iter().chain(provisioned).flat_map(
            |(id, all)| all.iter().filter_map(move |it| Some((id.clone(), it.rejection()?))),
        )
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
        assert_eq!(follower.exchange(Duration::ZERO, &Entry::default(), ""), None);
        assert_eq!(
            follower.exchange(Duration::ZERO, &Entry::of(&rejections(), &[]), "").as_deref(),
            Some(STORED)
        );
        assert_eq!(leader.exchange(Duration::ZERO, &Entry::default(), STORED), None);
        assert_eq!(leader.heard[&GatewayId::default()], rejections());

        let withdrawn = follower.exchange(PERIOD, &Entry::default(), STORED).unwrap();
        assert_eq!(leader.exchange(PERIOD, &Entry::default(), &withdrawn), None);
        assert!(leader.heard.is_empty());
    }

    #[test]
    fn a_replica_is_forgotten_once_its_entry_stands_still_but_not_across_an_outage() {
        let [mut leader, mut follower] = ["leader", "follower"].map(|id| Hearsay::new(id.into()));
        let mut stored = STORED.to_owned();
        for turn in 0..20 {
            assert_eq!(leader.exchange(PERIOD * turn, &Entry::default(), &stored), None);
            stored =
                follower.exchange(PERIOD * turn, &Entry::of(&rejections(), &[]), &stored).unwrap();
        }
        leader.exchange(PERIOD * 20, &Entry::default(), &stored);
        for turn in 100..110 {
            assert_eq!(leader.exchange(PERIOD * turn, &Entry::default(), &stored), None);
            assert_eq!(leader.heard[&GatewayId::default()], rejections());
        }
        assert_eq!(
            leader.exchange(PERIOD * 110, &Entry::default(), &stored).as_deref(),
            Some("{}")
        );
        assert!(leader.heard.is_empty());
    }

    #[test]
    fn a_tenant_that_rejects_much_crowds_out_nobody_and_accuses_only_its_own_gateway() {
        let [small] = rejections();
        let saying = |text: &str| Rejection { message: text.repeat(1024), ..small.clone() };
        let provisioned = [
            ("a".into(), vec![saying("x"); 100]),
            ("b".into(), vec![saying("\u{1}"); 100]),
            ("c".into(), vec![small.clone()]),
        ];
        let [mut leader, mut follower] = ["leader", "follower"].map(|id| Hearsay::new(id.into()));
        let own = Entry::of(&rejections(), &provisioned);
        let stored = follower.exchange(Duration::ZERO, &own, "").unwrap();
        assert!(stored.len() < MOST_TENANT_BYTES + 200, "{}", stored.len());
        leader.exchange(Duration::ZERO, &Entry::default(), &stored);
        let counts: Vec<_> = leader.heard.iter().map(|(id, all)| (&*id.0, all.len())).collect();
        assert_eq!(counts, [("a", 5), ("c", 1), ("default", 1)]);
    }
}
