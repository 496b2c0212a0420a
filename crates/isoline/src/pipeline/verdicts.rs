//! Logs and counts what changes in the verdicts.

use isoline_base::{ObjectRef, Table};
use isoline_model::{Diagnostic, Report, Verdict};

use super::metrics::Metrics;

pub(super) struct Verdicts {
    /// Only those that have a diagnostic.
    last: Table<ObjectRef, Verdict>,
    metrics: Metrics,
}

impl Verdicts {
    pub fn new(metrics: Metrics) -> Self {
        Self { last: Table::default(), metrics }
    }

    pub fn faulty(&self) -> impl Iterator<Item = &ObjectRef> {
        self.last.iter().map(|(object, _)| object)
    }

    pub fn faults_of(&self, object: &ObjectRef) -> &[Diagnostic] {
        self.last.get(object).map_or(&[], |verdict| &verdict.diagnostics)
    }

    pub fn note(&mut self, Report { object, verdict }: &Report) {
        let before = self.last.remove(object);
        if let Some(before) = &before {
            self.metrics.count_faulty(object.kind, before.standing(), -1);
        }
        let Some(verdict) = verdict else { return };
        if verdict.diagnostics.is_empty() {
            if before.is_some() {
                tracing::info!(%object, "no faults remain");
            }
            return;
        }
        let known = before.as_ref().map_or(&[][..], |before| &before.diagnostics);
        for new in verdict.diagnostics.iter().filter(|each| known.binary_search(each).is_err()) {
            tracing::warn!(%object, reason = %new.reason, "{}", new.message);
        }
        self.metrics.count_faulty(object.kind, verdict.standing(), 1);
        self.last.insert(object.clone(), verdict.clone());
    }
}
