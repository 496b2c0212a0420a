//! One line in the log for each cause of failure, however many requests meet it.

use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Fault, Resource};

/// Longer than any deadline plus a backoff, so that a lasting cause is never taken for a new one.
const QUIET: Duration = Duration::from_secs(90);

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
}

impl Complaints {
    pub(super) fn new(server: String) -> Self {
        Self { server, last_met: Mutex::default(), last_absent: Mutex::default() }
    }

    pub(super) fn raise(&self, verb: &'static str, resource: &Resource, fault: &Fault) {
        tracing::debug!("cannot {verb} {resource}: {fault}");
        let cause = match fault {
            // Both are part of the protocol, and mend themselves.
            Fault::Expired | Fault::Conflict => return,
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
            Cause::Permission(..) => tracing::error!(
                "not permitted to {verb} {resource}; grant that verb in a role bound to Isoline's \
                 account; retrying ({fault})"
            ),
            Cause::Overload => tracing::warn!(
                "the API server at {server} asks Isoline to slow down; if this lasts, check its \
                 load and its priority and fairness settings; retrying"
            ),
            Cause::ServerError | Cause::Other(..) => {
                tracing::warn!("cannot {verb} {resource}: {fault}; retrying");
            }
        }
    }

    pub(super) fn note_absent(&self, resource: &Resource) {
        let plural = resource.plural;
        let before = self.last_absent.lock().insert(plural, Instant::now());
        if before.is_none_or(|said| said.elapsed() >= QUIET) {
            tracing::warn!(
                "the cluster has no CRD for {plural}, so there are none to serve; install the \
                 CRD to use them, with no need for a restart"
            );
        }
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
