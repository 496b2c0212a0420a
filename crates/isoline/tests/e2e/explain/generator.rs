//! Seeded objects and requests, drawn from so few words that they often meet.

use fastrand::Rng;
use isoline_explain::Question;
use isoline_lab::{Certificate, Result, Value, json, manifest};

use crate::support::POD_PORT;

pub const CONFIG: &str = "tls: {fallback-certificate: {namespace: default, name: fallback}}\n";
pub const GATEWAY_CONFIG: &str = "
gateway: {gatewayRef: {namespace: default, name: edge}}
disableMergeSlashes: true
network: {strip-trailing-host-dot: true, num-trusted-hops: 1}
";
pub const SECRETS: [&str; 4] = ["one", "two", "section", "fallback"];

const HOSTS: [&str; 8] =
    ["a.test", "b.test", "c.test", "d.test", "*.w.test", "x.w.test", "*.v.test", "x.v.test"];
const OTHER_NAMES: [&str; 6] =
    ["y.w.test", "z.y.w.test", "y.v.test", "z.y.v.test", "w.test", "other.test"];
const PATHS: [&str; 7] = ["/", "/a", "/a/", "/ab", "/a/b", "/B", "/a.b"];
const PATH_REGEXES: [&str; 5] = ["/a.*", "/[ab]+/?", "/(?i)b.*", r"/a\Q.\Eb", r"/\w/\w+"];
const SEGMENTS: [&str; 17] = [
    "a", "a", "a", "b", "b", "ab", "B", "a.b", "", ".", "..", "%61", "%2e%2E", "a%2Fb", "a;b",
    "a|%7e", "a\\b",
];
const NAMES: [&str; 2] = ["x-p", "x-q"];
const VALUES: [&str; 6] = ["one", "ONE", "one,two", "two", "", "%6Fne"];
const METHODS: [&str; 4] = ["GET", "GET", "POST", "OPTIONS"];

pub struct Generator {
    random: Rng,
    rules: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), rules: 0 }
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.random.usize(..from.len())].clone()
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    /// `certificates` go with [`SECRETS`].
    pub fn manifests(&mut self, certificates: &[Certificate], has_gateway: bool) -> Result<String> {
        let mut text = manifest::service("empty", POD_PORT, &[]);
        for number in 0..4 {
            let pods = [1, 2].map(|pod| format!("10.244.{number}.{pod}"));
            text += &manifest::service(&format!("s{number}"), POD_PORT, &[&pods[0], &pods[1]]);
        }
        text.extend(
            SECRETS.iter().zip(certificates).map(|(name, it)| manifest::tls_secret(name, it)),
        );
        let gateway_kind = |kind, name: &str, spec: Value| {
            manifest::object("gateway.networking.k8s.io/v1", kind, name, &spec.to_string())
        };
        text.extend(has_gateway.then(|| gateway_kind("Gateway", "edge", gateway())));
        for (index, host) in HOSTS.into_iter().chain([""]).enumerate() {
            let name = format!("o{index}");
            text += &match self.random.u8(..4) {
                0 | 1 if has_gateway => gateway_kind("HTTPRoute", &name, self.http_route(host)),
                kind if kind == 3 || host.is_empty() => {
                    manifest::ingress(&name, &self.ingress(host).to_string())
                }
                _ => self.proxies(&name, host),
            };
        }
        Ok(text)
    }

    fn service(&mut self) -> &'static str {
        self.pick(&["s0", "s1", "s2", "s3", "s0", "s1", "s2", "s3", "empty", "absent"])
    }

    /// A header by which a backend shows which rule took the request.
    fn mark(&mut self) -> Value {
        self.rules += 1;
        json!({"set": [{"name": "x-rule", "value": self.rules.to_string()}]})
    }

    fn proxies(&mut self, name: &str, host: &str) -> String {
        let mut root =
            json!({"virtualhost": {"fqdn": host}, "routes": self.some(9, |it| it.route(true))});
        if !self.one_in(3) {
            root["virtualhost"]["tls"] = json!({"secretName": self.pick(&SECRETS[..2])});
            if self.one_in(8) {
                root["tcpproxy"] = json!({"services": [{"name": "s0", "port": 80}]});
            } else {
                root["virtualhost"]["tls"]["enableFallbackCertificate"] = self.one_in(2).into();
            }
        }
        if self.one_in(3) {
            root["virtualhost"]["corsPolicy"] =
                json!({"allowOrigin": ["https://ok.test"], "allowMethods": ["GET"]});
        }
        let child = format!("{name}-child");
        let included = if self.one_in(5) { "absent" } else { &child };
        root["includes"] =
            json!([{"name": included, "conditions": [{"prefix": self.pick(&PATHS[1..])}]}]);
        let below = json!({"routes": self.some(3, |it| it.route(false))});
        manifest::proxy(name, &root.to_string()) + &manifest::proxy(&child, &below.to_string())
    }

    fn route(&mut self, is_root: bool) -> Value {
        let kind =
            self.pick(&["prefix", "prefix", "exact", "regex"][..if is_root { 4 } else { 3 }]);
        let path = self.pick(if kind == "regex" { &PATH_REGEXES[..] } else { &PATHS[..] });
        let mut conditions = vec![json!({kind: path})];
        conditions.extend(self.one_in(2).then(|| self.condition()));
        let mut route = json!({"conditions": conditions, "permitInsecure": !self.one_in(4)});
        match self.random.u8(..8) {
            0 => route["directResponsePolicy"] = json!({"statusCode": self.pick(&[204, 418])}),
            1 | 2 => route["requestRedirectPolicy"] = self.redirect(kind == "prefix"),
            _ => {
                let service = |it: &mut Self| json!({"name": it.service(), "port": 80, "weight": it.random.u8(..3)});
                let mut services = self.some(1, service);
                services.push(service(self));
                route["services"] = services.into();
                route["requestHeadersPolicy"] = self.mark();
                route["enableWebsockets"] = self.one_in(2).into();
                if kind == "prefix" && self.one_in(2) {
                    let replacement = self.pick(&["/", "/new", "/new/"]);
                    route["pathRewritePolicy"] =
                        json!({"replacePrefix": [{"replacement": replacement}]});
                }
            }
        }
        route
    }

    fn condition(&mut self) -> Value {
        let (name, value) = (self.pick(&NAMES), self.pick(&VALUES[..4]));
        let (target, mut test) = self.pick(&[
            ("header", json!({"exact": value})),
            ("header", json!({"exact": value, "ignoreCase": true})),
            ("header", json!({"notexact": value})),
            ("header", json!({"notexact": value, "treatMissingAsEmpty": true})),
            ("header", json!({"contains": value})),
            ("header", json!({"notcontains": value, "treatMissingAsEmpty": true})),
            ("header", json!({"regex": "o.*"})),
            ("header", json!({"present": true})),
            ("header", json!({"notpresent": true})),
            ("header", json!({"name": ":method", "exact": "POST"})),
            ("header", json!({"name": "x-forwarded-proto", "exact": "https"})),
            ("queryParameter", json!({"exact": value})),
            ("queryParameter", json!({"prefix": "on", "ignoreCase": true})),
            ("queryParameter", json!({"suffix": "two"})),
            ("queryParameter", json!({"regex": "(one)?"})),
            ("queryParameter", json!({"present": true})),
        ]);
        if test["name"].is_null() {
            test["name"] = name.into();
        }
        json!({target: test})
    }

    /// Each of `fields` is there or not.
    fn some_of(&mut self, fields: Value) -> Value {
        let Value::Object(mut fields) = fields else { return fields };
        fields.retain(|_, _| self.one_in(2));
        fields.into()
    }

    fn redirect(&mut self, has_prefix: bool) -> Value {
        let place = if has_prefix && self.one_in(2) { "prefix" } else { "path" };
        let fields = json!({
            "scheme": self.pick(&["http", "https"]), "hostname": "to.test", "port": 81,
            place: self.pick(&["/", "/to", "/to/"]), "statusCode": 301,
        });
        self.some_of(fields)
    }

    fn ingress(&mut self, host: &str) -> Value {
        let path = |it: &mut Self| {
            let kind = it.pick(&["Prefix", "Prefix", "Exact", "ImplementationSpecific"]);
            let service = json!({"name": it.service(), "port": {"number": 80}});
            json!({"path": it.pick(&PATHS), "pathType": kind, "backend": {"service": service}})
        };
        let paths: Vec<_> = (0..4).map(|_| path(self)).collect();
        let mut spec = json!({"rules": [{"host": host, "http": {"paths": paths}}]});
        if !host.is_empty() && self.one_in(2) {
            spec["tls"] = json!([{"hosts": [host], "secretName": self.pick(&SECRETS[..2])}]);
        }
        spec
    }

    fn http_route(&mut self, host: &str) -> Value {
        let rules: Vec<_> = (0..6).map(|_| self.rule()).collect();
        let hostnames = Vec::from_iter(Some(host).filter(|host| !host.is_empty()));
        json!({"parentRefs": [{"name": "edge"}], "hostnames": hostnames, "rules": rules})
    }

    fn rule(&mut self) -> Value {
        let kind = self.pick(&["PathPrefix", "PathPrefix", "Exact", "RegularExpression"]);
        let path =
            self.pick(if kind == "RegularExpression" { &PATH_REGEXES[..] } else { &PATHS[..] });
        let pair = json!([{"name": self.pick(&NAMES), "value": self.pick(&VALUES[..4])}]);
        let (field, value) = self.pick(&[
            ("headers", pair.clone()),
            ("queryParams", pair),
            ("method", "POST".into()),
        ]);
        let mut matches = self.some_of(json!({field: value}));
        matches["path"] = json!({"type": kind, "value": path});
        let text = self.pick(&["/", "/to", "/to/"]);
        let path = match kind == "PathPrefix" && !self.one_in(3) {
            true => json!({"type": "ReplacePrefixMatch", "replacePrefixMatch": text}),
            false => json!({"type": "ReplaceFullPath", "replaceFullPath": text}),
        };
        if self.one_in(4) {
            let fields = json!({"scheme": self.pick(&["http", "https"]), "hostname": "to.test", "port": 81, "path": path});
            let filter =
                json!({"type": "RequestRedirect", "requestRedirect": self.some_of(fields)});
            return json!({"matches": [matches], "filters": [filter]});
        }
        let mut filters =
            vec![json!({"type": "RequestHeaderModifier", "requestHeaderModifier": self.mark()})];
        filters.extend(
            self.one_in(2).then(|| json!({"type": "URLRewrite", "urlRewrite": {"path": path}})),
        );
        let backends = self.some(2, |it| json!({"name": it.service(), "port": 80}));
        json!({"matches": [matches], "filters": filters, "backendRefs": backends})
    }

    fn name(&mut self) -> String {
        let name = match self.one_in(4) {
            true => self.pick(&OTHER_NAMES),
            false => self.pick(&HOSTS),
        };
        name.replace('*', "y")
    }

    pub fn question(&mut self) -> Question {
        let (scheme, name) = (self.pick(&["http", "http", "https"]), self.name());
        let path = self.some(3, |it| it.pick(&SEGMENTS)).join("/");
        let pairs = self.some(2, |it| match it.one_in(6) {
            true => it.pick(&NAMES).to_owned(),
            false => format!("{}={}", it.pick(&NAMES), it.pick(&VALUES)),
        });
        let query = if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) };
        let mut headers = self.some(3, |it| match (it.pick(&NAMES), it.pick(&VALUES)) {
            (name, "") => format!("{name};"),
            (name, value) => format!("{name}: {value}"),
        });
        let host = match self.random.u8(..16) {
            0 => self.name(),
            1 => name.to_uppercase(),
            2 => format!("{name}."),
            3 | 4 => format!("{name}:{}", self.pick(&[80, 443, 8080])),
            _ => name.clone(),
        };
        headers.push(format!("host: {host}"));
        let method = self.pick(&METHODS);
        if method == "OPTIONS" {
            headers.push(format!("origin: https://{}.test", self.pick(&["ok", "no"])));
            headers.push("access-control-request-method: GET".into());
        } else if self.one_in(12) {
            headers.push("x-forwarded-proto: https".into());
        } else if method == "GET" && self.one_in(8) {
            headers.extend(["connection: upgrade".into(), "upgrade: websocket".into()]);
        }
        let dialled = if scheme == "https" && self.one_in(8) { "127.0.0.1" } else { &name };
        let url = format!("{scheme}://{dialled}/{path}{query}");
        Question { url, method: method.into(), headers, gateway: String::new() }
    }
}

fn gateway() -> Value {
    let tls = json!({"certificateRefs": [{"name": "section"}]});
    json!({"gatewayClassName": "isoline", "listeners": [
        {"name": "http", "port": 80, "protocol": "HTTP"},
        {"name": "narrow", "port": 80, "protocol": "HTTP", "hostname": "*.v.test"},
        {"name": "https", "port": 443, "protocol": "HTTPS", "hostname": "*.test", "tls": tls},
        {"name": "exact", "port": 443, "protocol": "HTTPS", "hostname": "x.v.test", "tls": tls},
    ]})
}
