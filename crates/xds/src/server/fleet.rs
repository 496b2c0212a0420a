//! The connected Envoys, for whoever decides which should move.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use hashbrown::HashMap;
use isoline_base::Str;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::census::{self, EnvoyState, Introduction};

/// A handle on a server's connections. Clones share them.
#[derive(Clone, Default)]
pub struct Fleet(Arc<Inner>);

/// One Envoy: a connection that has named it, or all those that carry its separate streams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Client {
    /// Never used again by this server.
    pub id: u64,
    /// The Envoy's name for itself.
    pub node: Str,
    /// Its zone, if known.
    pub zone: Option<Str>,
    /// Its open streams, over all its connections.
    pub streams: usize,
    /// The time since its first request.
    pub age: Duration,
}

#[derive(Default)]
struct Inner {
    roster: Mutex<Roster>,
    accepting: Wish,
    closed: AtomicBool,
    by_zone: Family<[(&'static str, String); 1], Gauge>,
    shed: Family<[(&'static str, &'static str); 1], Counter>,
}

/// Whether the port should be open.
struct Wish(watch::Sender<bool>);

impl Default for Wish {
    fn default() -> Self {
        Self(watch::Sender::new(true))
    }
}

#[derive(Default)]
struct Roster {
    by_id: BTreeMap<u64, Member>,
    /// The members that a further connection may belong to.
    by_origin: HashMap<Origin, u64>,
    last_id: u64,
}

/// An Envoy's name and address.
type Origin = (Str, IpAddr);

struct Member {
    node: Str,
    zone: Option<Str>,
    since: Instant,
    origin: Option<Origin>,
    links: Vec<Link>,
}

/// One connection of a member.
pub(super) struct Link {
    pub streams: Arc<AtomicUsize>,
    /// Cancelled to send the connection away.
    pub shed: CancellationToken,
    pub introduction: Introduction,
}

/// Keeps a connection in the fleet until it is dropped.
pub(super) struct Membership {
    fleet: Fleet,
    id: u64,
    streams: Arc<AtomicUsize>,
}

impl Member {
    fn client(&self, id: u64) -> Client {
        Client {
            id,
            node: self.node.clone(),
            zone: self.zone.clone(),
            streams: self.links.iter().map(|link| link.streams.load(Ordering::Relaxed)).sum(),
            age: self.since.elapsed(),
        }
    }

    fn is_leaving(&self) -> bool {
        self.links.iter().all(|link| link.shed.is_cancelled())
    }
}

impl Fleet {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let fleet = Self::default();
        let Inner { by_zone, shed, .. } = &*fleet.0;
        registry.register("isoline_xds_envoys", "Connected Envoys", by_zone.clone());
        registry.register("isoline_xds_shed", "Envoys sent away", shed.clone());
        fleet
    }

    /// The Envoys that are not already being sent away, oldest first.
    pub fn clients(&self) -> Vec<Client> {
        let roster = self.0.roster.lock();
        (roster.by_id.iter().filter(|(_, member)| !member.is_leaving()))
            .map(|(&id, member)| member.client(id))
            .collect()
    }

    /// Every Envoy and how far it has got, oldest first. This looks at each of their streams.
    pub fn census(&self) -> Vec<EnvoyState> {
        let describe = |(&id, member): (_, &Member)| {
            (member.client(id), member.links.iter().map(|it| it.introduction.clone()).collect())
        };
        let members = self.0.roster.lock().by_id.iter().map(describe).collect();
        census::take(members)
    }

    /// Sends GOAWAY and then ends the Envoy's streams with OK; either alone moves no Envoy.
    ///
    /// Returns false if it has gone, or is already going.
    pub fn shed(&self, id: u64, reason: &'static str) -> bool {
        let roster = self.0.roster.lock();
        let Some(member) = roster.by_id.get(&id).filter(|member| !member.is_leaving()) else {
            return false;
        };
        member.links.iter().for_each(|link| link.shed.cancel());
        self.0.shed.get_or_create(&[("reason", reason)]).inc();
        true
    }

    /// Closes the port, or opens it again on the same address, trying until that works. Those who
    /// are connected are served either way. Nothing opens the port of a server that has shut down.
    pub fn set_accepting(&self, accepting: bool) {
        self.0.accepting.0.send_if_modified(|old| std::mem::replace(old, accepting) != accepting);
    }

    /// Whether the port is open, which follows [`set_accepting`](Self::set_accepting) with a delay.
    pub fn is_listening(&self) -> bool {
        !self.0.closed.load(Ordering::Relaxed)
    }

    pub(super) fn wish_to_accept(&self) -> watch::Receiver<bool> {
        self.0.accepting.0.subscribe()
    }

    pub(super) fn note_listening(&self, listening: bool) {
        self.0.closed.store(!listening, Ordering::Relaxed);
    }

    /// Adds a connection. Those with the same `node` and `address` are one member.
    pub(super) fn join(
        &self,
        node: &Str,
        zone: Option<Str>,
        address: Option<IpAddr>,
        link: Link,
    ) -> Membership {
        let Roster { by_id, by_origin, last_id } = &mut *self.0.roster.lock();
        let origin = address.filter(|_| !node.is_empty()).map(|address| (node.clone(), address));
        let known = origin.as_ref().and_then(|origin| by_origin.get(origin)).copied();
        // An Envoy that was sent away may be back before its old connections have closed.
        let staying = known.filter(|id| by_id.get(id).is_some_and(|member| !member.is_leaving()));
        let id = staying.unwrap_or_else(|| {
            *last_id += 1;
            *last_id
        });
        let member = by_id.entry(id).or_insert_with(|| {
            by_origin.extend(origin.clone().map(|origin| (origin, id)));
            let member = Member {
                node: node.clone(),
                zone,
                since: Instant::now(),
                origin,
                links: Vec::new(),
            };
            self.0.by_zone.get_or_create(&zone_label(&member)).inc();
            member
        });
        let streams = link.streams.clone();
        member.links.push(link);
        Membership { fleet: self.clone(), id, streams }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let Inner { roster, by_zone, .. } = &*self.fleet.0;
        let mut roster = roster.lock();
        let Some(member) = roster.by_id.get_mut(&self.id) else { return };
        member.links.retain(|link| !Arc::ptr_eq(&link.streams, &self.streams));
        if !member.links.is_empty() {
            return;
        }
        let Some(member) = roster.by_id.remove(&self.id) else { return };
        if let Some(origin) = &member.origin
            && roster.by_origin.get(origin) == Some(&self.id)
        {
            roster.by_origin.remove(origin);
        }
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
