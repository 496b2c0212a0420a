//! Adds Envoy's rejections to the compiler's verdicts, and logs and counts what changes in them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use hashbrown::HashMap;
use isoline_base::{ObjectRef, Table};
use isoline_envoy::Renderer;
use isoline_model::{Diagnostic, Reason, Report, Topic, Verdict};
use isoline_resource::{ResourceId, ResourceType};
use isoline_xds::Rejection;

use super::metrics::Metrics;

/// Each takes a scan of the model. Any further rejection is only logged and counted.
const MOST_BLAMED: usize = 64;

pub(super) struct Verdicts {
    /// Only those that have a diagnostic.
    last: Table<ObjectRef, Verdict>,
    rejected: BTreeMap<ObjectRef, BTreeSet<Diagnostic>>,
    /// Whom each standing rejection was traced to.
    culprits: HashMap<(ResourceId, String), Vec<ObjectRef>>,
    /// What the other replicas' Envoys reject.
    pub hearsay: Vec<Rejection>,
    metrics: Metrics,
}

impl Verdicts {
    pub fn new(metrics: Metrics) -> Self {
        let (last, rejected, culprits, hearsay) = Default::default();
        Self { last, rejected, culprits, hearsay, metrics }
    }

    /// Takes `rejections` as all that now stand here, and returns the objects that this affects.
    pub fn blame(&mut self, rejections: &[Rejection], renderer: &Renderer) -> BTreeSet<ObjectRef> {
        let before = mem::take(&mut self.rejected);
        let known = mem::take(&mut self.culprits);
        for Rejection { id, message } in rejections.iter().chain(&self.hearsay).take(MOST_BLAMED) {
            let text = format_args!("Envoy rejected {id}: {message}");
            let diagnostic = Diagnostic::new(Topic::EnvoyError, Reason::RejectedByEnvoy, text);
            let mut culprits = renderer.blame(id, message);
            let rejection = (id.clone(), message.clone());
            // A rejection stands until Envoy has taken the mended table, and must not meanwhile
            // pass to whoever is left in it.
            if let Some(earlier) = known.get(&rejection)
                && matches!(id.kind, ResourceType::Routes | ResourceType::Listener)
            {
                culprits.retain(|object| earlier.contains(object));
            }
            for object in &culprits {
                self.rejected.entry(object.clone()).or_default().insert(diagnostic.clone());
            }
            self.culprits.insert(rejection, culprits);
        }
        (before.keys().chain(self.rejected.keys()))
            .filter(|object| before.get(*object) != self.rejected.get(*object))
            .cloned()
            .collect()
    }

    /// Makes a report from the compiler fit to be written.
    pub fn complete(&mut self, Report { object, verdict }: &mut Report) {
        if let (Some(verdict), Some(rejections)) = (verdict.as_mut(), self.rejected.get(object)) {
            let all: BTreeSet<_> = verdict.diagnostics.iter().chain(rejections).cloned().collect();
            verdict.diagnostics = all.into_iter().collect();
        }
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
