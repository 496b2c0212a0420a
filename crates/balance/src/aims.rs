//! What a replica would like to shed, were it sure that shedding helps.

use std::cmp::Reverse;
use std::time::Duration;

use crate::Envoy;
use crate::effort::Want;
use crate::peers::Peer;
use crate::roster::{Freshness, Report};

/// The part of its share by which a replica may be off, if that is more than one Envoy.
const TOLERANCE: f64 = 0.1;
/// An Envoy that has just arrived may still be downloading.
const SETTLED: Duration = Duration::from_secs(5);
/// How long after one node's kube-proxy knows of a replica they all do.
const PROPAGATION: Duration = Duration::from_secs(5);

/// What this replica's own Envoys show of how the Service picks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scatter {
    /// Each Envoy from another zone came while no replica there could be reached.
    Unseen,
    /// One came later, but perhaps because that replica has just died.
    Suspected,
    /// That replica lives, so the Service ignores zones.
    Proven,
}

/// The fleet, as one replica sees it in one round.
pub struct View<'a> {
    pub now: Duration,
    pub own: &'a Report,
    pub envoys: &'a [Envoy],
    pub peers: &'a [Peer<'a>],
}

impl<'a> View<'a> {
    pub fn scatter(&self) -> Scatter {
        let evidence = |envoy: &Envoy, home: &Peer| {
            let arrived = self.now.saturating_sub(envoy.age);
            match home.serving_since {
                Some(since) if since + PROPAGATION > arrived => Scatter::Unseen,
                Some(_) if home.alive_after >= arrived => Scatter::Proven,
                Some(_) => Scatter::Suspected,
                None => Scatter::Unseen,
            }
        };
        let all = self
            .envoys
            .iter()
            .flat_map(|envoy| self.homes(envoy).map(move |home| evidence(envoy, home)));
        all.max().unwrap_or(Scatter::Unseen)
    }

    /// Every Envoy should go, since a peer has newer configuration.
    pub fn evacuation(&self) -> Want<'a> {
        let fresh = self.peers.iter().filter(|peer| peer.report.freshness == Freshness::Fresh);
        self.riddance(self.envoys.iter().collect(), fresh.count())
    }

    /// The Envoys whose own zone has a replica should go.
    pub fn homecoming(&self) -> Want<'a> {
        let strays = self.envoys.iter().filter(|envoy| self.homes(envoy).next().is_some());
        // Any other replica will do: it either is the Envoy's home, or finds the Service out.
        let mut want = self.riddance(strays.collect(), self.peers.len());
        want.victims.retain(|envoy| envoy.age >= SETTLED);
        want
    }

    /// The replicas of this zone should be even.
    pub fn even_zone(&self) -> Want<'a> {
        let near = |peer: &&Peer| self.own.zone.is_some() && peer.report.zone == self.own.zone;
        self.evenness(&self.peers.iter().filter(near).copied().collect::<Vec<_>>())
    }

    /// All replicas should be even.
    pub fn even_fleet(&self, scattered: bool) -> Want<'a> {
        let mut want = self.evenness(self.peers);
        let is_local = |envoy: &&Envoy| envoy.zone.is_some() && envoy.zone == self.own.zone;
        if !scattered && want.victims.iter().all(is_local) {
            // Landing in any other zone would find the Service out, so fewer tries are enough.
            let zones = self.peers.iter().map(|peer| &peer.report.zone);
            let far = zones.filter(|zone| zone.is_some() && **zone != self.own.zone).count();
            want.odds = want.odds.max(far as f64 / (self.peers.len() + 1) as f64);
        }
        want
    }

    fn riddance(&self, mut victims: Vec<&'a Envoy>, welcome: usize) -> Want<'a> {
        victims.sort_by_key(|envoy| Reverse(envoy.age));
        Want {
            met: victims.is_empty(),
            figures: vec![("left", -(victims.len() as i64))],
            goal: 0,
            odds: welcome as f64 / (self.peers.len() + 1) as f64,
            victims,
        }
    }

    fn evenness(&self, peers: &[Peer<'a>]) -> Want<'a> {
        let reports = || peers.iter().map(|peer| peer.report).chain([self.own]);
        let loads = || reports().map(|report| f64::from(report.load));
        let (total, replicas) = (loads().sum::<f64>(), (peers.len() + 1) as f64);
        let envoys = reports().map(|report| f64::from(report.envoys)).sum::<f64>();
        let share = total / replicas;
        let tolerance = (TOLERANCE * share).max(total / envoys.max(1.0));
        let (least, most) = (loads().fold(share, f64::min), loads().fold(share, f64::max));
        let starved = least < share - tolerance;
        let own = f64::from(self.own.load);
        let must_shed = own > share + tolerance || (starved && own > share);
        Want {
            met: !starved && most <= share + tolerance,
            victims: if must_shed { self.excess(share, least, own >= most) } else { Vec::new() },
            figures: peers.iter().map(|peer| (peer.id, peer.report.load.into())).collect(),
            goal: share.ceil() as i64,
            odds: loads().filter(|&load| load < share).count() as f64 / replicas,
        }
    }

    /// The Envoys that bring this replica nearest to `share`.
    fn excess(&self, share: f64, least: f64, is_fullest: bool) -> Vec<&'a Envoy> {
        let mut victims: Vec<_> = self.envoys.iter().filter(|it| it.age >= SETTLED).collect();
        // Those of this zone are the likeliest to come back, and heavy ones cost most to move.
        victims.sort_by_key(|it| (!self.is_foreign(it), it.weight(), Reverse(it.age)));
        let mut load = f64::from(self.own.load);
        // Somebody must feed a starved replica, even if all the others are barely above the share.
        let mut obliged = is_fullest;
        victims.retain(|envoy| {
            let weight = f64::from(envoy.weight());
            // Otherwise even the emptiest replica would only take this one's place.
            let helps = load - least > weight;
            let goes = helps && (obliged || load - share >= weight / 2.0);
            if goes {
                (load, obliged) = (load - weight, false);
            }
            goes
        });
        victims
    }

    fn is_foreign(&self, envoy: &Envoy) -> bool {
        envoy.zone.is_some() && self.own.zone.is_some() && envoy.zone != self.own.zone
    }

    /// The replicas in the zone of an Envoy from elsewhere.
    fn homes(&self, envoy: &'a Envoy) -> impl Iterator<Item = &'a Peer<'a>> + use<'a> {
        let peers = if self.is_foreign(envoy) { self.peers } else { &[] };
        peers.iter().filter(|peer| peer.report.zone == envoy.zone)
    }
}
