//! Where things in the model came from, for those who ask.

use std::collections::BTreeSet;
use std::sync::Arc;

use isoline_base::{ObjectRef, Str};
use isoline_model::Contribution;

use super::Compiler;
use crate::gateway;

impl Compiler {
    /// The HTTPProxies whose includes lead to `contribution`, from the root down.
    pub fn includers(&self, contribution: &Arc<Contribution>) -> Vec<ObjectRef> {
        let mut nodes = self.units_of(&contribution.origin).map(|id| &self.nodes[id]);
        let own = nodes.find(|it| it.contributions.iter().any(|it| Arc::ptr_eq(it, contribution)));
        own.into_iter().flat_map(|node| node.unit.includers()).collect()
    }

    /// The objects that have a diagnostic, but for orphans, which no unit compiles. Takes a scan.
    pub fn faulty_objects(&self) -> BTreeSet<ObjectRef> {
        // Gateway API's faults are among its conditions.
        let suspects = self.nodes.values().filter_map(|node| {
            node.unit.object().filter(|it| !node.diagnostics.is_empty() || gateway::judges(it.kind))
        });
        let mut faulty: BTreeSet<_> = suspects.collect();
        faulty.retain(|it| self.verdict(it).is_some_and(|it| !it.diagnostics.is_empty()));
        faulty
    }

    /// The hosts that a route object is meant for, whether or not it serves them.
    pub fn hosts_claimed_by(&self, object: &ObjectRef) -> Vec<Str> {
        let mut hosts = self.store.hosts_written_in(object);
        for node in self.units_of(object).map(|id| &self.nodes[id]) {
            hosts.extend(node.unit.scope().map(|scope| scope.host().clone()));
            hosts.extend(node.contributions.iter().map(|it| it.host.clone()));
        }
        hosts
    }
}
