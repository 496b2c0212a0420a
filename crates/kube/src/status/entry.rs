//! What one status is and should be.

use std::sync::Arc;

use isoline_base::{Kind, Revision};
use isoline_model::{Conditions, Verdict};

use super::gateway::{Part, Statement, has_conditions, has_parents};
use super::queue::{Lane, Ticket};
use super::shape::{Observed, Status};
use super::{Addresses, Digest};
use crate::backoff;

/// An object that has faults or conditions, or whose status is not known to be right.
#[derive(Default)]
pub(super) struct Entry {
    /// `None` if the object is gone.
    pub(super) observed: Option<Observed>,
    /// `None` unless the object is ours.
    pub(super) wanted: Option<Wanted>,
    /// A digest of what the last write left, if that fell short: a list was full, or the CRD pruned
    /// a field. Writing again would do no better.
    pub(super) nearest: Option<Digest>,
    pub(super) ticket: Option<Ticket>,
    /// Failures and repairs since the last verdict. They slow a fight with another controller.
    pub(super) setbacks: u8,
    /// Whether somebody may be waiting for its next write.
    pub(super) fresh: bool,
    pub(super) writing: bool,
    /// Whether the watch has shown a change since the write began.
    pub(super) overtaken: bool,
}

const _: () = assert!(size_of::<Entry>() <= 80);

#[derive(Clone)]
pub(super) struct Wanted {
    pub(super) revision: Digest,
    pub(super) verdict: Digest,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// No faults, or for a route or a policy no entries of ours.
    Usual,
    Faults(Arc<Verdict>),
    /// The compiler's own value, which all objects that fare alike share.
    Conditions(Arc<Conditions>),
    Stated(Arc<Statement>),
}

impl Wanted {
    /// `None` if `verdict` has nothing to say.
    pub(super) fn new(kind: Kind, verdict: Verdict) -> Option<Self> {
        if has_conditions(kind) {
            return Some(Self::of_part(verdict.revision, Content::Conditions(verdict.conditions?)));
        }
        let shown = kind != Kind::Ingress && !verdict.diagnostics.is_empty();
        Some(Self {
            revision: Digest::of(&verdict.revision),
            verdict: Status::expressing(kind, &verdict).verdict_digest(kind),
            content: if shown { Content::Faults(Arc::new(verdict)) } else { Content::Usual },
        })
    }

    pub(super) fn stating(revision: Revision, statement: Statement) -> Self {
        Self::of_part(revision, Content::Stated(Arc::new(statement)))
    }

    /// For a route or a policy that is not ours.
    pub(super) fn withdrawal(revision: Digest) -> Self {
        Self { revision, verdict: Part::default().digest(), content: Content::Usual }
    }

    fn of_part(revision: Revision, content: Content) -> Self {
        let verdict = content.part(revision).digest();
        Self { revision: Digest::of(&revision), verdict, content }
    }

    pub(super) fn identity(&self) -> (Digest, Digest) {
        (self.revision, self.verdict)
    }

    /// Contour's status for `revision`, which must be the one that was judged.
    pub(super) fn status(&self, kind: Kind, revision: Revision) -> Status {
        match &self.content {
            Content::Faults(verdict) => Status::expressing(kind, verdict),
            _ => {
                let faultless = Verdict { revision, diagnostics: Box::default(), conditions: None };
                Status::expressing(kind, &faultless)
            }
        }
    }

    /// The same for Gateway API.
    pub(super) fn part(&self, revision: Revision) -> Part {
        self.content.part(revision)
    }
}

impl Content {
    fn part(&self, Revision { generation, .. }: Revision) -> Part {
        match self {
            Self::Usual | Self::Faults(_) => Part::default(),
            Self::Conditions(conditions) => Part::expressing(conditions, &[], generation),
            Self::Stated(it) => Part::expressing(&it.conditions, &it.addresses, generation),
        }
    }
}

impl Entry {
    /// The entry of an object whose status was [settled](Self::settled).
    pub(super) fn revived(observed: Observed) -> Self {
        let Observed { revision, verdict, .. } = observed;
        let wanted = Some(Wanted { revision, verdict, content: Content::Usual });
        Self { observed: Some(observed), wanted, setbacks: 1, ..Self::default() }
    }

    /// Notes the object as the watch has it, or with `None` that it is gone.
    pub(super) fn observe(&mut self, kind: Kind, observed: Option<Observed>) {
        (self.observed, self.overtaken) = (observed, true);
        // A withdrawal stands for every revision, until there is a verdict.
        if has_parents(kind)
            && self.wanted.as_ref().is_some_and(|it| matches!(it.content, Content::Usual))
        {
            self.wanted = observed.map(|observed| Wanted::withdrawal(observed.revision));
        }
    }

    pub(super) fn want(&mut self, wanted: Option<Wanted>) {
        if self.wanted.as_ref().map(Wanted::identity) != wanted.as_ref().map(Wanted::identity) {
            // The first verdict on an object that was there at the start is no news.
            self.fresh |= self.wanted.is_some();
            (self.wanted, self.nearest, self.setbacks) = (wanted, None, 0);
        }
    }

    /// Notes what a write of `attempted` left.
    pub(super) fn note_write(&mut self, kind: Kind, attempted: &Wanted, left: Option<Observed>) {
        let still_wanted = self.wanted.as_ref().map(Wanted::identity) == Some(attempted.identity());
        let short =
            left.filter(|it| it.revision == attempted.revision && it.verdict != attempted.verdict);
        self.nearest =
            short.filter(|_| still_wanted && has_conditions(kind)).map(|it| Digest::of(&it));
        // The watch may know of something newer. If it only lags, another attempt finds out.
        if !self.overtaken {
            self.observed = left;
        }
    }

    /// All that must be kept, if the status already gives the usual verdict and nobody disputes it.
    pub(super) fn settled(&self) -> Option<Observed> {
        let (observed, wanted) = (self.observed?, self.wanted.as_ref()?);
        let agreed = (observed.revision, observed.verdict) == wanted.identity();
        let quiet = self.ticket.is_none() && !self.writing && self.setbacks <= 1;
        (agreed && quiet && matches!(wanted.content, Content::Usual)).then_some(observed)
    }

    pub(super) fn needs_write(&self, kind: Kind, addresses: Option<&Addresses>) -> bool {
        let (Some(observed), Some(wanted)) = (&self.observed, &self.wanted) else { return false };
        observed.revision == wanted.revision
            && self.nearest.is_none_or(|nearest| nearest != Digest::of(observed))
            && (observed.verdict != wanted.verdict
                || addresses
                    .and_then(|known| known.on(kind))
                    .is_some_and(|(_, digest)| *digest != observed.surroundings))
    }

    pub(super) fn setback(&mut self) -> Lane {
        let delay = backoff::delay(self.setbacks);
        self.setbacks = self.setbacks.saturating_add(1);
        Lane::Delayed(delay)
    }
}
