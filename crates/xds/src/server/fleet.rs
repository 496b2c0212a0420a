//! The connected Envoys, for whoever decides which should move.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use isoline_base::Str;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A handle on a server's connections. Clones share them.
#[derive(Clone, Default)]
pub struct Fleet(Arc<Inner>);

/// One connection that has named its Envoy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Client {
    /// Never used again by this server.
    pub id: u64,
    /// The Envoy's name for itself.
    pub node: Str,
    /// Its zone, if known.
    pub zone: Option<Str>,
    /// Its open streams.
    pub streams: usize,
    /// The time since its first request.
    pub age: Duration,
}

#[derive(Default)]
struct Inner {
    roster: Mutex<Roster>,
    closed: CancellationToken,
    by_zone: Family<[(&'static str, String); 1], Gauge>,
    shed: Family<[(&'static str, &'static str); 1], Counter>,
}

#[derive(Default)]
struct Roster {
    by_id: BTreeMap<u64, Member>,
    last_id: u64,
}

pub(super) struct Member {
    pub node: Str,
    pub zone: Option<Str>,
    pub streams: Arc<AtomicUsize>,
    pub since: Instant,
    /// Cancelled to send the connection away.
    pub shed: CancellationToken,
}

/// Keeps a member in the fleet until it is dropped.
pub(super) struct Membership {
    fleet: Fleet,
    id: u64,
}

impl Fleet {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let fleet = Self::default();
        let Inner { by_zone, shed, .. } = &*fleet.0;
        registry.register("isoline_xds_envoys", "Connected Envoys", by_zone.clone());
        registry.register("isoline_xds_shed", "Connections sent away", shed.clone());
        fleet
    }

    /// The Envoys that are not already being sent away, oldest first.
    pub fn clients(&self) -> Vec<Client> {
        let roster = self.0.roster.lock();
        (roster.by_id.iter().filter(|(_, member)| !member.shed.is_cancelled()))
            .map(|(&id, member)| Client {
                id,
                node: member.node.clone(),
                zone: member.zone.clone(),
                streams: member.streams.load(Ordering::Relaxed),
                age: member.since.elapsed(),
            })
            .collect()
    }

    /// Sends GOAWAY and then ends the connection's streams with OK; either alone moves no Envoy.
    ///
    /// Returns false if it has gone, or is already going.
    pub fn shed(&self, id: u64, reason: &'static str) -> bool {
        let roster = self.0.roster.lock();
        let Some(member) = roster.by_id.get(&id).filter(|member| !member.shed.is_cancelled())
        else {
            return false;
        };
        member.shed.cancel();
        self.0.shed.get_or_create(&[("reason", reason)]).inc();
        true
    }

    /// Closes the port for good, and goes on serving those who are connected.
    pub fn stop_accepting(&self) {
        self.0.closed.cancel();
    }

    pub(super) async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    pub(super) fn join(&self, member: Member) -> Membership {
        let mut roster = self.0.roster.lock();
        self.0.by_zone.get_or_create(&zone_label(&member)).inc();
        roster.last_id += 1;
        let id = roster.last_id;
        roster.by_id.insert(id, member);
        Membership { fleet: self.clone(), id }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let Inner { roster, by_zone, .. } = &*self.fleet.0;
        let mut roster = roster.lock();
        let Some(member) = roster.by_id.remove(&self.id) else { return };
        let label = zone_label(&member);
        let before = by_zone.get_or_create(&label).dec();
        // Clients name their own zones, so a series lasts no longer than they do.
        if before == 1 {
            by_zone.remove(&label);
        }
    }
}

/// The encoder does not escape, so a client's text is cut down to what a Kubernetes label may hold.
fn zone_label(member: &Member) -> [(&'static str, String); 1] {
    let zone = member.zone.as_deref().unwrap_or_default();
    [("zone", zone.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_"))]
}
