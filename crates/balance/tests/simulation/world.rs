//! Replicas, Envoys, a Service and a Lease, on a clock of their own.

use std::time::Duration;

use fastrand::Rng;
use isoline_balance::{Balancer, Chance, Envoy, Handover, Local, Reason, State};
use isoline_base::Str;

const STEPS_PER_SECOND: u64 = 4;
/// The part of all exchanges that are read but never stored.
const LOST_WRITES: f64 = 0.02;
/// The seconds for which a closed port stays in the Service: three failures of Contour's probe.
const PROBE_FAILURES: u64 = 30;

/// How the Service picks a replica.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Random,
    /// At random within the Envoy's zone, or among all if that has no replica.
    Sticky,
}

pub struct Replica {
    balancer: Balancer,
    zone: usize,
    phase: u64,
    /// The step at which the Service begins to pick it.
    pub joins_at: u64,
    pub alive: bool,
    pub reads_lease: bool,
    /// The step at which its watches stopped.
    pub stalled_at: Option<u64>,
    /// The step at which it closed its port.
    pub closed_at: Option<u64>,
    leaving: Option<Handover>,
    /// Indexes into the world's Envoys.
    envoys: Vec<usize>,
}

struct Client {
    zone: usize,
    streams: usize,
    connected_at: u64,
}

pub struct World {
    pub service: Service,
    pub by_load: bool,
    pub chance: Chance,
    pub knows_zones: bool,
    pub replicas: Vec<Replica>,
    pub lease: String,
    /// Each shed Envoy, with the second and the reason.
    pub moves: Vec<(u64, usize, Reason)>,
    pub step: u64,
    pub random: Rng,
    clients: Vec<Client>,
    /// Envoys without a connection, and the step of their next attempt.
    waiting: Vec<(usize, u64)>,
    zone_names: [Str; 3],
}

impl World {
    pub fn new(seed: u64, service: Service) -> Self {
        Self {
            service,
            by_load: true,
            chance: Chance::default(),
            knows_zones: true,
            replicas: Vec::new(),
            lease: String::new(),
            moves: Vec::new(),
            step: 0,
            random: Rng::with_seed(seed),
            clients: Vec::new(),
            waiting: Vec::new(),
            zone_names: ["a", "b", "c"].map(Str::new),
        }
    }

    /// Envoys spread evenly over the zones, all on one replica; the others have just started.
    pub fn piled_up(mut self, replicas: usize, envoys: usize) -> Self {
        self.start(0);
        (0..envoys).for_each(|index| self.add_envoys(1, index % 3, 1));
        self.run(30);
        (1..replicas).for_each(|index| _ = self.start(index % 3));
        self.moves.clear();
        self
    }

    pub fn start(&mut self, zone: usize) -> usize {
        let index = self.replicas.len();
        self.replicas.push(Replica {
            balancer: Balancer::new(format!("replica-{index}"), Str::new("group")),
            zone,
            phase: self.random.u64(..STEPS_PER_SECOND),
            joins_at: self.step,
            alive: true,
            reads_lease: true,
            stalled_at: None,
            closed_at: None,
            leaving: None,
            envoys: Vec::new(),
        });
        index
    }

    pub fn kill(&mut self, index: usize) {
        self.replicas[index].alive = false;
        for envoy in std::mem::take(&mut self.replicas[index].envoys) {
            self.reconnect(envoy);
        }
    }

    pub fn terminate(&mut self, index: usize) {
        let now = self.now();
        let replica = &mut self.replicas[index];
        replica.leaving = Some(Handover::of(replica.envoys.len()));
        if let Some(text) = replica.balancer.withdraw(now, &self.lease) {
            self.lease = text;
        }
    }

    pub fn add_envoys(&mut self, count: usize, zone: usize, streams: usize) {
        for _ in 0..count {
            self.clients.push(Client { zone, streams, connected_at: 0 });
            self.reconnect(self.clients.len() - 1);
        }
    }

    pub fn seconds(&self) -> u64 {
        self.step / STEPS_PER_SECOND
    }

    pub fn step_in(&self, seconds: u64) -> u64 {
        self.step + seconds * STEPS_PER_SECOND
    }

    /// Gives the number of moves in that time.
    pub fn run(&mut self, seconds: u64) -> usize {
        let before = self.moves.len();
        (0..seconds * STEPS_PER_SECOND).for_each(|_| self.advance());
        self.moves.len() - before
    }

    /// Gives the seconds that it took, unless they reach `limit`.
    pub fn run_until(&mut self, limit: u64, done: impl Fn(&Self) -> bool) -> Option<u64> {
        (1..=limit).find(|_| {
            self.run(1);
            self.waiting.is_empty() && done(self)
        })
    }

    pub fn serving(&self) -> Vec<usize> {
        let serves = |it: &Replica| it.alive && it.leaving.is_none() && it.joins_at <= self.step;
        (0..self.replicas.len()).filter(|&index| serves(&self.replicas[index])).collect()
    }

    pub fn counts(&self) -> Vec<usize> {
        self.replicas.iter().filter(|it| it.alive).map(|it| it.envoys.len()).collect()
    }

    pub fn state(&self, index: usize) -> State {
        self.replicas[index].balancer.standing().state
    }

    pub fn load(&self, index: usize) -> u32 {
        self.replicas[index].envoys.iter().map(|&envoy| self.envoy(envoy).weight()).sum()
    }

    /// Whether each of these replicas is within a tenth of their mean, or one Envoy.
    pub fn are_even(&self, replicas: &[usize]) -> bool {
        let counts = || replicas.iter().map(|&index| self.replicas[index].envoys.len() as f64);
        let mean = counts().sum::<f64>() / replicas.len() as f64;
        counts().all(|count| (count - mean).abs() <= (mean / 10.0).max(1.0) + 1e-9)
    }

    /// Even over all replicas; or, behind a sticky Service, at home and even within each zone.
    pub fn is_balanced(&self) -> bool {
        let serving = self.serving();
        if self.service == Service::Random {
            return self.are_even(&serving);
        }
        (0..3).all(|zone| {
            let (home, away): (Vec<usize>, Vec<usize>) =
                serving.iter().partition(|&&index| self.replicas[index].zone == zone);
            let mut elsewhere = away.iter().flat_map(|&index| &self.replicas[index].envoys);
            home.is_empty()
                || (self.are_even(&home) && elsewhere.all(|&it| self.clients[it].zone != zone))
        })
    }

    fn now(&self) -> Duration {
        span(self.step)
    }

    fn envoy(&self, index: usize) -> Envoy {
        let Client { zone, streams, connected_at } = self.clients[index];
        let age = span(self.step - connected_at);
        Envoy { id: index as u64, zone: self.zone_name(zone), streams, age }
    }

    fn zone_name(&self, zone: usize) -> Option<Str> {
        self.knows_zones.then(|| self.zone_names[zone].clone())
    }

    /// Envoy waits up to half a second, and then needs a moment to connect.
    fn reconnect(&mut self, envoy: usize) {
        self.waiting.push((envoy, self.step + self.random.u64(1..=3)));
    }

    fn shed(&mut self, index: usize, envoy: usize, reason: Reason) {
        self.replicas[index].envoys.retain(|&other| other != envoy);
        self.moves.push((self.seconds(), envoy, reason));
        self.reconnect(envoy);
    }

    fn advance(&mut self) {
        self.step += 1;
        for (envoy, due) in std::mem::take(&mut self.waiting) {
            if due <= self.step { self.connect(envoy) } else { self.waiting.push((envoy, due)) }
        }
        for index in 0..self.replicas.len() {
            let replica = &self.replicas[index];
            match replica.leaving {
                _ if !replica.alive => {}
                Some(_) if replica.envoys.is_empty() => self.kill(index),
                Some(Handover { batch }) => {
                    let going: Vec<_> = replica.envoys.iter().take(batch).copied().collect();
                    going.into_iter().for_each(|envoy| self.shed(index, envoy, Reason::Shutdown));
                }
                None if self.step % STEPS_PER_SECOND == replica.phase => {
                    self.draw(index);
                    self.balance(index);
                    let replica = &mut self.replicas[index];
                    let closed = !replica.balancer.admits_envoys();
                    replica.closed_at = closed.then(|| replica.closed_at.unwrap_or(self.step));
                }
                None => {}
            }
        }
    }

    fn connect(&mut self, envoy: usize) {
        let mut choices = self.serving();
        let is_noticed = |closed_at| self.step >= closed_at + PROBE_FAILURES * STEPS_PER_SECOND;
        choices.retain(|&index| !self.replicas[index].closed_at.is_some_and(is_noticed));
        let near = |index: &usize| self.replicas[*index].zone == self.clients[envoy].zone;
        if self.service == Service::Sticky && choices.iter().any(near) {
            choices.retain(near);
        }
        let open = self.random.choice(choices).filter(|&it| self.replicas[it].closed_at.is_none());
        let Some(index) = open else { return self.reconnect(envoy) };
        self.clients[envoy].connected_at = self.step;
        self.replicas[index].envoys.push(envoy);
    }

    fn draw(&mut self, index: usize) {
        if !self.chance.is_zero() {
            let mut hit = self.replicas[index].envoys.clone();
            hit.retain(|_| self.chance.hits(&mut self.random));
            hit.into_iter().for_each(|envoy| self.shed(index, envoy, Reason::Chance));
        }
    }

    fn balance(&mut self, index: usize) {
        if !self.by_load {
            return;
        }
        let (now, replica) = (self.now(), &self.replicas[index]);
        let envoys: Vec<_> = replica.envoys.iter().map(|&envoy| self.envoy(envoy)).collect();
        let local = Local {
            zone: self.zone_name(replica.zone),
            watch_age: span(self.step - replica.stalled_at.unwrap_or(self.step)),
            envoys: &envoys,
        };
        let replica = &mut self.replicas[index];
        if !replica.balancer.begin(now, &local) || !replica.reads_lease {
            return;
        }
        let written = replica.balancer.exchange(now, &self.lease);
        let Some(text) = written.filter(|_| self.random.f64() >= LOST_WRITES) else { return };
        self.lease = text;
        if let Some(decision) = replica.balancer.decide(now, &local) {
            for envoy in decision.envoys {
                self.shed(index, envoy as usize, decision.reason);
            }
        }
    }
}

fn span(steps: u64) -> Duration {
    Duration::from_millis(steps * 1000 / STEPS_PER_SECOND)
}
