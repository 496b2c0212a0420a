//! A text that replicas share: an annotation on a Lease, changed by compare-and-swap.

use std::time::Duration;

use isoline_base::Key;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::api::{Api, Fault, Resource};
use crate::lease::{self, Failure};

const ANNOTATION: &str = "isoline-replicas";
/// For a whole update, conflicts included. What it would write is soon out of date.
const DEADLINE: Duration = Duration::from_secs(3);
const ATTEMPTS: u64 = 5;

/// The text on one Lease. It needs only get, create and update.
pub struct Note {
    api: Api,
    leases: Resource,
    key: Key,
    has_worked: bool,
}

/// Why a [`Note`] was not updated.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoteError {
    /// A permission is missing, and always has been. This has not been logged.
    #[error("its role does not allow it to {verb} the Lease {lease}")]
    Forbidden {
        /// What was refused.
        verb: &'static str,
        /// The Lease.
        lease: Key,
    },
    /// The edit gave no text.
    #[error("there was nothing to write")]
    Declined,
    /// A later attempt may work. The cause has been counted and logged.
    #[error("the Lease cannot be updated for now")]
    Unavailable,
}

impl Note {
    pub(crate) fn new(api: Api, key: Key) -> Self {
        Self { api, leases: Resource::leases(key.namespace.clone()), key, has_worked: false }
    }

    /// Replaces the text, which is empty at first, with what `edit` makes of it. After a conflict,
    /// `edit` is called again. It takes at most 3 s.
    pub async fn update(
        &mut self,
        mut edit: impl FnMut(&str) -> Option<String>,
    ) -> Result<(), NoteError> {
        let attempts = async {
            for attempt in 1..ATTEMPTS {
                match self.swap(&mut edit).await {
                    Err((_, Fault::Conflict)) => {
                        sleep(Duration::from_millis(fastrand::u64(..50 * attempt))).await;
                    }
                    outcome => return outcome,
                }
            }
            self.swap(&mut edit).await
        };
        match timeout(DEADLINE, attempts).await {
            Ok(Ok(true)) => {
                self.has_worked = true;
                Ok(())
            }
            Ok(Ok(false)) => Err(NoteError::Declined),
            // An API server that is restarting also answers 403, until it has read the roles.
            Ok(Err((verb, Fault::Forbidden(_)))) if !self.has_worked => {
                Err(NoteError::Forbidden { verb, lease: self.key.clone() })
            }
            Ok(Err((verb, fault))) => {
                self.api.complain(verb, &self.leases, &fault);
                Err(NoteError::Unavailable)
            }
            // Too short a wait to call the server unreachable, or to drop everybody's connections.
            Err(_) => {
                self.api.metrics.count_fault(Fault::Silent.label());
                tracing::debug!("no answer in time about the Lease {}", self.key);
                Err(NoteError::Unavailable)
            }
        }
    }

    /// False if `edit` declines.
    async fn swap(&self, edit: &mut impl FnMut(&str) -> Option<String>) -> Result<bool, Failure> {
        let found = lease::read(&self.api, &self.key).await?;
        let exists = found.is_some();
        let mut lease = found.unwrap_or_else(|| lease::blank(&self.key));
        let annotations = &mut lease["metadata"]["annotations"];
        let Some(text) = edit(annotations.get(ANNOTATION).and_then(Value::as_str).unwrap_or(""))
        else {
            return Ok(false);
        };
        if !annotations.is_object() {
            *annotations = json!({});
        }
        annotations[ANNOTATION] = Value::String(text);
        lease::write(&self.api, &self.key, &lease, exists).await.map(|()| true)
    }
}
