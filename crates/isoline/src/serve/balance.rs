//! Runs the balancing policy against the real Envoys, clock and Lease.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use isoline_balance::{
    Balancer, Chance, Envoy, Handover, Local, Neighbour, Reason, Standing, State,
};
use isoline_base::{Key, Str};
use isoline_config::Balance;
use isoline_kube::{Election, Handle, Note, NoteError};
use isoline_xds::Fleet;
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use strum::VariantArray;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

const LEASE: &str = "isoline-balance";

/// Everything that makes an Envoy leave this replica.
pub struct Balancing {
    fleet: Fleet,
    chance: Chance,
    rebalancer: Option<Rebalancer>,
    metrics: Metrics,
}

/// The other replicas, as of the last exchange.
#[derive(Clone, Default)]
pub struct Neighbours(Arc<Mutex<Option<Vec<Neighbour>>>>);

impl Neighbours {
    /// `None` unless the last exchange worked.
    pub fn get(&self) -> Option<Vec<Neighbour>> {
        self.0.lock().clone()
    }
}

struct Rebalancer {
    neighbours: Neighbours,
    balancer: Balancer,
    cluster: Handle,
    note: Note,
    zone: Option<Str>,
    node_name: Option<String>,
    started: Instant,
}

impl Balancing {
    /// Rebalances only in a cluster where replicas hold an election, beside whose Lease it keeps
    /// its own. Installations that share a namespace differ in the name of that election.
    pub fn new(
        settings: &Balance,
        fleet: Fleet,
        cluster: Option<(Handle, Election)>,
        registry: &mut Registry,
    ) -> Self {
        let rebalancer = cluster.filter(|_| settings.rebalance).map(|(cluster, election)| {
            let Key { namespace, name } = election.lease;
            Rebalancer {
                neighbours: Neighbours::default(),
                balancer: Balancer::new(election.identity, name),
                note: cluster.note(Key { namespace, name: LEASE.into() }),
                cluster,
                zone: settings.zone.clone(),
                node_name: settings.node_name.clone(),
                started: Instant::now(),
            }
        });
        let metrics = Metrics::register(registry);
        metrics.show(rebalancer.as_ref().map(|_| Standing::default()));
        Self { fleet, chance: settings.chance, rebalancer, metrics }
    }

    pub fn neighbours(&self) -> Neighbours {
        self.rebalancer.as_ref().map(|it| it.neighbours.clone()).unwrap_or_default()
    }

    /// To be run only once this replica serves xDS, since it tells the others so. While it runs,
    /// it keeps `ready` in step with the xDS port.
    pub async fn run(&mut self, ready: &AtomicBool) -> Infallible {
        let Self { fleet, chance, rebalancer, metrics } = self;
        let rebalancing = async {
            if let Some(running) = rebalancer {
                let refusal = running.run(fleet, ready, metrics).await;
                tracing::warn!("Isoline does not rebalance Envoys, since {refusal}");
                *rebalancer = None;
                metrics.show(None);
            }
        };
        tokio::join!(rebalancing, shed_by_chance(fleet, *chance));
        std::future::pending().await
    }

    /// Closes the port for good, and lets the Envoys go a few at a time, unless nobody could take them.
    pub async fn hand_over(self) {
        let Self { fleet, rebalancer, .. } = self;
        fleet.set_accepting(false);
        let alone = CancellationToken::new();
        let withdrawing = async {
            if let Some(rebalancer) = rebalancer
                && rebalancer.withdraw().await
            {
                tracing::info!("no other replica can take the Envoys");
                alone.cancel();
            }
        };
        let shedding = timeout(Handover::LONGEST, shed_gradually(&fleet));
        tokio::join!(withdrawing, alone.run_until_cancelled(shedding));
    }
}

impl Rebalancer {
    /// Returns only if it lacks a permission.
    async fn run(&mut self, fleet: &Fleet, ready: &AtomicBool, metrics: &Metrics) -> NoteError {
        let mut ticks = every(Balancer::TICK);
        let mut state = State::default();
        let mut declined = false;
        loop {
            ticks.tick().await;
            let admitted = self.balancer.admits_envoys();
            // Stale peers would close their ports on the word of one that cannot open its own.
            if admitted && !fleet.is_listening() {
                continue;
            }
            let outcome = self.take_turn(fleet).await;
            let admits = self.balancer.admits_envoys();
            fleet.set_accepting(admits);
            ready.store(admits && fleet.is_listening(), Ordering::Relaxed);
            match (admitted, admits) {
                (true, false) => tracing::warn!(
                    "closing the xDS port, since this replica's watches are stale and another's \
                     are fresh"
                ),
                (false, true) => tracing::info!("opening the xDS port again"),
                _ => {}
            }
            match outcome {
                Err(refusal @ NoteError::Forbidden { .. }) => return refusal,
                Err(NoteError::Declined) if !std::mem::replace(&mut declined, true) => {
                    tracing::warn!(
                        "the Lease {LEASE} is full, or in a later version's format; this replica \
                         takes no part in rebalancing while that lasts"
                    );
                }
                _ => {}
            }
            let standing = self.balancer.standing();
            metrics.show(Some(standing));
            if std::mem::replace(&mut state, standing.state) != state {
                tracing::debug!(?standing, "rebalancing");
            }
        }
    }

    async fn take_turn(&mut self, fleet: &Fleet) -> Result<(), NoteError> {
        let started = self.started;
        if !self.balancer.begin(started.elapsed(), &self.local(&envoys(fleet))) {
            return Ok(());
        }
        let exchange = |stored: &str| self.balancer.exchange(started.elapsed(), stored);
        let outcome = self.note.update(exchange).await;
        *self.neighbours.0.lock() = outcome.is_ok().then(|| self.balancer.neighbours());
        outcome?;
        let envoys = envoys(fleet);
        if let Some(decision) = self.balancer.decide(started.elapsed(), &self.local(&envoys)) {
            let reason = decision.reason.into();
            let shed = decision.envoys.into_iter().filter(|&id| fleet.shed(id, reason)).count();
            tracing::info!(reason, "sending away {shed} of {} Envoys", envoys.len());
        }
        Ok(())
    }

    fn local<'a>(&self, envoys: &'a [Envoy]) -> Local<'a> {
        let of_node = || self.cluster.zone_of_node(self.node_name.as_ref()?);
        let zone = self.zone.clone().or_else(of_node);
        Local { zone, watch_age: self.cluster.watch_age(), envoys }
    }

    /// True if this was the last replica. An entry that cannot be removed soon counts for nothing.
    async fn withdraw(mut self) -> bool {
        let edit = |stored: &str| self.balancer.withdraw(self.started.elapsed(), stored);
        self.note.update(edit).await.is_ok() && self.balancer.is_alone()
    }
}

fn envoys(fleet: &Fleet) -> Vec<Envoy> {
    let clients = fleet.clients().into_iter();
    clients.map(|it| Envoy { id: it.id, zone: it.zone, streams: it.streams, age: it.age }).collect()
}

async fn shed_by_chance(fleet: &Fleet, chance: Chance) {
    let (mut ticks, mut random) = (every(Duration::from_secs(1)), fastrand::Rng::new());
    while !chance.is_zero() {
        ticks.tick().await;
        for client in fleet.clients().into_iter().filter(|_| chance.hits(&mut random)) {
            fleet.shed(client.id, Reason::Chance.into());
        }
    }
}

async fn shed_gradually(fleet: &Fleet) {
    let Handover { batch } = Handover::of(fleet.clients().len());
    let mut steps = every(Handover::STEP);
    while !fleet.clients().is_empty() {
        steps.tick().await;
        for client in fleet.clients().into_iter().take(batch) {
            fleet.shed(client.id, Reason::Shutdown.into());
        }
    }
}

/// Ticks that were missed are not made up for, which would shed in a burst.
fn every(period: Duration) -> Interval {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

#[derive(Default)]
struct Metrics {
    state: Family<[(&'static str, &'static str); 1], Gauge>,
    replicas: Gauge,
    load: Gauge,
    share: Gauge<f64, AtomicU64>,
}

impl Metrics {
    fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { state, replicas, load, share } = &metrics;
        let registry = registry.sub_registry_with_prefix("isoline_balance");
        registry.register("state", "1 for what rebalancing is doing", state.clone());
        registry.register("replicas", "Replicas that are alive and not stale", replicas.clone());
        registry.register("load", "The weight of this replica's Envoys", load.clone());
        registry.register("share", "The load that each replica would have", share.clone());
        metrics
    }

    /// `None` while rebalancing is off.
    fn show(&self, standing: Option<Standing>) {
        let current = standing.map_or("off", |standing| standing.state.into());
        for name in State::VARIANTS.iter().map(Into::into).chain(["off"]) {
            self.state.get_or_create(&[("state", name)]).set((name == current).into());
        }
        let Standing { replicas, load, share, .. } = standing.unwrap_or_default();
        self.replicas.set(replicas as i64);
        self.load.set(load.into());
        self.share.set(share);
    }
}
