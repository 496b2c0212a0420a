//! Each connected Envoy and how far it has got, for people.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use isoline_base::Str;

use super::{Client, TICK};
use crate::protocol::{Build, PeerId, Progress, Shape};
use crate::{Cache, Rejection};

/// One Envoy, at the moment of asking.
#[derive(Clone, Debug)]
pub struct EnvoyState {
    /// Who it is.
    pub client: Client,
    /// The name of its gateway, unless that is the default one.
    pub gateway: Option<Str>,
    /// Where it connects from.
    pub address: IpAddr,
    /// Such as `1.39.3`, if it says.
    pub version: Option<String>,
    /// `delta_ads`, `sotw_ads`, `delta` or `sotw`.
    pub protocol: &'static str,
    /// The resources whose latest version it has not answered.
    pub pending: usize,
    /// For how long it has been behind; zero if nothing is pending.
    pub lag: Duration,
    /// How many resources it refuses now.
    pub rejecting: usize,
    /// The first few of those.
    pub rejected: Vec<Rejection>,
    /// The last that it refused since it connected, and how long ago.
    pub last_rejection: Option<(Rejection, Duration)>,
}

/// What the first request on a connection tells.
#[derive(Clone)]
pub(super) struct Introduction {
    pub cache: Cache,
    pub peer: PeerId,
    pub address: IpAddr,
    pub build: Option<Build>,
    pub shape: Shape,
}

/// Surveys each gateway that has a connection, once.
pub(super) fn take(members: Vec<(Client, Vec<Introduction>)>) -> Vec<EnvoyState> {
    let mut by_gateway = BTreeMap::new();
    let describe = |(client, links): (Client, Vec<Introduction>)| {
        let first = links.first()?;
        let cache = &first.cache;
        let by_peer = by_gateway.entry(cache.uid().cloned()).or_insert_with(|| cache.progress());
        let mut state = EnvoyState::new(client, first);
        for progress in links.iter().filter_map(|link| by_peer.remove(&link.peer)) {
            state.add(progress, cache.clock());
        }
        Some(state)
    };
    members.into_iter().filter_map(describe).collect()
}

impl EnvoyState {
    fn new(
        client: Client,
        Introduction { cache, address, build, shape, .. }: &Introduction,
    ) -> Self {
        Self {
            client,
            gateway: cache.name().map(Str::new),
            address: address.to_canonical(),
            version: build.map(|Build { major, minor, patch }| format!("{major}.{minor}.{patch}")),
            protocol: shape.variant(),
            pending: 0,
            lag: Duration::ZERO,
            rejecting: 0,
            rejected: Vec::new(),
            last_rejection: None,
        }
    }

    fn add(&mut self, progress: Progress, now: Duration) {
        let Progress { pending, oldest_change, silent_since, rejecting, rejected, last_rejection } =
            progress;
        self.rejected.extend(rejected);
        self.pending += pending;
        self.rejecting += rejecting;
        // A resource that keeps changing has no old change, however long Envoy has ignored it.
        let since = oldest_change.into_iter().chain(silent_since.map(|tick| tick + TICK)).min();
        self.lag = self.lag.max(now.saturating_sub(since.unwrap_or(now)));
        let own = last_rejection.map(|(rejection, at)| (rejection, now.saturating_sub(at)));
        self.last_rejection =
            self.last_rejection.take().into_iter().chain(own).min_by_key(|it| it.1);
    }
}
