//! One spell as the leader.

use std::convert::Infallible;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_base::Key;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::keeper::Keeper;
use super::manifest::Part;
use super::seen::{Observer, Seen};
use super::{Phase, Provisioner, authority, mark};
use crate::api::{Fault, escape};
use crate::backoff::Backoff;
use crate::election::Mandate;
use crate::source::Watcher;

/// How many fleets are worked on at once.
const CONCURRENCY: usize = 8;

/// What the keepers of one term share.
pub(super) struct Term {
    pub provisioner: Arc<Provisioner>,
    pub mandate: Mandate,
    pub seen: Arc<Seen>,
    pub turns: Semaphore,
}

/// A keeper's name, and the end at which it heard of changes.
type Retired = (Key, watch::Receiver<()>);

/// Returns when the mandate is lost.
pub(super) async fn serve(provisioner: &Arc<Provisioner>, mandate: &mut Mandate) {
    let term = Arc::new(Term {
        provisioner: provisioner.clone(),
        mandate: mandate.clone(),
        seen: Arc::default(),
        turns: Semaphore::new(CONCURRENCY),
    });
    let (mut watches, mut keepers) = (JoinSet::new(), JoinSet::new());
    tokio::select! {
        () = mandate.lost() => {}
        never = work(&term, &mut watches, &mut keepers) => match never {},
    }
    *provisioner.fleets.dirty.names.lock() = None;
    watches.shutdown().await;
    // Each withdraws its news as it goes, which would be stale by the next term.
    keepers.shutdown().await;
}

async fn work(
    term: &Arc<Term>,
    watches: &mut JoinSet<Infallible>,
    keepers: &mut JoinSet<Retired>,
) -> Infallible {
    let provisioner = &term.provisioner;
    let Provisioner { api, scope, fleets, controller, .. } = &**provisioner;
    let selector = format!("{}={}", mark::CONTROLLER_LABEL, mark::controller_value(controller));
    tokio::select! {
        biased;
        () = fleets.reaches(Phase::InUse) => {}
        true = has_leftovers(provisioner, &selector) => {}
    }
    *fleets.dirty.names.lock() = Some(HashSet::new());
    watches.spawn(authority::keep(provisioner.clone(), term.mandate.clone()));
    for (part, namespace) in Part::ALL.iter().flat_map(|&it| scope.parts().map(move |ns| (it, ns)))
    {
        let resource = part.resource(namespace.clone());
        let observer = Observer::new(provisioner.clone(), term.seen.clone(), (part, namespace));
        watches.spawn(Watcher::labelled(api, resource, &selector, observer).run());
    }

    let mut bells = HashMap::<Key, watch::Sender<()>>::new();
    loop {
        tokio::select! {
            () = fleets.dirty.wake.notified() => {}
            Some(ended) = keepers.join_next() => {
                let (name, bell) = ended.unwrap_or_else(|bug| std::panic::resume_unwind(bug.into_panic()));
                if bell.has_changed().unwrap_or(false) {
                    fleets.dirty.add([name.clone()]);
                }
                bells.remove(&name);
            }
        }
        let names = fleets.dirty.names.lock().replace(HashSet::new());
        for name in names.into_iter().flatten() {
            let bell = bells.entry(name.clone()).or_insert_with(|| {
                let (bell, heard) = watch::channel(());
                keepers.spawn(Keeper::new(term.clone(), name).run(heard));
                bell
            });
            bell.send_replace(());
        }
    }
}

/// Whether a fleet remains whose Gateway went while no replica led. Its ServiceAccount is made
/// first and removed last. Without the right to list those, no fleet can have been made.
async fn has_leftovers(provisioner: &Provisioner, selector: &str) -> bool {
    let mut backoff = Backoff::default();
    for namespace in provisioner.scope.parts() {
        let accounts = Part::ServiceAccount.resource(namespace).collection();
        let path = format!("{accounts}?labelSelector={}", escape(selector));
        let list = loop {
            match provisioner.api.get(&path).await {
                Ok(json) => break serde_json::from_slice(&json).unwrap_or_default(),
                Err(Fault::Forbidden(_)) => break Value::Null,
                Err(fault) => sleep(backoff.after(&fault)).await,
            }
        };
        if list["items"].get(0).is_some() {
            return true;
        }
    }
    false
}
