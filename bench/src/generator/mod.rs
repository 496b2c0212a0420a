//! The objects of a benchmark cluster.
//!
//! A host depends on its number alone, so a small cluster can grow into a large one.

use std::net::Ipv4Addr;

use anyhow::Result;
use serde_json::{Value, json};

mod certificates;
mod kind;
#[cfg(test)]
mod tests;

pub mod gateway;
pub mod unrelated;

pub use certificates::Keys;
pub use kind::Kind;

/// The port on which every pod listens.
pub const POD_PORT: u16 = 9000;
pub const HOSTS_PER_NAMESPACE: usize = 50;

/// What a host is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// An HTTPProxy that serves plain HTTP.
    Proxy,
    /// An Ingress with a TLS Secret of its own.
    TlsIngress(Keys),
    /// An HTTPRoute that serves plain HTTP.
    HttpRoute,
}

impl Style {
    /// The kinds of a host's objects, with the route object last.
    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Proxy => &[Kind::Service, Kind::Slice, Kind::Proxy],
            Self::TlsIngress(_) => &[Kind::Service, Kind::Slice, Kind::Secret, Kind::Ingress],
            Self::HttpRoute => &[Kind::Service, Kind::Slice, Kind::Route],
        }
    }

    pub fn route_kind(self) -> Kind {
        match self {
            Self::Proxy => Kind::Proxy,
            Self::TlsIngress(_) => Kind::Ingress,
            Self::HttpRoute => Kind::Route,
        }
    }

    pub fn has_tls(self) -> bool {
        matches!(self, Self::TlsIngress(_))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Proxy => "proxies",
            Self::TlsIngress(Keys::Ecdsa) => "ecdsa-ingresses",
            Self::TlsIngress(Keys::RsaChain) => "rsa-ingresses",
            Self::HttpRoute => "httproutes",
        }
    }
}

/// One application: its route object, a Service and an EndpointSlice of two pods.
#[derive(Clone, Debug)]
pub struct Host {
    number: usize,
    pub style: Style,
    pub pods: [Ipv4Addr; 2],
    /// The path prefix of its only route.
    pub prefix: String,
}

impl Host {
    pub fn new(style: Style, number: usize) -> Self {
        // 10.244.0.1 to 10.244.199.250. Past 25,000 hosts, pods share addresses.
        let pod = |n: usize| Ipv4Addr::new(10, 244, (n / 250 % 200) as u8, (n % 250 + 1) as u8);
        Self { number, style, pods: [pod(2 * number), pod(2 * number + 1)], prefix: "/".into() }
    }

    pub fn namespace(&self) -> String {
        format!("team-{:04}", self.number / HOSTS_PER_NAMESPACE)
    }

    pub fn name(&self, kind: Kind) -> String {
        match kind {
            Kind::Slice => format!("{}-{:05x}", self.app(), self.noise(0) & 0xf_ffff),
            Kind::Secret => format!("{}-tls", self.app()),
            Kind::Service | Kind::Proxy | Kind::Ingress | Kind::Route => self.app(),
        }
    }

    pub fn fqdn(&self) -> String {
        format!("{}.{}.example.com", self.app(), self.namespace())
    }

    pub fn url(&self) -> String {
        let scheme = if self.style.has_tls() { "https" } else { "http" };
        format!("{scheme}://{}{}", self.fqdn(), self.prefix)
    }

    /// The name under which Envoy gets its pods.
    pub fn assignment(&self) -> String {
        format!("{}/{}/http", self.namespace(), self.app())
    }

    pub fn object(&self, kind: Kind) -> Result<Value> {
        Ok(match kind {
            Kind::Service => self.service(),
            Kind::Slice => self.slice(),
            Kind::Secret => self.secret()?,
            Kind::Proxy => self.proxy(),
            Kind::Ingress => self.ingress(),
            Kind::Route => self.route(),
        })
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

    fn ingress(&self) -> Value {
        let backend =
            json!({"service": {"name": self.name(Kind::Service), "port": {"number": 80}}});
        let path = json!({"path": self.prefix, "pathType": "Prefix", "backend": backend});
        let mut spec = json!({"rules": [{"host": self.fqdn(), "http": {"paths": [path]}}]});
        if self.style.has_tls() {
            spec["tls"] = json!([{"hosts": [self.fqdn()], "secretName": self.name(Kind::Secret)}]);
        }
        json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": self.released(Kind::Ingress),
            "spec": spec,
        })
    }

    fn secret(&self) -> Result<Value> {
        let Style::TlsIngress(keys) = self.style else {
            anyhow::bail!("a plain host has no Secret")
        };
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": self.released(Kind::Secret),
            "type": "kubernetes.io/tls",
            "data": keys.secret_data(&self.fqdn())?,
        }))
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

/// How every spare address begins, as text.
pub const SPARE_START: &str = "10.2";
pub const SPARE_LENGTH: usize = "10.244.200.100".len();

/// The address of the `n`th replacement pod. No first pod has it, and it repeats only after 75,000.
///
/// All are the same length as text, so a search for one never finds another. The lab answers for
/// the first 7,500.
pub fn spare_address(n: usize) -> Ipv4Addr {
    Ipv4Addr::new(
        10,
        (244 + n / 7_500 % 10) as u8,
        (200 + n / 150 % 50) as u8,
        (100 + n % 150) as u8,
    )
}

/// The numbers of `count` hosts, spread evenly over a cluster of `hosts` and shuffled.
pub fn spread(count: usize, hosts: usize) -> Vec<usize> {
    let mut numbers: Vec<_> = (0..count).map(|n| n * hosts / count).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    numbers
}
