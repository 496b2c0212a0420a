//! From changes of the model to changes of resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use isoline_base::{ObjectRef, Str};
use isoline_model::{Action, Certificate, Cluster, Contribution, Delta, Route, ServicePort};
use isoline_resource::{Change, ResourceId, ResourceType};

use crate::hosts::Hosts;
use crate::hosts::routes::Round;
use crate::hosts::site::shares_chain;
use crate::pool::{Pool, Swap};
use crate::{Advice, Settings, blame, encode, names};

/// The resources of one gateway, kept up to date with its contributions.
pub struct Renderer {
    settings: Settings,
    round: Round,
    listeners: BTreeMap<Str, Hosts>,
    clusters: Pool<Cluster>,
    secrets: Pool<Certificate>,
    /// How many clusters each service port has.
    targets: HashMap<ServicePort, u32>,
    precedents: blame::Precedents,
    has_advised: bool,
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
            listeners: BTreeMap::new(),
            clusters: Pool::default(),
            secrets: Pool::default(),
            targets: HashMap::new(),
            precedents: blame::Precedents::default(),
            has_advised: false,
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
        self.listeners.retain(|_, hosts| {
            hosts.flush(self.round, &mut output.changes);
            !hosts.is_unused()
        });
        output
    }

    /// Speaks up once, after the first flush at which the other layout would serve better.
    pub fn take_advice(&mut self) -> Option<Advice> {
        let listeners = self.listeners.values().filter(|_| !self.has_advised);
        let advice = listeners.filter_map(|hosts| Advice::on(hosts, self.settings.layout)).next();
        self.has_advised |= advice.is_some();
        advice
    }

    /// The objects that a resource which Envoy rejected with `envoy_message` came from, sorted.
    ///
    /// For a table or a listener that objects share, these are the objects with the regex or the
    /// hosts that the message names, or else the few whose change first drew it, or else none.
    pub fn blame(&self, id: &ResourceId, envoy_message: &str) -> Vec<ObjectRef> {
        blame::culprits(self.listeners.values(), &self.precedents, id, envoy_message)
    }

    fn add(&mut self, contribution: &Arc<Contribution>) {
        for cluster in contribution.routes.iter().flat_map(|route| clusters_of(route)) {
            self.clusters.acquire(names::cluster(cluster), cluster);
        }
        if let Some(certificate) = self.named_certificate(contribution) {
            self.secrets.acquire(names::secret(&certificate.secret), certificate);
        }
        let listener = &contribution.listener;
        let hosts = self.listeners.entry(listener.name.clone());
        hosts.or_insert_with(|| Hosts::new(listener.clone(), &self.settings)).add(contribution);
    }

    fn remove(&mut self, contribution: &Arc<Contribution>) {
        for cluster in contribution.routes.iter().flat_map(|route| clusters_of(route)) {
            self.clusters.release(names::cluster(cluster), cluster);
        }
        if let Some(certificate) = self.named_certificate(contribution) {
            self.secrets.release(names::secret(&certificate.secret), certificate);
        }
        if let Some(hosts) = self.listeners.get_mut(&contribution.listener.name) {
            hosts.remove(contribution);
        }
    }

    /// The certificate that goes by its Secret's name. One on the shared chain goes by its host.
    fn named_certificate<'a>(
        &self,
        contribution: &'a Contribution,
    ) -> Option<&'a Arc<Certificate>> {
        let Contribution { listener, host, tls, .. } = contribution;
        let tls = tls.as_ref()?;
        (!shares_chain(self.settings.layout, listener, host, tls)).then_some(&tls.certificate)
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
        _ => &[],
    };
    backends.iter().map(|backend| &backend.cluster)
}
