//! One line in the log for each cause of failure, however many requests meet it.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Fault, Resource};

/// Longer than any deadline plus a backoff, so that a lasting cause is never taken for a new one.
const QUIET: Duration = Duration::from_secs(90);
const GATHERING: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Unreachable,
    Credentials,
    Overload,
    ServerError,
    Permission(&'static str, &'static str),
    Other(&'static str, &'static str),
}

pub(super) struct Complaints {
    server: String,
    last_met: Mutex<HashMap<Cause, Instant>>,
    last_absent: Mutex<HashMap<&'static str, Instant>>,
    /// Missing permissions that are about to be logged.
    denied: Arc<Mutex<Vec<String>>>,
}

impl Complaints {
    pub(super) fn new(server: String) -> Self {
        Self {
            server,
            last_met: Mutex::default(),
            last_absent: Mutex::default(),
            denied: Arc::default(),
        }
    }

    pub(super) fn raise(&self, verb: &'static str, resource: &Resource, fault: &Fault) {
        tracing::debug!("cannot {verb} {resource}: {fault}");
        let cause = match fault {
            // These are routine, and mend themselves.
            Fault::Expired | Fault::Conflict | Fault::Interrupted => return,
            Fault::Unreachable(_) | Fault::Silent => Cause::Unreachable,
            Fault::Unauthorized => Cause::Credentials,
            Fault::Throttled { .. } => Cause::Overload,
            Fault::Refused { code: 500.., .. } => Cause::ServerError,
            Fault::Forbidden(_) => Cause::Permission(verb, resource.plural),
            _ => Cause::Other(verb, resource.plural),
        };
        if self.last_met.lock().insert(cause, Instant::now()).is_some() {
            return;
        }
        let server = &self.server;
        match cause {
            Cause::Unreachable => tracing::error!(
                "cannot reach the API server at {server}: {fault}; check that it is running, and \
                 its address and certificate authority; retrying"
            ),
            Cause::Credentials => tracing::error!(
                "the API server at {server} refuses Isoline's credentials; renew the token or \
                 certificate in the kubeconfig or service account; retrying"
            ),
            Cause::Permission(..) => self.gather_denial(format!("{verb} {resource}"), fault),
            Cause::Overload => tracing::warn!(
                "the API server at {server} asks Isoline to slow down; if this lasts, check its \
                 load and its priority and fairness settings; retrying"
            ),
            Cause::ServerError | Cause::Other(..) => {
                tracing::warn!("cannot {verb} {resource}: {fault}; retrying");
            }
        }
    }

    /// A missing role denies every kind at once, and deserves one line for them all.
    fn gather_denial(&self, action: String, fault: &Fault) {
        let mut denied = self.denied.lock();
        denied.push(action);
        if denied.len() > 1 {
            return;
        }
        let (denied, example) = (self.denied.clone(), fault.to_string());
        tokio::spawn(async move {
            tokio::time::sleep(GATHERING).await;
            let mut actions = std::mem::take(&mut *denied.lock());
            actions.sort();
            tracing::error!(
                "not permitted to {}; grant this in a role bound to Isoline's account; retrying \
                 ({example})",
                actions.join(", nor to ")
            );
        });
    }

    pub(super) fn is_newly_lacking(&self, resource: &Resource) -> bool {
        let before = self.last_absent.lock().insert(resource.plural, Instant::now());
        before.is_none_or(|said| said.elapsed() >= QUIET)
    }

    /// Forgets the causes that have stopped, so that their return is logged.
    pub(super) fn withdraw_old(&self) {
        let mut last_met = self.last_met.lock();
        let before = last_met.len();
        last_met.retain(|_, met| met.elapsed() < QUIET);
        if before > 0 && last_met.is_empty() {
            tracing::info!("no request to the API server has failed for {QUIET:?}");
        }
    }
}
