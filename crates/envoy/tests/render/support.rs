//! Short ways to write the model, and a gateway that keeps what its renderer emits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use isoline_base::{Key, Kind, ObjectRef};
use isoline_envoy::{Layout, Output, Renderer, Settings, assignment_id, extension_assignment_id};
use isoline_model::*;
use isoline_resource::{Change, Resource, ResourceId, ResourceType};
use serde_json::Value;

pub fn listener(name: &str, address: &str, protocol: ListenerProtocol) -> Arc<Listener> {
    Arc::new(Listener {
        gateway: GatewayId::default(),
        name: name.into(),
        address: address.parse().unwrap(),
        protocol,
        access_log: "/dev/stdout".into(),
    })
}

pub fn cluster(service: &str) -> Cluster {
    Cluster {
        target: ServicePort::new(Key::new("shop", service), "http".into()),
        port: 80,
        protocol: UpstreamProtocol::Http1,
        sni: None,
        prefers_near: false,
        idle_timeout: Timeout::Default,
        limits: None,
        policy: None,
    }
}

pub fn backend(cluster: Cluster, weight: u32) -> Backend {
    Backend { cluster: Arc::new(cluster), weight, headers: None }
}

pub fn route(prefix: &str, action: Action) -> Route {
    Route::new(RouteMatch::new(PathMatch::Prefix(prefix.into()), vec![], vec![]), action)
}

pub fn forward(prefix: &str, cluster: Cluster) -> Route {
    route(prefix, Action::Forward(Forward { backends: [backend(cluster, 1)].into(), policy: None }))
}

/// A route for every path.
pub fn to(service: &str) -> [Route; 1] {
    [forward("/", cluster(service))]
}

pub fn tls(secret: &str, chain: &'static str) -> HostTls {
    let secret = Key::new("shop", secret);
    let certificate = Certificate { secret, chain: chain.into(), private_key: "key".into() };
    HostTls {
        certificate: Arc::new(certificate),
        min_version: TlsVersion::V1_2,
        max_version: TlsVersion::V1_3,
        policy: None,
    }
}

pub fn section_tls<const N: usize>(each: [HostTls; N]) -> SectionTls {
    SectionTls {
        certificates: each.map(|tls| tls.certificate).into(),
        min_version: TlsVersion::V1_2,
        max_version: TlsVersion::V1_3,
        client_validation: None,
    }
}

pub fn any_client() -> ClientValidation {
    ClientValidation {
        authority: None,
        revocations: None,
        leaf_revocation_only: false,
        optional: false,
        skip_verification: true,
        forward: None,
    }
}

pub fn plain(origin: &str, host: &str, routes: impl IntoIterator<Item = Route>) -> Contribution {
    Contribution {
        origin: ObjectRef::new(Kind::HttpProxy, Key::new("shop", origin)),
        rank: Rank([1].into()),
        listener: listener("ingress_http", "0.0.0.0:8080", ListenerProtocol::Http),
        host: host.into(),
        role: None,
        tls: None,
        policy: None,
        routes: routes.into_iter().map(Arc::new).collect(),
    }
}

/// With the secret that is named after `origin`.
pub fn secure(origin: &str, host: &str, routes: impl IntoIterator<Item = Route>) -> Contribution {
    Contribution {
        listener: listener("ingress_https", "[::]:8443", ListenerProtocol::Https),
        tls: Some(tls(origin, "first")),
        ..plain(origin, host, routes)
    }
}

/// A server on the service of the same name.
pub fn authorization(name: &str) -> Authorization {
    let extension = Extension {
        key: Key::new("shop", name),
        services: [(cluster(name).target, 1)].into(),
        protocol: UpstreamProtocol::H2c,
        sni: None,
        idle_timeout: Timeout::Default,
        limits: None,
        policy: ClusterPolicy::default(),
    };
    let extension = Arc::new(extension);
    Authorization { extension, timeout: Timeout::Default, fail_open: false, body: None }
}

pub fn id(kind: ResourceType, name: &str) -> ResourceId {
    ResourceId { kind, name: name.into() }
}

pub fn json(kind: ResourceType, body: &isoline_resource::Body) -> Value {
    isoline_proto::to_json(kind.type_url(), &body.to_vec()).unwrap()
}

pub fn yaml(json: &Value) -> String {
    serde_saphyr::to_string(json).unwrap()
}

/// Removes `fields` at every depth.
pub fn prune(json: &mut Value, fields: &[&str]) {
    if let Some(object) = json.as_object_mut() {
        object.retain(|field, _| !fields.contains(&field.as_str()));
        object.values_mut().for_each(|value| prune(value, fields));
    } else if let Some(items) = json.as_array_mut() {
        items.iter_mut().for_each(|item| prune(item, fields));
    }
}

/// Checks at every flush that no change is idle and that nothing names what is missing.
pub struct Gateway {
    pub renderer: Renderer,
    pub resources: BTreeMap<ResourceId, Resource>,
    pub wanted: BTreeSet<ServicePort>,
    extensions: BTreeSet<Key>,
    /// A change of policy may put some table again, which the cache then ignores.
    pub forbids_idle_puts: bool,
}

impl Gateway {
    /// Past its first flush.
    pub fn new() -> Self {
        Self::laid_out(Layout::Standard, [])
    }

    pub fn with(contributions: impl IntoIterator<Item = Contribution>) -> Self {
        Self::laid_out(Layout::Standard, contributions)
    }

    pub fn laid_out(layout: Layout, contributions: impl IntoIterator<Item = Contribution>) -> Self {
        Self::configured(Settings { layout, ..Settings::default() }, contributions)
    }

    pub fn configured(
        settings: Settings,
        contributions: impl IntoIterator<Item = Contribution>,
    ) -> Self {
        let mut gateway = Self {
            renderer: Renderer::new(settings),
            resources: BTreeMap::new(),
            wanted: BTreeSet::new(),
            extensions: BTreeSet::new(),
            forbids_idle_puts: true,
        };
        gateway.flush();
        contributions.into_iter().for_each(|contribution| drop(gateway.add(contribution)));
        gateway.flush();
        gateway
    }

    pub fn add(&mut self, contribution: Contribution) -> Arc<Contribution> {
        let added = Arc::new(contribution);
        self.renderer.apply(&Delta { added: vec![added.clone()], ..Delta::default() });
        added
    }

    pub fn govern(&mut self, policy: GatewayPolicy) {
        self.renderer.apply(&Delta { gateway: Some(Arc::new(policy)), ..Delta::default() });
    }

    pub fn remove(&mut self, contribution: &Arc<Contribution>) {
        self.renderer.apply(&Delta { removed: vec![contribution.clone()], ..Delta::default() });
    }

    pub fn replace(&mut self, old: &Arc<Contribution>, new: Contribution) -> Arc<Contribution> {
        self.remove(old);
        self.add(new)
    }

    /// The output, a line for each item.
    pub fn flush(&mut self) -> Vec<String> {
        let Output { changes, wanted, released, extensions, dropped_extensions } =
            self.renderer.flush();
        let mut seen = BTreeSet::new();
        let mut lines = Vec::new();
        for change in changes {
            let (verb, id) = self.keep(change);
            lines.push(format!("{verb} {id}"));
            assert!(seen.insert(id), "one resource changed twice: {lines:?}");
        }
        for target in wanted {
            lines.push(format!("want {}", assignment_id(&target).name));
            assert!(self.wanted.insert(target));
        }
        for target in released {
            lines.push(format!("release {}", assignment_id(&target).name));
            assert!(self.wanted.remove(&target));
        }
        self.extensions.extend(extensions.iter().map(|extension| extension.key.clone()));
        dropped_extensions.iter().for_each(|key| assert!(self.extensions.remove(key)));
        let assignments: BTreeSet<_> = (self.wanted.iter().map(assignment_id))
            .chain(self.extensions.iter().map(extension_assignment_id))
            .collect();
        for need in self.resources.values().flat_map(|resource| &resource.needs) {
            assert!(self.resources.contains_key(need) || assignments.contains(need), "no {need}");
        }
        lines
    }

    pub fn json(&self, kind: ResourceType, name: &str) -> Value {
        json(kind, &self.resources[&id(kind, name)].body)
    }

    fn keep(&mut self, change: Change) -> (&'static str, ResourceId) {
        match change {
            Change::Put(new) => {
                let id = new.id.clone();
                let old = self.resources.get(&id).filter(|_| self.forbids_idle_puts);
                assert!(old.is_none_or(|old| old.body != new.body), "{id} was put unchanged");
                self.resources.insert(id.clone(), new);
                ("put", id)
            }
            Change::Remove(id) => {
                assert!(self.resources.remove(&id).is_some(), "{id} was not there to remove");
                ("remove", id)
            }
        }
    }
}
