//! What one status is and should be.

use std::sync::Arc;

use isoline_base::{Kind, Revision};
use isoline_model::Verdict;

use super::queue::{Lane, Ticket};
use super::shape::{Observed, Status};
use super::{Addresses, Digest};
use crate::backoff;

/// An object that has faults, or whose status is not known to be right.
#[derive(Default)]
pub(super) struct Entry {
    /// `None` if the object is gone.
    pub(super) observed: Option<Observed>,
    /// `None` unless the object is ours.
    pub(super) wanted: Option<Wanted>,
    pub(super) ticket: Option<Ticket>,
    /// Failures and repairs since the last verdict. They slow a fight with another controller.
    pub(super) setbacks: u8,
    /// Whether somebody may be waiting for its next write.
    pub(super) fresh: bool,
    pub(super) writing: bool,
    /// Whether the watch has shown a change since the write began.
    pub(super) overtaken: bool,
}

#[derive(Clone)]
pub(super) struct Wanted {
    pub(super) revision: Digest,
    pub(super) verdict: Digest,
    /// `None` for the usual verdict, which finds nothing.
    faults: Option<Arc<Verdict>>,
}

impl Wanted {
    pub(super) fn new(kind: Kind, verdict: Verdict) -> Self {
        let shown = kind != Kind::Ingress && !verdict.diagnostics.is_empty();
        Self {
            revision: Digest::of(&verdict.revision),
            verdict: Status::expressing(kind, &verdict).verdict_digest(kind),
            faults: shown.then(|| Arc::new(verdict)),
        }
    }

    /// The status for `revision`, which must be the one that was judged.
    pub(super) fn status(&self, kind: Kind, revision: Revision) -> Status {
        let faultless = Verdict { revision, diagnostics: Box::default(), conditions: None };
        Status::expressing(kind, self.faults.as_deref().unwrap_or(&faultless))
    }
}

impl Entry {
    /// The entry of an object whose status was [settled](Self::settled).
    pub(super) fn revived(observed: Observed) -> Self {
        let Observed { revision, verdict, .. } = observed;
        let wanted = Some(Wanted { revision, verdict, faults: None });
        Self { observed: Some(observed), wanted, setbacks: 1, ..Self::default() }
    }

    /// All that must be kept, if the status already gives the usual verdict and nobody disputes it.
    pub(super) fn settled(&self) -> Option<Observed> {
        let (observed, wanted) = (self.observed?, self.wanted.as_ref()?);
        let agreed = (observed.revision, observed.verdict) == (wanted.revision, wanted.verdict);
        let quiet = self.ticket.is_none() && !self.writing && self.setbacks <= 1;
        (agreed && quiet && wanted.faults.is_none()).then_some(observed)
    }

    pub(super) fn needs_write(&self, kind: Kind, addresses: Option<&Addresses>) -> bool {
        let (Some(observed), Some(wanted)) = (&self.observed, &self.wanted) else { return false };
        observed.revision == wanted.revision
            && (observed.verdict != wanted.verdict
                || addresses
                    .and_then(|known| known.on(kind))
                    .is_some_and(|(_, digest)| *digest != observed.addresses))
    }

    pub(super) fn setback(&mut self) -> Lane {
        let delay = backoff::delay(self.setbacks);
        self.setbacks = self.setbacks.saturating_add(1);
        Lane::Delayed(delay)
    }
}
