//! One replica's part in keeping the fleet even.

use std::time::Duration;

use isoline_base::Str;

use crate::aims::{Scatter, View};
use crate::effort::Effort;
use crate::peers::{FORGOTTEN, Peer, Peers};
use crate::roster::{Freshness, Report, Roster};
use crate::{Envoy, Reason};

/// The time between writes when nothing changes. Each is a little short of a whole number of
/// ticks, so that a tick that is handled late does not put off the next turn.
const HEARTBEAT: Duration = Duration::from_millis(4500);
/// Time for shed Envoys to reconnect, and for their new replicas to say so.
const ROUND: Duration = Duration::from_millis(2500);
/// The age from which watches count as lagging. A healthy one is confirmed every 20 s.
pub const LAGGING: Duration = Duration::from_secs(30);
const STALE: Duration = Duration::from_secs(60);
/// After an outage, replicas catch up within seconds of each other.
const LEFT_BEHIND: Duration = Duration::from_secs(15);

/// What a replica knows of itself.
pub struct Local<'a> {
    /// Its zone, if known.
    pub zone: Option<Str>,
    /// The time since all its watches were known to be current.
    pub watch_age: Duration,
    /// Its connections, without those that are already being shed.
    pub envoys: &'a [Envoy],
}

/// Connections to end now.
#[derive(Debug)]
pub struct Decision {
    /// Why.
    pub reason: Reason,
    /// Their ids.
    pub envoys: Vec<u64>,
}

/// What a replica is doing about the balance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// It knows too little, or a shed Envoy might land on a replica that is behind.
    #[default]
    Holding,
    /// It has nothing to shed.
    Steady,
    /// It has just shed some Envoys.
    Shedding,
    /// Shedding changed nothing.
    BackingOff,
    /// Its watches are stale, and it is not shedding.
    Stale,
}

/// The outcome of the last round.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// What this replica is doing.
    pub state: State,
    /// The live replicas that are not stale, this one included.
    pub replicas: usize,
    /// The weight of this replica's Envoys.
    pub load: u32,
    /// The weight of all Envoys, divided among `replicas`.
    pub share: f64,
}

/// What another replica last said of itself.
#[derive(Clone, Debug)]
pub struct Neighbour {
    /// Differs for each process.
    pub id: String,
    /// Its zone, if known.
    pub zone: Option<Str>,
    /// How many Envoys it has.
    pub envoys: u32,
    /// Whether its watches are younger than [`LAGGING`].
    pub is_fresh: bool,
}

#[derive(Default)]
struct Efforts {
    evacuation: Effort,
    homecoming: Effort,
    even_zone: Effort,
    even_fleet: Effort,
}

/// Every [`TICK`](Self::TICK), ask [`begin`](Self::begin). If it agrees, pass the shared text
/// through [`exchange`](Self::exchange), and once the result is stored, [`decide`](Self::decide).
///
/// A replica that cannot do that decides nothing: it cannot tell its own isolation from an outage
/// in which no replica is better off.
pub struct Balancer {
    id: String,
    report: Report,
    beat: u64,
    peers: Peers,
    began_at: Option<Duration>,
    /// The report that was last written, until an exchange fails.
    published: Option<Report>,
    shed_at: Option<Duration>,
    left_behind_since: Option<Duration>,
    /// At the last stored exchange, it had been stale beside a fresh peer for long enough.
    evacuating: bool,
    /// A text in a later format, and since when it has been so.
    unreadable: Option<(String, Duration)>,
    /// The peers, and whether the Service ignores zones, as `efforts` have known them.
    circumstances: (Vec<String>, bool),
    efforts: Efforts,
    standing: Standing,
}

impl Balancer {
    /// The time between calls of [`begin`](Self::begin).
    pub const TICK: Duration = Duration::from_secs(1);

    /// `id` must differ for each process. Only replicas of one `group` share Envoys.
    pub fn new(id: String, group: Str) -> Self {
        Self {
            id,
            report: Report {
                group,
                zone: None,
                envoys: 0,
                load: 0,
                freshness: Freshness::Fresh,
                scattered: false,
                sorting: false,
            },
            beat: 0,
            peers: Peers::default(),
            began_at: None,
            published: None,
            shed_at: None,
            left_behind_since: None,
            evacuating: false,
            unreadable: None,
            circumstances: Default::default(),
            efforts: Efforts::default(),
            standing: Standing::default(),
        }
    }

    /// Whether it is time for an exchange.
    pub fn begin(&mut self, now: Duration, local: &Local) -> bool {
        self.measure(local);
        let awaits_outcome = self.standing.state == State::Shedding && self.is_round_over(now);
        let due = self.began_at.is_none_or(|at| now.saturating_sub(at) >= HEARTBEAT)
            || self.published.as_ref().is_some_and(|old| awaits_outcome || *old != self.report);
        if due {
            (self.began_at, self.published) = (Some(now), None);
        }
        due
    }

    /// Reads the shared text, and gives it back with this replica's entry and without the dead.
    /// `None` means that it is in a later format, or full. It may be called again after a conflict.
    pub fn exchange(&mut self, now: Duration, stored: &str) -> Option<String> {
        let mut roster = self.read(now, stored)?;
        self.beat += 1;
        roster.enter(&self.id, &self.report, self.beat).then(|| roster.text())
    }

    /// Gives the shared text without this replica's entry, or `None` if it is in a later format.
    pub fn withdraw(&mut self, now: Duration, stored: &str) -> Option<String> {
        Some(self.read(now, stored)?.text())
    }

    /// Follows an exchange whose result was stored.
    pub fn decide(&mut self, now: Duration, local: &Local) -> Option<Decision> {
        self.published = Some(self.report.clone());
        self.measure(local);
        let is_behind = self.report.freshness == Freshness::Stale
            && self.peers.alive().iter().any(|peer| peer.report.freshness == Freshness::Fresh);
        self.left_behind_since = is_behind.then(|| self.left_behind_since.unwrap_or(now));
        self.evacuating =
            self.left_behind_since.is_some_and(|since| now.saturating_sub(since) >= LEFT_BEHIND);
        if !self.is_round_over(now) {
            return None;
        }
        let (state, decision) = self.play_round(now, local.envoys);
        self.standing.state = state;
        if decision.is_some() {
            self.shed_at = Some(now);
        }
        decision
    }

    /// The other replicas that were alive at the last exchange.
    pub fn neighbours(&self) -> Vec<Neighbour> {
        let describe = |Peer { id, report, .. }: Peer| Neighbour {
            id: id.into(),
            zone: report.zone.clone(),
            envoys: report.envoys,
            is_fresh: report.freshness == Freshness::Fresh,
        };
        self.peers.alive().into_iter().map(describe).collect()
    }

    /// Whether the xDS port should be open, between exchanges. Only a closed port takes a stale
    /// replica out of a Service that would send its Envoys straight back.
    ///
    /// It closes only on the word of a fresh peer, whose own port is open, and each exchange must
    /// confirm that. So the replicas cannot all stay closed.
    pub fn admits_envoys(&self) -> bool {
        !(self.evacuating && self.published.is_some() && self.report.freshness == Freshness::Stale)
    }

    /// Whether the last reading showed that no other replica could take an Envoy.
    pub fn is_alone(&self) -> bool {
        self.peers.is_alone()
    }

    /// Where this replica stands, between exchanges.
    pub fn standing(&self) -> Standing {
        let state = match (&self.published, self.report.freshness) {
            (Some(_), _) => self.standing.state,
            (None, Freshness::Stale) => State::Stale,
            (None, _) => State::Holding,
        };
        Standing { state, load: self.report.load, ..self.standing }
    }

    fn is_round_over(&self, now: Duration) -> bool {
        self.shed_at.is_none_or(|at| now.saturating_sub(at) >= ROUND)
    }

    fn measure(&mut self, local: &Local) {
        self.report.zone.clone_from(&local.zone);
        self.report.envoys = local.envoys.len().try_into().unwrap_or(u32::MAX);
        self.report.load = local.envoys.iter().map(Envoy::weight).sum();
        self.report.freshness = match local.watch_age {
            age if age > STALE => Freshness::Stale,
            age if age > LAGGING => Freshness::Lagging,
            _ => Freshness::Fresh,
        };
    }

    /// The other replicas' entries.
    fn read(&mut self, now: Duration, stored: &str) -> Option<Roster> {
        let mut roster = Roster::read(stored).or_else(|| {
            // After a rollback, nobody is left to keep the later format up.
            self.unreadable.take_if(|(text, _)| text != stored);
            let (_, since) = self.unreadable.get_or_insert_with(|| (stored.into(), now));
            (now.saturating_sub(*since) >= FORGOTTEN).then(Roster::default)
        })?;
        self.unreadable = None;
        roster.replicas.remove(&self.id);
        self.peers.observe(now, &self.report.group, &mut roster);
        Some(roster)
    }

    fn play_round(&mut self, now: Duration, envoys: &[Envoy]) -> (State, Option<Decision>) {
        let (own, peers) = (self.report.clone(), self.peers.alive());
        let view = View { now, own: &own, envoys, peers: &peers };
        let reports = || peers.iter().map(|peer| peer.report).chain([&own]);
        self.standing.replicas = reports().filter(|it| it.freshness != Freshness::Stale).count();
        let total: f64 = reports().map(|report| f64::from(report.load)).sum();
        self.standing.share = total / self.standing.replicas.max(1) as f64;

        let scatter = view.scatter();
        (self.report.scattered, self.report.sorting) = (scatter == Scatter::Proven, false);
        let scattered = self.report.scattered || peers.iter().any(|peer| peer.report.scattered);
        let circumstances = (peers.iter().map(|peer| peer.id.into()).collect(), scattered);
        if self.circumstances != circumstances {
            (self.circumstances, self.efforts) = (circumstances, Efforts::default());
        }

        let is_fresh = |report: &Report| report.freshness == Freshness::Fresh;
        if self.evacuating {
            let shed = self.efforts.evacuation.pursue(now, &view.evacuation(), own.load);
            return shedding(Reason::Stale, shed).unwrap_or((State::Stale, None));
        }
        self.efforts.evacuation = Effort::default();
        if own.freshness == Freshness::Stale {
            return (State::Stale, None);
        }
        if self.peers.is_uncertain() || !reports().all(is_fresh) {
            return (State::Holding, None);
        }
        if !scattered {
            if scatter == Scatter::Suspected {
                return (State::Holding, None);
            }
            if let Some(outcome) = self.efforts.sort(&view) {
                self.report.sorting = true;
                return outcome;
            }
            // Loads that others are changing would pass for the fruit of our own shedding.
            if peers.iter().any(|peer| peer.report.sorting) {
                return (State::Holding, None);
            }
        }
        let shed = self.efforts.even_fleet.pursue(now, &view.even_fleet(scattered), own.load);
        shedding(Reason::Load, shed).unwrap_or((self.efforts.idle_state(), None))
    }
}

impl Efforts {
    /// Pursues the aims that hold unless the Service is known to ignore zones.
    fn sort(&mut self, view: &View) -> Option<(State, Option<Decision>)> {
        let (now, load) = (view.now, view.own.load);
        shedding(Reason::Zone, self.homecoming.pursue(now, &view.homecoming(), load))
            .or_else(|| shedding(Reason::Load, self.even_zone.pursue(now, &view.even_zone(), load)))
    }

    fn idle_state(&self) -> State {
        let efforts = [&self.homecoming, &self.even_zone, &self.even_fleet];
        if efforts.into_iter().any(Effort::is_resting) { State::BackingOff } else { State::Steady }
    }
}

fn shedding(reason: Reason, envoys: Vec<u64>) -> Option<(State, Option<Decision>)> {
    (!envoys.is_empty()).then_some((State::Shedding, Some(Decision { reason, envoys })))
}
