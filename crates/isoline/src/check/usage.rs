//! What a part of the model uses.

use std::sync::Arc;

use isoline_model::{Action, Certificate, Cluster, Contribution, Route};

pub fn clusters_of_route(route: &Route) -> impl Iterator<Item = &Cluster> {
    let forward = if let Action::Forward(forward) = &route.action { Some(forward) } else { None };
    forward.into_iter().flat_map(|forward| {
        let mirrors = forward.policy.iter().flat_map(|policy| &policy.mirrors);
        forward.backends.iter().map(|it| &*it.cluster).chain(mirrors.map(|it| &*it.cluster))
    })
}

/// With repeats.
pub fn clusters(contribution: &Contribution) -> impl Iterator<Item = &Cluster> {
    let proxy = contribution.policy.iter().flat_map(|policy| &policy.tcp_proxy);
    let of_connections = proxy.flat_map(|proxy| &proxy.backends).map(|backend| &*backend.cluster);
    contribution.routes.iter().flat_map(|route| clusters_of_route(route)).chain(of_connections)
}

/// Those that clients of its host are shown.
pub fn host_certificates(contribution: &Contribution) -> impl Iterator<Item = &Arc<Certificate>> {
    let of_section = contribution.section().and_then(|section| section.tls());
    let own = contribution.tls.iter().map(|tls| &tls.certificate);
    own.chain(of_section.into_iter().flat_map(|tls| &tls.certificates))
}

/// Those too for clients that name no host, and those that backends are shown.
pub fn certificates(contribution: &Contribution) -> impl Iterator<Item = &Arc<Certificate>> {
    let chain = contribution.tls.iter().flat_map(|tls| &tls.policy);
    let upstream = clusters(contribution).flat_map(|cluster| &cluster.policy);
    host_certificates(contribution)
        .chain(chain.flat_map(|policy| &policy.fallback_certificate))
        .chain(upstream.flat_map(|policy| &policy.client_certificate))
}
