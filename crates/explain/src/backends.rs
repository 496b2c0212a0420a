//! Where a route's requests end up.

use isoline_envoy::{Renderer, assignment_id};
use isoline_model::{self as model, UpstreamProtocol};
use isoline_resource::{ResourceId, ResourceType};

use crate::{Backend, Outcome, Pods, Subject};

/// The backends of one route or proxy, with their pods.
pub struct Shares {
    pub backends: Vec<Backend>,
    /// Their clusters and assignments.
    pub resources: Vec<ResourceId>,
    /// The percentage that belongs to backends which cannot be used.
    pub refused: f64,
}

impl Shares {
    pub fn new(
        all: &[model::Backend],
        refused: u32,
        renderer: &Renderer,
        subject: &Subject<'_>,
    ) -> Self {
        let total = all.iter().map(|it| f64::from(it.weight)).sum::<f64>() + f64::from(refused);
        let percent = |weight| f64::from(weight) * 100.0 / total.max(1.0);
        let (mut backends, mut resources) = (Vec::new(), Vec::new());
        for model::Backend { cluster, weight, .. } in all {
            let (name, pods) = (renderer.cluster_name(cluster), (subject.pods)(&cluster.target));
            let external = cluster.policy.as_ref().and_then(|policy| policy.external.as_ref());
            let addresses = pods.endpoints.addresses.iter().filter(|_| external.is_none());
            backends.push(Backend {
                service: cluster.target.service.to_string(),
                port: cluster.port,
                percent: percent(*weight),
                protocol: protocol(cluster.protocol).into(),
                cluster: name.to_string(),
                addresses: addresses.map(ToString::to_string).collect(),
                external_name: external.map(|it| it.host.to_string()),
                problem: problem(&pods).filter(|_| external.is_none()),
            });
            resources.push(ResourceId { kind: ResourceType::Cluster, name });
            resources.push(assignment_id(&cluster.target));
        }
        Self { backends, resources, refused: percent(refused) }
    }

    /// What becomes of the traffic, and why. `noun` is what one piece of it is called.
    pub fn verdict(&self, noun: &str) -> (Outcome, String) {
        let used = self.backends.iter().filter(|backend| backend.percent > 0.0);
        let (good, bad): (Vec<_>, Vec<_>) = used.partition(|backend| backend.problem.is_none());
        let causes = bad.iter().filter_map(|backend| {
            Some(format!(
                "Service {} has no endpoints: {}",
                backend.service,
                backend.problem.as_ref()?
            ))
        });
        let unusable = (self.refused > 0.0).then(|| "a backend cannot be used".to_owned());
        let causes = causes.chain(unusable).collect::<Vec<_>>().join("; ");
        let failing = self.refused + bad.iter().map(|backend| backend.percent).sum::<f64>();
        if good.is_empty() {
            (Outcome::NoEndpoints, causes)
        } else if failing > 0.0 {
            (
                Outcome::PartlyForwarded,
                format!("{}% of {noun}s fail, since {causes}", rounded(failing)),
            )
        } else {
            let targets: Vec<_> = good.into_iter().map(target).collect();
            (Outcome::Forwarded, format!("Forwarded to {}", targets.join(" and ")))
        }
    }
}

/// With one decimal at most.
fn rounded(percent: f64) -> f64 {
    (percent * 10.0).round() / 10.0
}

fn target(backend: &Backend) -> String {
    match (&backend.external_name, backend.addresses.len()) {
        (Some(name), _) => format!("{name}:{}", backend.port),
        (None, 1) => format!("1 pod of Service {}", backend.service),
        (None, count) => format!("{count} pods of Service {}", backend.service),
    }
}

fn problem(Pods { endpoints, port_names }: &Pods) -> Option<String> {
    let port = &endpoints.target.port_name;
    Some(match port_names {
        _ if !endpoints.addresses.is_empty() => return None,
        None => "it has no EndpointSlice".into(),
        // Kubernetes keeps one slice without ports for a Service that selects nothing.
        Some(names) if names.is_empty() => "its selector matches no pod that has the port".into(),
        Some(names) if names.contains(port) => "none of its pods is ready".into(),
        Some(names) => {
            let names: Vec<_> = names.iter().map(|name| name.as_str()).collect();
            format!("its EndpointSlices have the ports {names:?}, and not {:?}", port.as_str())
        }
    })
}

fn protocol(protocol: UpstreamProtocol) -> &'static str {
    match protocol {
        UpstreamProtocol::Http1 => "plain",
        UpstreamProtocol::Tls => "tls",
        UpstreamProtocol::H2 => "h2",
        UpstreamProtocol::H2c => "h2c",
        UpstreamProtocol::Udp => "udp",
    }
}
