//! Model Envoys of every variant against replicas that lag, under random changes, faults, stalls
//! and reconnects.
//!
//! `ISOLINE_SIMULATION=FIRST..END` chooses the seeds.

/// Tells the story of a run that was asked for by its one seed.
macro_rules! trace {
    ($($words:tt)*) => {
        if crate::protocol::tests::simulation::SEEDS.len() == 1 {
            println!($($words)*);
        }
    };
}

mod client;
mod envoy;
mod world;

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::LazyLock;
use std::time::Duration;

use fastrand::Rng;
use isoline_resource::Change;
use isoline_resource::ResourceType::{Cluster, Endpoints, Listener, Routes};

use crate::protocol::{Hub, Prepared};
use client::Client;
use world::{Fault, Id, World, is_risky, publications};

static SEEDS: LazyLock<Range<usize>> = LazyLock::new(|| {
    let seeds = std::env::var("ISOLINE_SIMULATION").unwrap_or_else(|_| "0..24".into());
    let (first, end) = seeds.split_once("..").expect("ISOLINE_SIMULATION is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
});

const REPLICAS: usize = 2;
/// Far more messages than settling takes; reaching it means a loop.
const PATIENCE: usize = 5_000;

struct Replica {
    hub: Hub,
    backlog: VecDeque<Vec<Change>>,
}

struct Simulation {
    seed: u64,
    rng: Rng,
    faults: bool,
    now: Duration,
    world: World,
    replicas: Vec<Replica>,
    clients: Vec<Client>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let replica = |n| Replica { hub: Hub::new((n as u64) << 32), backlog: VecDeque::new() };
        let shapes = [(true, true), (true, true), (false, true), (seed % 4 < 2, false)];
        Self {
            seed,
            rng: Rng::with_seed(seed),
            faults: seed % 2 == 1,
            now: Duration::ZERO,
            world: World::default(),
            replicas: (0..REPLICAS).map(replica).collect(),
            clients: (0..)
                .zip(shapes)
                .map(|(at, (delta, ads))| Client::new(at, delta, ads))
                .collect(),
        }
    }

    fn run(&mut self) {
        for _ in 0..3 {
            self.churn();
            self.settle();
            (0..self.clients.len()).for_each(|at| self.check_only_culprits_are_behind(at));
            self.edit(World::heal);
            self.settle();
            self.clients.iter_mut().for_each(|client| client.envoy.time_out(&self.world.config));
            self.settle();
            (0..self.clients.len()).for_each(|at| self.check_converged(at));
            // Restarts one, so that first loads meet churn and faults too.
            let at = self.rng.usize(..self.clients.len());
            let client = &mut self.clients[at];
            client.disconnect(&mut self.replicas[client.replica].hub);
            *client = Client::new(at, client.delta, client.aggregated);
        }
        self.check_nothing_is_left();
    }

    fn churn(&mut self) {
        let (pace, cuts) = (self.rng.u32(4..40), self.rng.u32(..3));
        let mut stalled = None;
        for _ in 0..600 {
            let at = self.rng.usize(..self.clients.len());
            let replica = self.rng.usize(..REPLICAS);
            let faults = self.faults;
            match self.rng.u32(..200) {
                roll if roll < cuts => self.reconnect(at, replica),
                3 => stalled = self.rng.bool().then_some(at),
                4..8 => {
                    let span = Duration::from_millis(self.rng.u64(..4000));
                    self.pass(span);
                }
                8..12 => self.drain(at),
                12..50 => self.catch_up(replica, 3),
                roll if roll >= 200 - pace => self.edit(|world, rng| world.mutate(rng, faults)),
                _ if stalled == Some(at) => {}
                _ => _ = (0..3).all(|_| self.step(at)),
            }
        }
    }

    fn edit(&mut self, edit: impl FnOnce(&mut World, &mut Rng)) {
        let old = self.world.config.clone();
        edit(&mut self.world, &mut self.rng);
        let steps = publications(&old, &self.world.config);
        for replica in &mut self.replicas {
            replica.backlog.extend(steps.iter().filter(|step| !step.is_empty()).cloned());
        }
    }

    fn catch_up(&mut self, replica: usize, steps: usize) {
        let Replica { hub, backlog } = &mut self.replicas[replica];
        for changes in backlog.drain(..steps.min(backlog.len())) {
            trace!("replica {replica} publishes {changes:?}");
            hub.publish(changes.into_iter().map(Prepared::from).collect(), None);
        }
    }

    fn reconnect(&mut self, at: usize, replica: usize) {
        let client = &mut self.clients[at];
        client.disconnect(&mut self.replicas[client.replica].hub);
        trace!("client {at} moves to replica {replica}");
        client.replica = replica;
        // Envoy hides from every server what it took from a rejected first response.
        client.excused |= !client.unlisted.is_empty();
        client.sync(&mut self.replicas[replica].hub);
    }

    fn drain(&mut self, at: usize) {
        let client = &mut self.clients[at];
        client.envoy.draining.clear();
        client.envoy.advance();
        client.sync(&mut self.replicas[client.replica].hub);
    }

    fn pass(&mut self, span: Duration) {
        self.now += span;
        trace!("time {:?}", self.now);
        self.replicas.iter_mut().for_each(|replica| _ = replica.hub.tick(self.now));
        for client in &mut self.clients {
            // Routes wait only so long for an Envoy that does not say which clusters it has.
            client.excused |= client.puts_off_clusters();
        }
    }

    fn step(&mut self, at: usize) -> bool {
        let client = &mut self.clients[at];
        let moved = client.step(&mut self.replicas[client.replica].hub, &mut self.rng);
        self.check_order(at);
        moved
    }

    fn settle(&mut self) {
        (0..REPLICAS).for_each(|replica| self.catch_up(replica, usize::MAX));
        for _ in 0..8 {
            for at in 0..self.clients.len() {
                for _ in 0..2 {
                    self.drain(at);
                    let quiet = (0..PATIENCE).any(|_| !self.step(at));
                    assert!(quiet, "seed {}: client {at} loops", self.seed);
                }
            }
            self.pass(Duration::from_secs(6));
        }
    }

    fn check_order(&self, at: usize) {
        let Client { envoy, aggregated: true, excused: false, .. } = &self.clients[at] else {
            return;
        };
        let holders = envoy.active.iter().filter(|(id, _)| matches!(id.0, Listener | Routes));
        for (holder, spec) in holders {
            for name in spec.needs(Cluster).filter(|name| !(self.faults && is_risky(name))) {
                let cluster = envoy.active.get(&(Cluster, name.clone()));
                let has = |name: &String| envoy.active.contains_key(&(Endpoints, name.clone()));
                assert!(
                    cluster.is_some_and(|c| self.faults || c.needs(Endpoints).all(has)),
                    "seed {}: {holder:?} of client {at} uses {name}, which is {cluster:?}",
                    self.seed
                );
            }
        }
    }

    fn check_only_culprits_are_behind(&self, at: usize) {
        let (client, seed) = (&self.clients[at], self.seed);
        if client.blind || !client.envoy.started {
            return;
        }
        // Envoy withholds its NACKs too while a cluster warms.
        let is_mute = client.aggregated && client.envoy.has_warming_cluster();
        let rejections = self.replicas[client.replica].hub.rejections();
        let rejected: BTreeSet<_> =
            rejections.iter().map(|r| (r.id.kind, r.id.name.to_string())).collect();
        let watched = client.envoy.watched();
        for (id, spec) in &self.world.config {
            if id.0 == Cluster && is_mute && (client.excused || is_risky(&id.1))
                || spec.fault == Fault::Hang
            {
                continue;
            } else if spec.is_refused() {
                let is_wanted = matches!(id.0, Cluster | Listener) || watched.contains(id);
                assert!(
                    !is_wanted || rejected.contains(id),
                    "seed {seed}: {id:?} unreported, {at}"
                );
            } else if matches!(id.0, Cluster | Listener) || watched.contains(id) {
                assert_eq!(client.envoy.active.get(id), Some(spec), "seed {seed}: {id:?}, {at}");
                let is_cleared = !rejected.contains(id) || self.lacks_verdict(client.replica, id);
                assert!(is_cleared, "seed {seed}: {id:?} is blamed");
            }
        }
    }

    /// Whether some Envoy of `replica` is unable to accept the mended `id`, or to say that it has.
    fn lacks_verdict(&self, replica: usize, id: &Id) -> bool {
        self.clients.iter().filter(|client| client.replica == replica).any(|client| {
            let is_mute = client.aggregated && client.envoy.has_warming_cluster();
            id.0 == Cluster && is_mute || matches!(id.0, Cluster | Listener) && client.blind
        })
    }

    fn check_converged(&mut self, at: usize) {
        let (client, seed) = (&mut self.clients[at], self.seed);
        assert_eq!(self.replicas[client.replica].hub.rejections(), [], "seed {seed}");
        let is_orphan =
            |id| !self.world.config.contains_key(id) && client.envoy.active.contains_key(id);
        if client.delta && client.excused && client.unlisted.iter().any(is_orphan) {
            return;
        }
        for id in client.envoy.active.keys().chain(self.world.config.keys()) {
            let (held, wanted) = (client.envoy.active.get(id), self.world.config.get(id));
            assert_eq!(held, wanted, "seed {seed}: {id:?} of client {at}");
        }
        assert!(!client.envoy.is_warming(), "seed {seed}: client {at} still warms");
        client.unlisted.clear();
        (client.excused, client.blind) = (false, false);
    }

    fn check_nothing_is_left(&mut self) {
        for client in &mut self.clients {
            client.disconnect(&mut self.replicas[client.replica].hub);
        }
        self.pass(Duration::from_secs(60));
        for replica in &self.replicas {
            assert_eq!(replica.hub.slots_in_use(), self.world.config.len(), "seed {}", self.seed);
        }
    }
}

#[test]
fn envoys_converge_and_never_hold_a_route_to_a_cluster_that_they_lack() {
    let fails = |&seed: &usize| catch_unwind(|| Simulation::new(seed as u64).run()).is_err();
    let failed: Vec<_> = SEEDS.clone().filter(fails).take(12).collect();
    assert!(failed.is_empty(), "run one of the seeds {failed:?} alone for its story");
}
