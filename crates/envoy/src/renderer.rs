//! From changes of the model to changes of resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use isoline_base::{ObjectRef, Str};
use isoline_model::{Action, Certificate, Cluster, Contribution, Delta, Route, ServicePort};
use isoline_resource::{Change, ResourceId, ResourceType};

use crate::host::Round;
use crate::layout::Layout;
use crate::pool::{Pool, Swap};
use crate::{Settings, blame, encode, names};

/// The resources of one gateway, kept up to date with its contributions.
pub struct Renderer {
    settings: Settings,
    round: Round,
    layouts: BTreeMap<Str, Layout>,
    clusters: Pool<Cluster>,
    secrets: Pool<Certificate>,
    /// How many clusters each service port has.
    targets: HashMap<ServicePort, u32>,
    precedents: blame::Precedents,
}

/// What one flush changed.
#[derive(Debug, Default)]
pub struct Output {
    /// At most one for each resource.
    pub changes: Vec<Change>,
    /// The service ports that gained their first cluster, and now need an assignment.
    pub wanted: Vec<ServicePort>,
    /// The service ports that lost their last cluster.
    pub released: Vec<ServicePort>,
}

impl Renderer {
    /// A gateway with no contributions.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            round: 0,
            layouts: BTreeMap::new(),
            clusters: Pool::default(),
            secrets: Pool::default(),
            targets: HashMap::new(),
            precedents: blame::Precedents::default(),
        }
    }

    /// Notes a change, all of which belongs to this gateway. Nothing is encoded until the flush.
    pub fn apply(&mut self, delta: &Delta) {
        delta.removed.iter().for_each(|contribution| self.remove(contribution));
        delta.added.iter().for_each(|contribution| self.add(contribution));
    }

    /// The net effect of the deltas since the last flush.
    ///
    /// The first flush also gives what every Envoy has: the listeners for statistics, health and
    /// the admin interface, and the runtime layer.
    pub fn flush(&mut self) -> Output {
        let is_first = self.round == 0;
        // Zero stands for never.
        self.round = self.round.checked_add(1).unwrap_or(1);
        let mut output = Output::default();
        if is_first {
            output.changes.push(Change::Put(encode::runtime::layer()));
            output.changes.extend(encode::admin::listeners(&self.settings).map(Change::Put));
        }
        for Swap { name, new, .. } in self.secrets.flush() {
            output.changes.push(match new {
                Some(certificate) => Change::Put(encode::tls::secret(name, &certificate)),
                None => Change::Remove(ResourceId { kind: ResourceType::Secret, name }),
            });
        }
        self.flush_clusters(&mut output);
        self.layouts.retain(|_, layout| {
            layout.flush(self.round, &mut output.changes);
            !layout.is_unused()
        });
        output
    }

    /// The objects that a resource which Envoy rejected with `envoy_message` came from, sorted.
    ///
    /// For a table or a listener that objects share, these are the objects with the regex or the
    /// hosts that the message names, or else the few whose change first drew it, or else none.
    pub fn blame(&self, id: &ResourceId, envoy_message: &str) -> Vec<ObjectRef> {
        blame::culprits(self.layouts.values(), &self.precedents, id, envoy_message)
    }

    fn add(&mut self, contribution: &Arc<Contribution>) {
        for cluster in contribution.routes.iter().flat_map(|route| clusters_of(route)) {
            self.clusters.acquire(names::cluster(cluster), cluster);
        }
        if let Some(tls) = &contribution.tls {
            self.secrets.acquire(names::secret(&tls.certificate.secret), &tls.certificate);
        }
        let listener = &contribution.listener;
        let layout = self.layouts.entry(listener.name.clone());
        let new = || Layout::new(listener.clone(), self.settings.turnover);
        layout.or_insert_with(new).add(contribution);
    }

    fn remove(&mut self, contribution: &Arc<Contribution>) {
        for cluster in contribution.routes.iter().flat_map(|route| clusters_of(route)) {
            self.clusters.release(names::cluster(cluster), cluster);
        }
        if let Some(tls) = &contribution.tls {
            self.secrets.release(names::secret(&tls.certificate.secret), &tls.certificate);
        }
        if let Some(layout) = self.layouts.get_mut(&contribution.listener.name) {
            layout.remove(contribution);
        }
    }

    fn flush_clusters(&mut self, output: &mut Output) {
        let mut gains = BTreeMap::<ServicePort, i32>::new();
        for Swap { name, old, new } in self.clusters.flush() {
            for (cluster, step) in [(&old, -1), (&new, 1)] {
                if let Some(cluster) = cluster {
                    *gains.entry(cluster.target.clone()).or_default() += step;
                }
            }
            output.changes.push(match new {
                Some(cluster) => Change::Put(encode::cluster::cluster(name, &cluster)),
                None => Change::Remove(ResourceId { kind: ResourceType::Cluster, name }),
            });
        }
        for (target, gain) in gains {
            let before = self.targets.remove(&target).unwrap_or(0);
            let after = before.saturating_add_signed(gain);
            if after > 0 {
                self.targets.insert(target.clone(), after);
            }
            match (before, after) {
                (0, 1..) => output.wanted.push(target),
                (1.., 0) => output.released.push(target),
                _ => {}
            }
        }
    }
}

pub(crate) fn clusters_of(route: &Route) -> impl Iterator<Item = &Arc<Cluster>> {
    let backends = match &route.action {
        Action::Forward(forward) => &*forward.backends,
        Action::RedirectToHttps | Action::Respond(_) => &[],
    };
    backends.iter().map(|backend| &backend.cluster)
}
