//! Random objects, drawn from so few names that they keep referring to and clashing with each other.

use fastrand::Rng;
use isoline_api::Event;
use isoline_base::{Key, Kind, ObjectRef};
use serde_json::{Value, json};

use crate::compiled::TRUST;
use crate::harness::CERTIFICATES;

mod gateway;
mod policies;

const NAMESPACES: [&str; 4] = ["a", "a", "a", "b"];
const HOSTS: [&str; 7] = ["x.test", "X.test", "y.test", "z.test", "w.test", "v.test", "*.y.test"];
const PREFIXES: [&str; 4] = ["/", "/p", "/p/", "/q"];
const PROXIES: [&str; 5] = ["p1", "p2", "p3", "p4", "p5"];
const SERVICES: [&str; 2] = ["s1", "s2"];
const EXTENSIONS: [&str; 2] = ["x1", "x2"];
const SECRETS: [&str; 2] = ["c1", "c2"];

pub struct Generator(pub Rng);

/// One object's new manifest, or its deletion.
pub struct Edit {
    pub object: ObjectRef,
    pub manifest: Option<Value>,
}

impl Edit {
    pub fn event(&self) -> Event {
        let Some(manifest) = &self.manifest else { return Event::Delete(self.object.clone()) };
        let decoded =
            isoline_api::decode(self.object.kind, manifest.to_string().as_bytes()).unwrap();
        Event::Apply(decoded.key, decoded.record)
    }
}

impl Generator {
    pub fn edit(&mut self) -> Edit {
        let (kind, names, manifest): (_, &[_], _) = match self.0.u8(..15) {
            0..=4 => (Kind::HttpProxy, &PROXIES, self.proxy()),
            5..=6 => (Kind::Ingress, &["i1", "i2", "i3"], self.ingress()),
            7..=8 => (Kind::Service, &SERVICES, self.service()),
            9..=10 => (Kind::EndpointSlice, &["e1", "e2", "e3"], self.slice()),
            11..=12 => (Kind::Secret, &SECRETS, self.secret()),
            13 => (Kind::ExtensionService, &EXTENSIONS, self.extension()),
            _ => (Kind::Delegation, &["d1", "d2"], self.delegation()),
        };
        self.placed(kind, names, manifest)
    }

    /// Under one of `names`; or now and then, the deletion of what is there.
    fn placed(&mut self, kind: Kind, names: &[&str], manifest: Value) -> Edit {
        let (namespace, name) = (self.pick(&NAMESPACES), self.pick(names));
        let Edit { object, manifest } = self.named(kind, namespace, name, manifest);
        Edit { object, manifest: manifest.filter(|_| !self.one_in(8)) }
    }

    fn named(&mut self, kind: Kind, namespace: &str, name: &str, mut manifest: Value) -> Edit {
        let namespace = if kind.is_cluster_scoped() { "" } else { namespace };
        manifest["apiVersion"] = isoline_api::group_version(kind).into();
        manifest["kind"] = kind.to_string().into();
        manifest["metadata"]["namespace"] = namespace.into();
        manifest["metadata"]["name"] = name.into();
        manifest["metadata"]["generation"] = self.0.u8(1..4).into();
        let object = ObjectRef::new(kind, Key::new(namespace, name));
        Edit { object, manifest: Some(manifest) }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.0.u8(..odds) == 0
    }

    fn sometimes(&mut self, odds: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.one_in(odds) { make(self) } else { Value::Null }
    }

    fn up_to(&mut self, most: usize, make: fn(&mut Self) -> Value) -> Vec<Value> {
        (0..self.0.usize(..=most)).map(|_| make(self)).collect()
    }

    fn secret_name(&mut self) -> String {
        format!("{}{}", self.pick(&["", "", "", "a/", "b/"]), self.pick(&SECRETS))
    }

    fn proxy(&mut self) -> Value {
        let host = |this: &mut Self| {
            let tls = this.sometimes(2, |this| json!({"secretName": this.secret_name()}));
            let host = json!({"fqdn": this.pick(&HOSTS), "tls": tls});
            this.enrich(host, Self::host_policies)
        };
        let include = |this: &mut Self| {
            json!({
                "name": this.pick(&PROXIES),
                "namespace": this.pick(&NAMESPACES),
                "conditions": this.conditions(),
            })
        };
        json!({"spec": {
            "virtualhost": self.sometimes(2, host),
            "includes": self.up_to(3, include),
            "routes": self.up_to(3, Self::route),
            "tcpproxy": self.sometimes(7, Self::tcp_proxy),
            "ingressClassName": self.sometimes(12, |_| json!("other")),
        }})
    }

    fn conditions(&mut self) -> Vec<Value> {
        let path = match self.0.u8(..12) {
            0 => json!({"exact": "/p"}),
            1 => json!({"regex": self.pick(&["/p.*", "/a|/b", "/(?=x)"])}),
            2..=4 => Value::Null,
            _ => json!({"prefix": self.pick(&PREFIXES)}),
        };
        let header = self.sometimes(5, |this| {
            json!({"header": {"name": "x-a", this.pick(&["exact", "notexact", "contains"]): "1"}})
        });
        let query =
            self.sometimes(8, |_| json!({"queryParameter": {"name": "q", "present": true}}));
        [path, header, query].into_iter().filter(|each| !each.is_null()).collect()
    }

    fn route(&mut self) -> Value {
        let mut services = self.up_to(1, Self::backend);
        services.push(self.backend());
        let route = json!({
            "conditions": self.conditions(),
            "services": services,
            "permitInsecure": self.one_in(4),
            "enableWebsockets": self.one_in(6),
            "pathRewritePolicy": self.sometimes(5, |this| {
                json!({"replacePrefix": [{"replacement": this.pick(&PREFIXES)}]})
            }),
            "timeoutPolicy": self.sometimes(6, |this| {
                json!({"idleConnection": this.pick(&["1s", "2s", "infinity", "soon"])})
            }),
            "retryPolicy": self.sometimes(8, |this| json!({"count": this.0.i8(-1..3)})),
            "requestHeadersPolicy": self.sometimes(6, Self::headers),
            "ipAllowPolicy": self.sometimes(25, |_| json!([{"source": "Peer", "cidr": "10.0.0.0/8"}])),
        });
        self.enrich(route, Self::route_policies)
    }

    fn backend(&mut self) -> Value {
        let backend = json!({
            "name": self.pick(&SERVICES),
            "port": self.pick(&[80, 80, 80, 81]),
            "weight": self.0.u8(..3),
            "protocol": self.sometimes(6, |this| json!(this.pick(&["tls", "h2", "h2c"]))),
            "requestHeadersPolicy": self.sometimes(8, Self::headers),
        });
        self.enrich(backend, Self::backend_policies)
    }

    fn headers(&mut self) -> Value {
        let value = self.pick(&["inner.test", "100%", "%PROTOCOL%", "%REQ(x-a)%"]);
        json!({"set": [{"name": self.pick(&["Host", "x-b"]), "value": value}]})
    }

    fn ingress(&mut self) -> Value {
        let backend = |this: &mut Self| {
            let port = this.pick(&[json!({"number": 80}), json!({"name": "http"})]);
            json!({"service": {"name": this.pick(&SERVICES), "port": port}})
        };
        let rules: Vec<_> = (0..self.0.u8(..3))
            .map(|_| {
                let path = json!({
                    "path": self.pick(&PREFIXES),
                    "pathType": self.pick(&["Prefix", "Exact", "ImplementationSpecific"]),
                    "backend": backend(self),
                });
                let host = if self.one_in(6) { "" } else { self.pick(&HOSTS) };
                json!({"host": host, "http": {"paths": [path]}})
            })
            .collect();
        let tls = |this: &mut Self| json!({"hosts": [this.pick(&HOSTS)], "secretName": this.secret_name()});
        json!({
            "metadata": {
                "creationTimestamp": format!("202{}-01-01T00:00:00Z", self.0.u8(..2)),
                "annotations": {"ingress.kubernetes.io/force-ssl-redirect": self.one_in(5).to_string()},
            },
            "spec": {"rules": rules, "tls": self.up_to(2, tls), "defaultBackend": self.sometimes(5, backend)},
        })
    }

    fn service(&mut self) -> Value {
        // An address, since a name would send Envoy to a resolver.
        let external = self.sometimes(8, |this| json!(this.pick(&["10.244.9.9", "localhost"])));
        json!({
            "metadata": {"annotations": {"projectcontour.io/max-requests": self.pick(&["0", "0", "7"])}},
            "spec": {
                "type": if external.is_null() { "ClusterIP" } else { "ExternalName" },
                "externalName": external,
                "trafficDistribution": self.sometimes(3, |_| json!("PreferClose")),
                "ipFamilies": [self.pick(&["IPv4", "IPv4", "IPv6"])],
                "ports": [
                    {"port": 80, "name": self.pick(&["http", "http", "web"])},
                    {"port": self.pick(&[81, 82]), "name": "other"},
                    {"port": 80, "name": "spare", "protocol": "UDP"},
                ],
            },
        })
    }

    fn slice(&mut self) -> Value {
        let (family, network) =
            self.pick(&[("IPv4", "10.244.0."), ("IPv4", "10.244.1."), ("IPv6", "fd00::")]);
        let hinted = self.0.bool();
        let pods: Vec<_> = (0..self.0.u8(..4))
            .map(|_| {
                let ready = !self.one_in(4);
                json!({
                    "addresses": [format!("{network}{}", self.0.u8(1..5))],
                    "hints": hinted.then(|| json!({"forZones": [{"name": self.pick(&["a", "b"])}]})),
                    "conditions": {"ready": ready, "serving": ready || self.0.bool(), "terminating": !ready},
                })
            })
            .collect();
        json!({
            "metadata": {"labels": {"kubernetes.io/service-name": self.pick(&SERVICES)}},
            "addressType": family,
            "ports": [
                {"name": self.pick(&["http", "http", "web", "other"]), "port": 9000},
                {"name": self.pick(&["other", "spare"]), "port": 9001},
            ],
            "endpoints": pods,
        })
    }

    fn secret(&mut self) -> Value {
        let certificate = self.0.usize(..2);
        let key = certificate ^ usize::from(self.one_in(8));
        json!({"type": "kubernetes.io/tls", "stringData": {
            "tls.crt": CERTIFICATES[certificate].cert_pem,
            "tls.key": CERTIFICATES[key].key_pem,
            "ca.crt": self.pick(&[None, Some(&TRUST[0]), Some(&TRUST[0]), Some(&CERTIFICATES[0].cert_pem)]),
            "crl.pem": self.pick(&[None, Some(&TRUST[1]), Some(&TRUST[1])]),
        }})
    }

    fn delegation(&mut self) -> Value {
        let targets = [self.pick(&["*", "a", "b"])];
        json!({"spec": {"delegations": [{"secretName": self.pick(&SECRETS), "targetNamespaces": targets}]}})
    }
}
