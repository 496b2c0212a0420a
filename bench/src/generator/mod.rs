//! The objects of a benchmark cluster.
//!
//! A host depends on its number alone, so a small cluster can grow into a large one.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

#[cfg(test)]
mod tests;

/// The port on which every pod listens.
pub const POD_PORT: u16 = 9000;
const HOSTS_PER_NAMESPACE: usize = 50;

/// The kinds of object that make up a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Service,
    Slice,
    Proxy,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Service, Self::Slice, Self::Proxy];

    /// The path of this kind's objects, in one namespace or in all.
    pub fn collection(self, namespace: Option<&str>) -> String {
        let (group, plural) = match self {
            Self::Service => ("/api/v1", "services"),
            Self::Slice => ("/apis/discovery.k8s.io/v1", "endpointslices"),
            Self::Proxy => ("/apis/projectcontour.io/v1", "httpproxies"),
        };
        match namespace {
            Some(namespace) => format!("{group}/namespaces/{namespace}/{plural}"),
            None => format!("{group}/{plural}"),
        }
    }

    /// Who writes this kind in a real cluster. The API server derives `managedFields` from it.
    pub fn field_manager(self) -> &'static str {
        match self {
            Self::Slice => "kube-controller-manager",
            Self::Service | Self::Proxy => "helm",
        }
    }
}

/// One application: an HTTPProxy, a Service and an EndpointSlice of two pods.
#[derive(Clone, Debug)]
pub struct Host {
    number: usize,
    pub pods: [Ipv4Addr; 2],
    /// The path prefix of its only route.
    pub prefix: String,
}

impl Host {
    pub fn new(number: usize) -> Self {
        // 10.244.0.1 to 10.244.199.250. Past 25,000 hosts, pods share addresses.
        let pod = |n: usize| Ipv4Addr::new(10, 244, (n / 250 % 200) as u8, (n % 250 + 1) as u8);
        Self { number, pods: [pod(2 * number), pod(2 * number + 1)], prefix: "/".into() }
    }

    pub fn namespace(&self) -> String {
        format!("team-{:04}", self.number / HOSTS_PER_NAMESPACE)
    }

    pub fn name(&self, kind: Kind) -> String {
        match kind {
            Kind::Slice => format!("{}-{:05x}", self.app(), self.noise(0) & 0xf_ffff),
            Kind::Service | Kind::Proxy => self.app(),
        }
    }

    pub fn fqdn(&self) -> String {
        format!("{}.{}.example.com", self.app(), self.namespace())
    }

    pub fn object(&self, kind: Kind) -> Value {
        match kind {
            Kind::Service => self.service(),
            Kind::Slice => self.slice(),
            Kind::Proxy => self.proxy(),
        }
    }

    fn app(&self) -> String {
        format!("app-{:06}", self.number)
    }

    fn proxy(&self) -> Value {
        json!({
            "apiVersion": "projectcontour.io/v1",
            "kind": "HTTPProxy",
            "metadata": self.released(Kind::Proxy),
            "spec": {
                "virtualhost": {"fqdn": self.fqdn()},
                "routes": [{
                    "conditions": [{"prefix": self.prefix}],
                    "services": [{"name": self.name(Kind::Service), "port": 80}],
                }],
            },
        })
    }

    /// Headless, because allocating cluster addresses slows loading and no proxy uses them.
    fn service(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": self.released(Kind::Service),
            "spec": {
                "clusterIP": "None",
                "selector": {"app.kubernetes.io/instance": self.app()},
                "ports": [{"name": "http", "port": 80, "targetPort": POD_PORT, "protocol": "TCP"}],
            },
        })
    }

    fn slice(&self) -> Value {
        let mut labels = self.labels();
        labels["kubernetes.io/service-name"] = self.name(Kind::Service).into();
        labels["endpointslice.kubernetes.io/managed-by"] = "endpointslice-controller.k8s.io".into();
        json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {
                "name": self.name(Kind::Slice),
                "namespace": self.namespace(),
                "labels": labels,
                "annotations": {
                    "endpoints.kubernetes.io/last-change-trigger-time": "2026-01-01T00:00:00Z",
                },
            },
            "addressType": "IPv4",
            "ports": [{"name": "http", "port": POD_PORT, "protocol": "TCP"}],
            "endpoints": self.pods.map(|address| self.endpoint(address)),
        })
    }

    fn endpoint(&self, address: Ipv4Addr) -> Value {
        let noise = self.noise(address.to_bits());
        let node = noise % 300;
        json!({
            "addresses": [address.to_string()],
            "conditions": {"ready": true, "serving": true, "terminating": false},
            "nodeName": format!("worker-{node:03}"),
            "zone": format!("zone-{}", node % 3),
            "targetRef": {
                "kind": "Pod",
                "namespace": self.namespace(),
                "name": format!("{}-{:010x}-{:05x}", self.app(), self.noise(0) >> 24, noise >> 44),
                "uid": format!("{:08x}-0000-4000-8000-{:012x}", noise as u32, noise >> 16),
            },
        })
    }

    fn released(&self, kind: Kind) -> Value {
        json!({
            "name": self.name(kind),
            "namespace": self.namespace(),
            "labels": self.labels(),
            "annotations": {
                "meta.helm.sh/release-name": self.app(),
                "meta.helm.sh/release-namespace": self.namespace(),
            },
        })
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "web",
            "app.kubernetes.io/instance": self.app(),
            "app.kubernetes.io/managed-by": "Helm",
        })
    }

    /// Stands in for the random parts of names, the same on every run.
    fn noise(&self, salt: u32) -> u64 {
        fastrand::Rng::with_seed((self.number as u64) << 32 | u64::from(salt)).u64(..)
    }
}

/// The address of the `n`th replacement pod. No first pod has it, and it repeats only after 7,500.
///
/// All are the same length as text, so a search for one never finds another.
pub fn spare_address(n: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 244, (200 + n / 150 % 50) as u8, (100 + n % 150) as u8)
}

/// The numbers of `count` hosts, spread evenly over a cluster of `hosts` and shuffled.
pub fn spread(count: usize, hosts: usize) -> Vec<usize> {
    let mut numbers: Vec<_> = (0..count).map(|n| n * hosts / count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers
}
