//! The clusters and secrets that contributions share, and the endpoints that those clusters need.

use std::collections::BTreeMap;
use std::sync::Arc;

use isoline_base::{Str, Table};
use isoline_model::{
    Action, Certificate, Cluster, ClusterPolicy, Contribution, Extension, KeyServer, Route,
    Section, ServicePort,
};
use isoline_resource::{Change, Resource, ResourceId, ResourceType};

use crate::encode::{Globals, cluster, tls};
use crate::pool::{Pool, Step, Swap};
use crate::service_clusters::ServiceClusters;
use crate::{Output, names};

#[derive(Default)]
pub struct Upstreams {
    pub clusters: ServiceClusters,
    extensions: Pool<Extension>,
    key_servers: Pool<KeyServer>,
    pub secrets: Pool<Certificate>,
    /// How many clusters each service port has.
    targets: Table<ServicePort, u32>,
}

impl Upstreams {
    pub fn count(&mut self, contribution: &Contribution, step: Step) {
        for cluster in clusters_of(contribution) {
            self.clusters.count(cluster, step);
        }
        let of_section = contribution.section().and_then(Section::tls);
        for certificate in of_section.into_iter().flat_map(|tls| &tls.certificates) {
            self.secrets.count(names::secret(&certificate.secret), certificate, step);
        }
        let Some(policy) = contribution.tls.as_ref().and_then(|tls| tls.policy.as_ref()) else {
            return;
        };
        for server in policy.jwt_providers.iter().map(|provider| &provider.keys_server) {
            self.key_servers.count(names::key_server(server), server, step);
        }
        if let Some(authorization) = &policy.authorization {
            self.count_extension(&authorization.extension, step);
        }
    }

    pub fn count_extension(&mut self, extension: &Arc<Extension>, step: Step) {
        self.extensions.count(names::extension(&extension.key), extension, step);
    }

    /// Comes before the hosts' flush, which needs the clusters' names.
    pub fn flush_clusters(&mut self, globals: &mut Globals, output: &mut Output) -> Vec<Change> {
        let settings = &globals.settings;
        let mut gains = BTreeMap::<ServicePort, i32>::new();
        let mut clusters = Vec::new();
        for swap in self.clusters.flush(&mut globals.clashes) {
            for (it, step) in swap.steps() {
                let policy = it.policy.as_deref();
                if policy.is_none_or(|policy| policy.external.is_none()) {
                    *gains.entry(it.target.clone()).or_default() += step as i32;
                }
                policy.into_iter().for_each(|policy| self.count_certificate(policy, step));
            }
            clusters.push(change(ResourceType::Cluster, swap, |name, it| {
                cluster::of_service(name, it, settings)
            }));
        }
        for swap in self.extensions.flush() {
            for (it, step) in swap.steps() {
                for (target, _) in &it.services {
                    *gains.entry(target.clone()).or_default() += step as i32;
                }
                self.count_certificate(&it.policy, step);
            }
            match (&swap.old, &swap.new) {
                (_, Some(new)) => output.extensions.push(new.clone()),
                (old, None) => {
                    output.dropped_extensions.extend(old.iter().map(|it| it.key.clone()))
                }
            }
            clusters.push(change(ResourceType::Cluster, swap, |name, it| {
                cluster::of_extension(name, it, settings)
            }));
        }
        for swap in self.key_servers.flush() {
            clusters.push(change(ResourceType::Cluster, swap, |name, it| {
                cluster::of_key_server(name, it, settings)
            }));
        }
        self.settle_targets(gains, output);
        clusters
    }

    /// Comes last, since clusters and hosts both count secrets.
    pub fn flush_secrets(&mut self) -> impl Iterator<Item = Change> {
        let secret = |swap| change(ResourceType::Secret, swap, |name, it| tls::secret(name, it));
        self.secrets.flush().into_iter().map(secret)
    }

    fn count_certificate(&mut self, policy: &ClusterPolicy, step: Step) {
        if let Some(certificate) = &policy.client_certificate {
            self.secrets.count(names::secret(&certificate.secret), certificate, step);
        }
    }

    fn settle_targets(&mut self, gains: BTreeMap<ServicePort, i32>, output: &mut Output) {
        for (target, gain) in gains {
            let before = self.targets.get(&target).copied().unwrap_or(0);
            let after = before.saturating_add_signed(gain);
            self.targets.set(&target, (after > 0).then_some(after));
            match (before, after) {
                (0, 1..) => output.wanted.push(target),
                (1.., 0) => output.released.push(target),
                _ => {}
            }
        }
    }
}

fn change<T>(
    kind: ResourceType,
    swap: Swap<T>,
    encode: impl FnOnce(Str, &Arc<T>) -> Resource,
) -> Change {
    match swap.new {
        Some(new) => Change::Put(encode(swap.name, &new)),
        None => Change::Remove(ResourceId { kind, name: swap.name }),
    }
}

pub fn clusters_of(contribution: &Contribution) -> impl Iterator<Item = &Arc<Cluster>> {
    let proxy = contribution.policy.as_ref().and_then(|policy| policy.tcp_proxy.as_ref());
    let of_proxy = proxy.into_iter().flat_map(|proxy| &proxy.backends).map(|it| &it.cluster);
    contribution.routes.iter().flat_map(|route| clusters_of_route(route)).chain(of_proxy)
}

/// Those of its backends in their order, then its mirrors', then its authorization server's.
pub fn clusters_of_route(route: &Route) -> impl Iterator<Item = &Arc<Cluster>> {
    let forward = if let Action::Forward(forward) = &route.action { Some(forward) } else { None };
    let policy = forward.and_then(|forward| forward.policy.as_ref());
    (forward.into_iter().flat_map(|forward| &forward.backends).map(|backend| &backend.cluster))
        .chain(policy.into_iter().flat_map(|policy| &policy.mirrors).map(|mirror| &mirror.cluster))
        .chain(route.access.iter().flat_map(|access| &access.server).map(|it| &it.cluster))
}
