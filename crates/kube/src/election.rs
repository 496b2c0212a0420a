//! Chooses the one replica that writes, through a Lease that client-go's elector can share.
//!
//! Every write of the Lease is conditional on its resourceVersion. The times in it are never
//! compared with a clock: a candidate waits a whole lease duration on its own monotonic clock from
//! when it *saw* a renewal, and the leader stops sooner, counting from before it *sent* that one.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Election;
use crate::api::{Api, Fault, Resource};
use crate::lease::{self, Failure};

/// Shutdown waits no longer for the API server. The Lease then runs out by itself.
const RELEASE_DEADLINE: Duration = Duration::from_secs(3);

/// The right to write.
#[derive(Clone)]
pub(crate) enum Mandate {
    /// There is no election.
    Permanent,
    /// Until the time last announced.
    Elected(watch::Receiver<Instant>),
}

impl Mandate {
    /// Reads the clock, so it is right even in a process that has just been thawed.
    pub(crate) fn holds(&self) -> bool {
        match self {
            Self::Permanent => true,
            Self::Elected(until) => Instant::now() < *until.borrow(),
        }
    }

    pub(crate) async fn gained(&mut self) {
        if let Self::Elected(until) = self
            && until.wait_for(|until| Instant::now() < *until).await.is_err()
        {
            std::future::pending().await
        }
    }

    pub(crate) async fn lost(&mut self) {
        let Self::Elected(until) = self else { return std::future::pending().await };
        loop {
            let end = *until.borrow_and_update();
            if end <= Instant::now() || matches!(timeout_at(end, until.changed()).await, Ok(Err(_)))
            {
                return;
            }
        }
    }
}

/// This replica's part in the election.
pub(crate) struct Candidate {
    api: Api,
    leases: Resource,
    rules: Election,
    until: watch::Sender<Instant>,
    /// The `acquireTime` of our last claim. It tells us from another process with our identity.
    claimed_at: Option<String>,
    /// The Lease's `spec` as last read, unless it was ours, and since when it has been so.
    seen: Option<(Value, Instant)>,
}

impl Candidate {
    pub(crate) fn new(api: Api, rules: Election) -> Self {
        let leases = Resource::leases(rules.lease.namespace.clone());
        let until = watch::Sender::new(Instant::now());
        Self { api, leases, rules, until, claimed_at: None, seen: None }
    }

    pub(crate) fn mandate(&self) -> Mandate {
        Mandate::Elected(self.until.subscribe())
    }

    pub(crate) async fn run(&mut self) -> Infallible {
        loop {
            // Half, so that one lost request does not cost the Lease.
            let attempt = timeout(self.rules.renew_deadline / 2, self.attempt()).await;
            if let Err((verb, fault)) = attempt.unwrap_or(Err(("update", Fault::Silent))) {
                self.api.complain(verb, &self.leases, &fault);
            }
            sleep(self.rules.retry_period.mul_f64(1.0 + fastrand::f64() / 5.0)).await;
        }
    }

    /// Lets another replica take over at once. Call it only after the writes have stopped.
    pub(crate) async fn release(&mut self) {
        if self.claimed_at.is_none() {
            return;
        }
        let releasing = async {
            loop {
                match self.vacate().await {
                    // A renewal that was abandoned on its way may land just before us.
                    Err((_, Fault::Conflict)) => sleep(Duration::from_millis(20)).await,
                    outcome => return outcome.map_err(|(_, fault)| fault),
                }
            }
        };
        if let Err(fault) = timeout(RELEASE_DEADLINE, releasing).await.unwrap_or(Err(Fault::Silent))
        {
            tracing::warn!(
                "cannot release the Lease {}, so it must expire: {fault}",
                self.rules.lease
            );
        }
        self.claimed_at = None;
    }

    /// Takes or renews the Lease, unless another holds it.
    async fn attempt(&mut self) -> Result<(), Failure> {
        let found = lease::read(&self.api, &self.rules.lease).await?;
        let spec = found.as_ref().map(|lease| &lease["spec"]);
        // A Lease that was deleted still binds us, as its holder may not have noticed.
        if let Some(spec) = spec
            && self.seen.as_ref().is_none_or(|(seen, _)| seen != spec)
        {
            self.seen = Some((spec.clone(), Instant::now()));
        }
        let ours = spec.is_some_and(|spec| self.is_ours(spec));
        if ours {
            self.seen = None;
        }
        if self.is_held_by_another() {
            self.until.send_replace(Instant::now());
            return Ok(());
        }
        let sent = Instant::now();
        let exists = found.is_some();
        let lease = self.claim(found, ours);
        lease::write(&self.api, &self.rules.lease, &lease, exists).await?;
        self.until.send_replace(sent + self.rules.renew_deadline);
        self.seen = None;
        Ok(())
    }

    fn is_ours(&self, spec: &Value) -> bool {
        spec["holderIdentity"] == self.rules.identity
            && self.claimed_at.as_ref().is_some_and(|claimed| spec["acquireTime"] == *claimed)
    }

    fn is_held_by_another(&self) -> bool {
        self.seen.as_ref().is_some_and(|(spec, since)| {
            let held = spec["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty());
            let lasts = spec["leaseDurationSeconds"].as_u64().map(Duration::from_secs);
            held && since.elapsed() < lasts.unwrap_or(self.rules.lease_duration)
        })
    }

    /// The Lease with us as its holder, and all else in it kept.
    fn claim(&mut self, found: Option<Value>, ours: bool) -> Value {
        let changes_hands = found.is_some() && !ours;
        let mut lease = found.unwrap_or_else(|| lease::blank(&self.rules.lease));
        let now = wall_clock();
        let spec = &mut lease["spec"];
        if !ours {
            let transitions = spec["leaseTransitions"].as_i64().unwrap_or(0);
            spec["leaseTransitions"] = json!(transitions.saturating_add(changes_hands.into()));
            spec["acquireTime"] = json!(now);
            self.claimed_at = Some(now.clone());
        }
        spec["holderIdentity"] = json!(self.rules.identity);
        spec["leaseDurationSeconds"] = json!(self.rules.lease_duration.as_secs_f64().ceil() as u64);
        spec["renewTime"] = json!(now);
        lease
    }

    async fn vacate(&self) -> Result<(), Failure> {
        let found = lease::read(&self.api, &self.rules.lease).await?;
        let Some(mut lease) = found.filter(|lease| self.is_ours(&lease["spec"])) else {
            return Ok(());
        };
        let spec = &mut lease["spec"];
        spec["holderIdentity"] = json!("");
        spec["leaseDurationSeconds"] = json!(1);
        spec["renewTime"] = json!(wall_clock());
        lease::write(&self.api, &self.rules.lease, &lease, true).await
    }
}

/// The time as a Lease holds it, with exactly six decimals.
fn wall_clock() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
