//! The objects of Gateway API.

use isoline_base::Kind;
use isoline_compile::GatewaySettings;
use serde_json::{Value, json};

use super::{Edit, Generator, NAMESPACES, PREFIXES, SECRETS, SERVICES};
use crate::compiled::TRUST;

const GROUP: &str = "gateway.networking.k8s.io";
const CLASSES: [&str; 4] = ["k1", "k1", "k1", "k2"];
const GATEWAYS: [&str; 3] = ["g1", "g1", "g2"];
const SETS: [&str; 2] = ["l1", "l2"];
const LISTENERS: [&str; 4] = ["n0", "n1", "n2", "n3"];
const HOSTS: [&str; 5] = ["x.test", "y.test", "a.y.test", "*.y.test", "*.test"];

impl Generator {
    /// What most objects need, so that few histories are spent without it.
    pub fn foundations(&mut self) -> Vec<Edit> {
        let class = json!({"spec": {"controllerName": GatewaySettings::DEFAULT_CONTROLLER}});
        let mut all =
            vec![(Kind::GatewayClass, "k1", class), (Kind::Gateway, "g1", self.gateway())];
        all.extend(SERVICES.map(|name| (Kind::Service, name, self.service())));
        all.extend(SECRETS.map(|name| (Kind::Secret, name, self.secret())));
        all.into_iter()
            .map(|(kind, name, manifest)| self.named(kind, "a", name, manifest))
            .collect()
    }

    /// Mostly of Gateway API, and else of any other kind.
    pub fn gateway_edit(&mut self) -> Edit {
        let (kind, names, manifest): (_, &[_], _) = match self.0.u8(..42) {
            0 => (Kind::GatewayClass, &CLASSES, self.class()),
            1..=5 => (Kind::Gateway, &GATEWAYS, self.gateway()),
            6..=8 => (Kind::ListenerSet, &SETS, self.listener_set()),
            9..=22 => {
                let kinds =
                    [&Kind::ROUTES[..], &[Kind::HttpRoute, Kind::HttpRoute, Kind::GrpcRoute]];
                let kind = self.pick(&kinds.concat());
                (kind, &["r1", "r2", "r3"], self.gateway_route(kind))
            }
            23..=24 => (Kind::ReferenceGrant, &["t1", "t2"], self.grant()),
            25..=28 => (Kind::BackendTlsPolicy, &["b1", "b2"], self.tls_policy()),
            29 => {
                (Kind::GatewayParameters, &["f1"], json!({"spec": {"replicas": self.0.u8(1..3)}}))
            }
            30 => {
                let labels = json!({"team": self.pick(&["x", "y"])});
                (Kind::Namespace, &["a", "b"], json!({"metadata": {"labels": labels}}))
            }
            31..=32 => {
                let entry = self.pick(&[Some(&*TRUST[0]), Some(&*TRUST[0]), Some("junk"), None]);
                (Kind::ConfigMap, &["m1"], json!({"data": {"ca.crt": entry}}))
            }
            _ => return self.edit(),
        };
        self.placed(kind, names, manifest)
    }

    fn aged(&mut self, spec: Value) -> Value {
        let created = format!("202{}-01-01T00:00:00Z", self.0.u8(..3));
        json!({"metadata": {"creationTimestamp": created}, "spec": spec})
    }

    fn elsewhere(&mut self) -> Value {
        self.sometimes(3, |this| json!(this.pick(&NAMESPACES)))
    }

    fn class(&mut self) -> Value {
        let ours = GatewaySettings::DEFAULT_CONTROLLER;
        let parameters = self.sometimes(4, |_| {
            json!({"group": "isoline.internal", "kind": "GatewayParameters", "namespace": "a", "name": "f1"})
        });
        let controller = self.pick(&[ours, ours, ours, "example.com/other"]);
        json!({"spec": {"controllerName": controller, "parametersRef": parameters}})
    }

    fn gateway(&mut self) -> Value {
        let checked = |this: &mut Self| {
            let validation = json!({
                "caCertificateRefs": [this.authority()],
                "mode": this.pick(&["AllowValidOnly", "AllowInsecureFallback"]),
            });
            json!({"default": {"validation": validation}})
        };
        let presented = |this: &mut Self| json!({"clientCertificateRef": this.key_pair()});
        let infrastructure = |_: &mut Self| json!({"parametersRef": {"group": "isoline.internal", "kind": "GatewayParameters", "name": "f1"}});
        json!({
            "metadata": {"uid": self.pick(&["", "", "u1", "u2", "u3"])},
            "spec": {
                "gatewayClassName": self.pick(&CLASSES),
                "listeners": self.listeners(),
                "allowedListeners": {"namespaces": self.namespaces()},
                "tls": {"frontend": self.sometimes(4, checked), "backend": self.sometimes(3, presented)},
                "infrastructure": self.sometimes(8, infrastructure),
                "addresses": self.sometimes(12, |_| json!([{"type": "Hostname", "value": "x.test"}])),
                "defaultScope": self.pick(&["None", "All"]),
            },
        })
    }

    fn listener_set(&mut self) -> Value {
        let parent = json!({"name": self.pick(&GATEWAYS), "namespace": self.elsewhere()});
        let spec = json!({"parentRef": parent, "listeners": self.listeners()});
        self.aged(spec)
    }

    fn listeners(&mut self) -> Vec<Value> {
        LISTENERS[..self.0.usize(1..=4)].iter().map(|name| self.listener(name)).collect()
    }

    fn listener(&mut self, name: &str) -> Value {
        let (protocol, usual) = self.pick(&[
            ("HTTP", 80),
            ("HTTP", 80),
            ("HTTP", 80),
            ("HTTPS", 443),
            ("HTTPS", 443),
            ("TLS", 443),
            ("TCP", 53),
            ("UDP", 53),
            ("projectcontour.io/https", 443),
        ]);
        let tls = match protocol {
            "TLS" if self.0.bool() => json!({"mode": "Passthrough"}),
            "TLS" | "HTTPS" => json!({"certificateRefs": [self.key_pair()]}),
            _ => Value::Null,
        };
        json!({
            "name": name,
            "protocol": protocol,
            "port": if self.one_in(6) { self.pick(&[80, 443, 90]) } else { usual },
            "hostname": (usual != 53 && self.0.bool()).then(|| self.pick(&HOSTS)),
            "tls": tls,
            "allowedRoutes": {
                "namespaces": self.namespaces(),
                "kinds": self.sometimes(10, |_| json!([{"kind": "GRPCRoute"}])),
            },
        })
    }

    fn namespaces(&mut self) -> Value {
        let from = self.pick(&["All", "All", "Same", "Selector"]);
        json!({"from": from, "selector": {"matchLabels": {"team": "x"}}})
    }

    fn key_pair(&mut self) -> Value {
        json!({"name": self.pick(&SECRETS), "namespace": self.elsewhere()})
    }

    fn authority(&mut self) -> Value {
        let (kind, name) = self.pick(&[("ConfigMap", "m1"), ("Secret", "c1"), ("Secret", "c2")]);
        json!({"group": "", "kind": kind, "name": name})
    }

    fn gateway_route(&mut self, kind: Kind) -> Value {
        let mut parents = self.up_to(1, Self::parent);
        parents.push(self.parent());
        let backends = |this: &mut Self| {
            let (name, port) = (this.pick(&SERVICES), this.pick(&[80, 80, 80, 81]));
            json!([{"name": name, "namespace": this.elsewhere(), "port": port}])
        };
        let mut spec = json!({
            "parentRefs": parents,
            "useDefaultGateways": self.sometimes(6, |_| json!("All")),
            "rules": [{"backendRefs": backends(self)}],
        });
        if kind == Kind::HttpRoute {
            let path = json!({"value": self.pick(&PREFIXES)});
            let second = self.pick(&["/r.*", "/r.*", "/(?=x)"]);
            spec["rules"] = json!([
                {"matches": [{"path": path}], "backendRefs": backends(self)},
                {"matches": [{"path": {"type": "RegularExpression", "value": second}}]},
            ]);
        }
        if !matches!(kind, Kind::TcpRoute | Kind::UdpRoute) {
            spec["hostnames"] = self.up_to(2, |this| json!(this.pick(&HOSTS))).into();
        }
        self.aged(spec)
    }

    fn parent(&mut self) -> Value {
        let (kind, names) =
            if self.one_in(4) { ("ListenerSet", &SETS[..]) } else { ("Gateway", &GATEWAYS[..]) };
        json!({
            "kind": kind,
            "namespace": self.elsewhere(),
            "name": self.pick(names),
            "sectionName": self.sometimes(3, |this| json!(this.pick(&LISTENERS))),
            "port": self.sometimes(8, |this| json!(this.pick(&[80, 443]))),
        })
    }

    fn grant(&mut self) -> Value {
        let namespace = self.pick(&["a", "b"]);
        let mut from = vec![Kind::Gateway, Kind::ListenerSet, Kind::HttpRoute, Kind::TcpRoute];
        from.remove(self.0.usize(..4));
        let from: Vec<_> = (from.iter())
            .map(|kind| json!({"group": GROUP, "kind": kind.to_string(), "namespace": namespace}))
            .collect();
        let secret = json!({"group": "", "kind": "Secret", "name": self.pick(&[None, Some("c1")])});
        json!({"spec": {"from": from, "to": [secret, {"group": "", "kind": "Service"}]}})
    }

    fn tls_policy(&mut self) -> Value {
        let section = self.pick(&[None, None, Some("http")]);
        let spec = json!({
            "targetRefs": [{"group": "", "kind": "Service", "name": self.pick(&SERVICES), "sectionName": section}],
            "validation": {"hostname": "pod.test", "caCertificateRefs": [self.authority()]},
        });
        self.aged(spec)
    }
}
