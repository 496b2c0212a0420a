//! Keeps the objects of one name as their Gateway wants them, or removes them.
//!
//! What the watches show decides only that nothing is amiss. Every write follows a fresh read, and
//! is conditional on it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::Method;
use isoline_base::{Key, Kind};
use isoline_model::{Fleet, FleetPlan};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_64;

use super::authority::View;
use super::manifest::{self, Blueprint, Part};
use super::mark::Mark;
use super::mend::{is_beyond_repair, mend};
use super::outlook::{outlook, unseen};
use super::term::Term;
use super::{Setback, text};
use crate::api::{Fault, Resource};
use crate::rate::Rate;
use crate::status::FleetStatus;

/// How often an identity's age is checked, in memory. It has weeks to spare.
const BETWEEN_CHECKS: Duration = Duration::from_secs(6 * 60 * 60);
const FIRST_RETRY: Duration = Duration::from_millis(100);
/// No watch shows that a role was granted, or that somebody else's object is gone.
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub(super) struct Keeper {
    term: Arc<Term>,
    name: Key,
    /// The Gateway of which the status board has news.
    told: Option<Key>,
    /// For each part, a digest of the manifest and of what the API server last made of it. A
    /// webhook's changes would otherwise be repaired without end.
    settled: [Option<u64>; 4],
    /// Keeps a quarrel with another controller to one round a second.
    rate: Rate,
}

impl Keeper {
    pub fn new(term: Arc<Term>, name: Key) -> Self {
        let rate = Rate::new(Some(1.0), Some(20));
        Self { term, name, told: None, settled: [None; 4], rate }
    }

    /// Returns when there is neither a Gateway nor an object.
    pub async fn run(mut self, mut bell: watch::Receiver<()>) -> (Key, watch::Receiver<()>) {
        let term = self.term.clone();
        let (mut retry, mut last) = (FIRST_RETRY, Ok(()));
        loop {
            self.rate.ready().await;
            let turn = term.turns.acquire().await;
            bell.mark_unchanged();
            let fleet = term.provisioner.fleets.get(&self.name);
            let outcome = Box::pin(self.pass(fleet.as_deref())).await;
            drop(turn);
            if outcome.is_ok() && fleet.is_none() {
                return (self.name.clone(), bell);
            }
            if outcome != last {
                retry = FIRST_RETRY;
                self.log(&outcome);
            }
            let wait = if outcome.is_ok() { BETWEEN_CHECKS } else { retry };
            if timeout(wait.mul_f64(0.5 + fastrand::f64() / 2.0), bell.changed()).await.is_err() {
                retry = (retry * 2).min(LONGEST_RETRY);
            }
            last = outcome;
        }
    }

    fn log(&self, outcome: &Result<(), Setback>) {
        // A missing permission is logged once for all fleets.
        if let Err(Setback::Lasting(why)) = outcome
            && !why.starts_with(super::NOT_PERMITTED)
        {
            tracing::warn!(fleet = %self.name, "cannot provision a Gateway's Envoys: {why}");
        }
    }

    async fn pass(&mut self, fleet: Option<&Fleet>) -> Result<(), Setback> {
        let seen = self.term.seen.objects(&self.name);
        let Some(fleet) = fleet else {
            self.withdraw();
            return self.clear(&mut seen?, None).await;
        };
        if let Err(Setback::Lasting(why)) = &seen {
            self.tell(fleet, unseen(fleet, why.clone()));
        }
        let mut objects = seen?;
        let outcome = self.tend(fleet, &mut objects).await;
        let obstacle = match &outcome {
            Ok(()) => None,
            Err(Setback::Lasting(why)) => Some(why.clone()),
            Err(Setback::Passing) => return outcome,
        };
        let [.., service, deployment] = objects.map(Option::unwrap_or_default);
        self.tell(fleet, outlook(fleet, &service, &deployment, obstacle));
        outcome
    }

    fn tell(&mut self, fleet: &Fleet, status: FleetStatus) {
        self.term.provisioner.board.set_fleet(&fleet.gateway, Some(status));
        self.told = Some(fleet.gateway.clone());
    }

    fn withdraw(&mut self) {
        if let Some(gateway) = self.told.take() {
            self.term.provisioner.board.set_fleet(&gateway, None);
        }
    }

    /// Leaves in `objects` the latest that is known of each part that is the fleet's.
    async fn tend(
        &mut self,
        fleet: &Fleet,
        objects: &mut [Option<Value>; 4],
    ) -> Result<(), Setback> {
        self.clear(objects, Some(fleet)).await?;
        let Some(plan) = manifest::plan(fleet) else {
            return self.renew(fleet, objects[Part::Secret as usize].as_ref()).await;
        };
        let outcome = self.build(fleet, plan, objects).await;
        if matches!(outcome, Err(Setback::Lasting(_))) {
            // The first obstacle is the one to report, and brings another pass.
            _ = self.renew(fleet, objects[Part::Secret as usize].as_ref()).await;
        }
        outcome
    }

    async fn build(
        &mut self,
        fleet: &Fleet,
        plan: &FleetPlan,
        objects: &mut [Option<Value>; 4],
    ) -> Result<(), Setback> {
        let provisioner = self.term.provisioner.clone();
        if self.name == provisioner.options.ca_secret {
            return Err(self.clash(Part::Secret));
        }
        let (controller, version) =
            (&provisioner.controller, self.served(Kind::Gateway).group_version);
        let blueprint = Blueprint::new(fleet, plan, version, controller, &provisioner.options);
        let blueprint = blueprint.map_err(Setback::Lasting)?;
        let mut outcome = Ok(());
        for (part, object) in Part::ALL.into_iter().zip(objects) {
            // After a failure, what exists is still repaired, but nothing is added to it.
            if outcome.is_ok() || object.is_some() {
                let kept = self.keep(fleet, &blueprint, part, object).await;
                outcome = outcome.and(kept);
            }
        }
        outcome
    }

    async fn keep(
        &mut self,
        fleet: &Fleet,
        blueprint: &Blueprint<'_>,
        part: Part,
        object: &mut Option<Value>,
    ) -> Result<(), Setback> {
        let provisioner = self.term.provisioner.clone();
        let mut wanted = blueprint.object(part);
        if let Some(seen) = object {
            self.add_credentials(part, fleet, Some(seen), &mut wanted)?;
            if !is_beyond_repair(part, seen, &wanted) && self.repair(part, seen, &wanted).is_none()
            {
                return Ok(());
            }
        }
        *object = provisioner.read(&self.resource(part), &self.name.name).await?;
        if let Some(stored) =
            object.take_if(|it| self.mark(it).is_none_or(|it| it.uid != fleet.uid))
        {
            let mark = self.mark(&stored).ok_or_else(|| self.clash(part))?;
            self.retire(part, &stored, &mark).await?;
            return Err(Setback::Passing);
        }
        self.add_credentials(part, fleet, object.as_ref(), &mut wanted)?;
        let next = match object {
            Some(stored) if is_beyond_repair(part, stored, &wanted) => {
                return self.delete(part, stored).await.and(Err(Setback::Passing));
            }
            Some(stored) => self.repair(part, stored, &wanted),
            // The garbage collector may be ahead of the compiler.
            None => match self.gateway(&fleet.gateway.name, &fleet.uid).await? {
                Some(gateway) if !is_going(&gateway) => Some(wanted.clone()),
                _ => return Err(Setback::Passing),
            },
        };
        let Some(next) = next else { return Ok(()) };
        self.rate.spend();
        let stored = provisioner.store(&self.term.mandate, &self.resource(part), &next).await?;
        let verb = if object.is_some() { "updated" } else { "created" };
        tracing::info!(gateway = %fleet.gateway, "{verb} the {part:?} {}", self.name.name);
        self.settled[part as usize] = Some(digest(&stored, &wanted));
        *object = Some(stored);
        Ok(())
    }

    /// What `stored` should become, if it should change.
    fn repair(&self, part: Part, stored: &Value, wanted: &Value) -> Option<Value> {
        let mended = mend(part, stored, &self.mark(stored)?, wanted);
        let differs =
            mended != *stored && self.settled[part as usize] != Some(digest(stored, wanted));
        differs.then_some(mended)
    }

    fn add_credentials(
        &self,
        part: Part,
        fleet: &Fleet,
        stored: Option<&Value>,
        wanted: &mut Value,
    ) -> Result<(), Setback> {
        if part != Part::Secret {
            return Ok(());
        }
        let view = self.term.provisioner.authority.borrow().clone();
        let authority = match view {
            View::Unknown | View::Missing => return Err(Setback::Passing),
            View::Blocked(why) => return Err(Setback::Lasting(why)),
            View::Sound(authority) => authority,
        };
        let entries = manifest::credentials(&authority, &fleet.uid, stored, SystemTime::now());
        let entries = entries.map_err(|error| Setback::Lasting(error.to_string()))?;
        for (name, value) in entries.as_object().into_iter().flatten() {
            wanted["data"][name] = value.clone();
        }
        Ok(())
    }

    /// A fleet that cannot be made as its Gateway asks runs on, so its identity must not run out.
    async fn renew(&mut self, fleet: &Fleet, secret: Option<&Value>) -> Result<(), Setback> {
        let Some(secret) = secret else { return Ok(()) };
        let mut renewed = secret.clone();
        self.add_credentials(Part::Secret, fleet, Some(secret), &mut renewed)?;
        if renewed != *secret {
            self.rate.spend();
            let Term { provisioner, mandate, .. } = &*self.term;
            provisioner.store(mandate, &self.resource(Part::Secret), &renewed).await?;
        }
        Ok(())
    }

    /// Removes the objects that are not `fleet`'s, from the cluster and from `objects`.
    async fn clear(
        &mut self,
        objects: &mut [Option<Value>; 4],
        fleet: Option<&Fleet>,
    ) -> Result<(), Setback> {
        let mut outcome = Ok(());
        for (part, object) in Part::ALL.into_iter().zip(objects).rev() {
            let mark = object.as_ref().and_then(|object| self.mark(object));
            let Some(mark) = mark.filter(|mark| fleet.is_none_or(|it| it.uid != mark.uid)) else {
                continue;
            };
            if let (Some(object), Ok(())) = (object.take(), &outcome) {
                outcome = self.retire(part, &object, &mark).await;
            }
        }
        outcome
    }

    /// Deletes `object` once the API server itself shows that its Gateway is gone or has left.
    async fn retire(&mut self, part: Part, object: &Value, mark: &Mark) -> Result<(), Setback> {
        if is_going(object) {
            return Ok(());
        }
        let provisioner = self.term.provisioner.clone();
        if let Some(gateway) = self.gateway(&mark.gateway, &mark.uid).await? {
            let name = text(&gateway["spec"]["gatewayClassName"]);
            let classes = self.served(Kind::GatewayClass);
            // A class that is misspelt, or yet to be applied, must not cost the Gateway its address.
            let class = provisioner.read(&classes, name).await?;
            if class.is_none_or(|it| it["spec"]["controllerName"] == *provisioner.controller) {
                return Err(Setback::Passing);
            }
        }
        self.delete(part, object).await
    }

    async fn gateway(&self, name: &str, uid: &str) -> Result<Option<Value>, Setback> {
        let gateway = self.term.provisioner.read(&self.served(Kind::Gateway), name).await?;
        Ok(gateway.filter(|gateway| gateway["metadata"]["uid"] == uid))
    }

    async fn delete(&mut self, part: Part, object: &Value) -> Result<(), Setback> {
        let Term { provisioner, mandate, .. } = &*self.term;
        if !mandate.holds() || is_going(object) {
            return Err(Setback::Passing);
        }
        let (resource, metadata) = (self.resource(part), &object["metadata"]);
        let only = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        let body = json!({"preconditions": only, "propagationPolicy": "Background"});
        let path = resource.object(&self.name.name);
        self.rate.spend();
        match provisioner.api.exchange(Method::DELETE, &path, body.to_string().into()).await {
            Ok(_) => tracing::info!("deleted the {part:?} {}", self.name),
            Err(Fault::NoObject) => {}
            Err(fault) => return Err(provisioner.setback("delete", &resource, fault)),
        }
        Ok(())
    }

    fn mark(&self, object: &Value) -> Option<Mark> {
        Mark::on(object, &self.term.provisioner.controller)
    }

    fn resource(&self, part: Part) -> Resource {
        part.resource(Some(self.name.namespace.clone()))
    }

    fn served(&self, kind: Kind) -> Resource {
        self.term.provisioner.api.served(kind, self.name.namespace.clone())
    }

    fn clash(&self, part: Part) -> Setback {
        Setback::Lasting(format!(
            "the {part:?} {} exists, and Isoline did not make it for this Gateway; remove it, or \
             give the Gateway another name",
            self.name
        ))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.withdraw();
    }
}

fn is_going(object: &Value) -> bool {
    object["metadata"].get("deletionTimestamp").is_some()
}

/// Covers all that [`mend`] may change.
fn digest(stored: &Value, wanted: &Value) -> u64 {
    let metadata = ["labels", "annotations", "ownerReferences"].map(|it| &stored["metadata"][it]);
    let content = ["spec", "data", "automountServiceAccountToken"].map(|it| &stored[it]);
    xxh3_64(json!([metadata, content, wanted]).to_string().as_bytes())
}
