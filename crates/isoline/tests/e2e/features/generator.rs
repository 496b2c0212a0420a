//! Objects bred from the fixtures, so that they cover every field and are often valid.

use std::collections::BTreeMap;

use fastrand::Rng;
use isoline_lab::fixture::{Fixture, Subject, fields};
use isoline_lab::{Cast, Result, Value, json};

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "a", "A", "*", "/", "//", "/a b", "/a?b#c", "/%", "%", "%%", "%REQ(", "%REQ(a)%",
    "%START_TIME(%E)%", "%UNKNOWN%", "a\nb", "a\rb", "a\0b", "a\tb", "\u{7f}", "é", "/é", "\"", "\\",
    "\\1", "/\\1", "a,b", "a;b", "a/b", "a:b", "a.", "-a", "_", "host", "Host", ":path", ":authority",
    "connection", "cookie", "(", "a{1000}", "(?i)a", "\\C", ".*", "a|", "1.2", "1.3",
];
#[rustfmt::skip]
const DURATIONS: &[&str] = &[
    "0", "0s", "1ns", "999us", "1ms", "1.5ms", "-1s", ".5s", "1h1ns", "87600h", "2562047h",
    "2562048h", "infinity", "infinite",
];
#[rustfmt::skip]
const DECIMALS: &[&str] = &["0", "0.0", ".1", "1e3", "-1", "NaN", "inf", "0.000000000000000000001"];
#[rustfmt::skip]
const NETWORKS: &[&str] = &[
    "0.0.0.0/0", "::/0", "::1", "10.244.5.1/8", "10.244.5.1/32", "10.244.5.1/+8", "010.244.5.1",
    "::ffff:10.244.5.1/120", "::ffff:10.244.5.1/64", "fe80::1%lo", "10.244.5.1/",
];
#[rustfmt::skip]
const URIS: &[&str] = &[
    "http://c.pods.test", "HTTPS://C.pods.test/", "http://c.pods.test:0/", "http://c.pods.test:/",
    "http://c.pods.test:65536/", "http://10.244.0.3:9000/jwks", "http://[fd00:10:244::3]:9000/",
    "http://user:word@c.pods.test/", "http://c.pods.test?a#b", "http://c.pods.test/a b", "http:///",
    "http://c.pods.test/é", "http://c_d.pods.test./", "http://c.pods.test/%zz", "http://*.pods.test/",
];
#[rustfmt::skip]
const NUMBERS: &[i64] = &[
    -1, 0, 1, 2, 99, 100, 101, 199, 200, 204, 299, 303, 304, 308, 399, 400, 418, 499, 599, 600, 65_535,
    65_536, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, 9_223_372_036, 9_223_372_037, i64::MAX,
];
const GATEWAY_DURATIONS: &[&str] =
    &["0s", "0ms", "1ms", "1h1ms", "99999h99999h99999h99999h", "1.5s"];
const POOLS: [(&[&str], &[&str]); 5] = [
    (&["timeouts.request", "backendRequest", "backoff", "absoluteTimeout"], GATEWAY_DURATIONS),
    (&["imeout", "Duration", "response", "idle", "idleConnection", "window", "maxAge"], DURATIONS),
    (&["aggression"], DECIMALS),
    (&["cidr"], NETWORKS),
    (&["uri"], URIS),
];

pub struct Generator {
    rng: Rng,
    /// What the objects refer to, by kind and name.
    scenery: BTreeMap<String, Value>,
    /// By field name, the faultless objects that use it, and where.
    uses: BTreeMap<String, Vec<(Value, String)>>,
    /// Services and Ingresses.
    annotated: Vec<Value>,
}

/// As Isoline's log and a fixture's faults name it.
pub fn identity(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or("default");
    format!("{} {}/{}", text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
}

impl Generator {
    pub fn new(seed: u64, cast: &Cast) -> Result<Self> {
        let (scenery, uses, annotated) = Default::default();
        let mut generator = Self { rng: Rng::with_seed(seed), scenery, uses, annotated };
        for fixture in
            Fixture::all()?.iter().filter(|it| it.expected.is_some() && !it.is_of_gateway_api())
        {
            let faults = fixture.faults(Subject::Isoline);
            for object in fixture.objects(cast)? {
                let mut reasons = faults.get(&identity(&object)).into_iter().flatten();
                if reasons.all(|reason| reason.ends_with("IgnoredField")) {
                    generator.learn(object);
                }
            }
        }
        Ok(generator)
    }

    fn learn(&mut self, object: Value) {
        let is_root = object["spec"].get("virtualhost").is_some();
        if is_root || object["kind"] == "ExtensionService" {
            for field in fields(&object) {
                self.uses.entry(field.name).or_default().push((object.clone(), field.pointer));
            }
        }
        if object["metadata"].get("annotations").is_some() {
            self.annotated.push(object.clone());
        }
        if !is_root && object["kind"] != "Ingress" {
            self.scenery.insert(identity(&object), object);
        }
    }

    /// The scenery, an object that varies each field, and some that vary annotations.
    pub fn objects(&mut self) -> Vec<Value> {
        let mut objects: Vec<_> = self.scenery.values().cloned().collect();
        for (number, field) in self.uses.keys().cloned().collect::<Vec<_>>().iter().enumerate() {
            let (mut object, pointer) = self.user_of(field);
            rename(&mut object, &format!("field-{number}"), self.rng.u8(..8) == 0);
            self.vary(field, object.pointer_mut(&pointer).unwrap());
            for _ in 0..self.rng.u8(..3) {
                self.graft(&mut object);
            }
            // Only the varied route, so that Envoy has little to load.
            let route = pointer.strip_prefix("/spec/routes/").and_then(|it| it.split('/').next());
            if let Some(route) = route {
                let route = object["spec"]["routes"][route.parse::<usize>().unwrap()].take();
                object["spec"]["routes"] = json!([route]);
            }
            objects.extend(user_of_service(&object));
            objects.push(object);
        }
        for (number, mut object) in self.annotated.clone().into_iter().enumerate() {
            rename(&mut object, &format!("annotated-{number}"), self.rng.u8(..8) == 0);
            for value in object["metadata"]["annotations"].as_object_mut().unwrap().values_mut() {
                *value = match self.rng.u8(..4) {
                    0 => self.pick(NUMBERS).to_string().into(),
                    1 => self.pick(DURATIONS).into(),
                    2 => self.pick(TEXTS).into(),
                    _ => continue,
                };
            }
            objects.extend(user_of_service(&object));
            objects.push(object);
        }
        objects
    }

    /// The objects of `gateway-backends`, and for each field of a rule or a BackendTLSPolicy in any
    /// fixture, some routes that vary it.
    pub fn gateway_objects(&mut self, cast: &Cast) -> Result<Vec<Value>> {
        const VARIANTS: usize = 4;
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        let mut objects = Fixture::named("gateway-backends")?.objects(cast)?;
        for object in Fixture::named("gateway-routes")?.objects(cast)?.iter().chain(&objects) {
            for object in with_one_rule(object) {
                let is_varied =
                    |name: &str| name.contains(".rules.") || name.contains(".validation.");
                for field in fields(&object).into_iter().filter(|it| is_varied(&it.name)) {
                    uses.entry(field.name).or_default().push((object.clone(), field.pointer));
                }
            }
        }
        for (field, users) in uses.iter().flat_map(|each| [each; VARIANTS]) {
            let (mut object, pointer) = self.rng.choice(users).unwrap().clone();
            self.vary(field, object.pointer_mut(&pointer).unwrap());
            let name = format!("varied-{}", objects.len());
            object["metadata"]["name"] = name.as_str().into();
            if object["kind"] == "BackendTLSPolicy" {
                object["spec"]["targetRefs"] =
                    json!([{"group": "", "kind": "Service", "name": name}]);
                objects.extend(routed_service(&name));
            } else {
                object["spec"]["hostnames"] = json!([format!("{name}.test")]);
            }
            objects.push(object);
        }
        Ok(objects)
    }

    fn pick<T: Copy>(&mut self, pool: &[T]) -> T {
        pool[self.rng.usize(..pool.len())]
    }

    fn user_of(&mut self, field: &str) -> (Value, String) {
        self.rng.choice(&self.uses[field]).unwrap().clone()
    }

    fn vary(&mut self, field: &str, value: &mut Value) {
        match value {
            Value::Bool(flag) => *flag = self.rng.bool(),
            Value::Number(_) => *value = self.pick(NUMBERS).into(),
            Value::String(text) => {
                let own = POOLS.iter().find(|(ends, _)| ends.iter().any(|it| field.ends_with(it)));
                *text = match (self.rng.u8(..8), own) {
                    (0, _) => text.repeat(self.pick(&[2, 30, 5000])),
                    (1, _) => format!("{text}{}", self.pick(TEXTS)),
                    (_, Some((_, pool))) => self.pick(pool).into(),
                    (_, None) => self.pick(TEXTS).into(),
                };
            }
            Value::Array(items) if !items.is_empty() => {
                let at = self.rng.usize(..items.len());
                match self.rng.u8(..4) {
                    0 => items.clear(),
                    1 => items.extend(vec![items[at].clone(); self.pick(&[1, 11])]),
                    _ => self.vary(field, &mut items[at]),
                }
            }
            Value::Object(inner) => inner.retain(|_, _| self.rng.u8(..3) > 0),
            Value::Array(_) | Value::Null => {}
        }
    }

    /// Gives a host, or each route, or each route's first service, a field of another object's.
    fn graft(&mut self, object: &mut Value) {
        let level = self.pick(&["virtualhost", "routes", "routes", "routes.services"]);
        let prefix = format!("HTTPProxy.{level}.");
        let keys = self.uses.keys().filter_map(|field| field.strip_prefix(&prefix));
        let keys: Vec<_> = keys.filter(|key| !key.contains('.')).map(String::from).collect();
        let key = self.rng.choice(keys).unwrap();
        let (donor, pointer) = self.user_of(&format!("{prefix}{key}"));
        let routes = object["spec"]["routes"].as_array().map_or(0, Vec::len);
        let places: Vec<_> = match level {
            "virtualhost" => vec!["/spec/virtualhost".into()],
            "routes" => (0..routes).map(|n| format!("/spec/routes/{n}")).collect(),
            _ => (0..routes).map(|n| format!("/spec/routes/{n}/services/0")).collect(),
        };
        for place in places {
            if let Some(Value::Object(fields)) = object.pointer_mut(&place) {
                fields.entry(&key).or_insert_with(|| donor.pointer(&pointer).unwrap().clone());
            }
        }
    }
}

/// A route for each rule of a route, or a BackendTLSPolicy as it is.
fn with_one_rule(object: &Value) -> Vec<Value> {
    let alone = |rule: &Value| {
        let mut route = object.clone();
        route["spec"]["rules"] = json!([rule]);
        route
    };
    match object["kind"].as_str() {
        Some("BackendTLSPolicy") => vec![object.clone()],
        Some("HTTPRoute" | "GRPCRoute") => {
            object["spec"]["rules"].as_array().into_iter().flatten().map(alone).collect()
        }
        _ => Vec::new(),
    }
}

fn routed_service(name: &str) -> [Value; 2] {
    let route = json!({
        "parentRefs": [{"name": "edge", "sectionName": "http"}],
        "hostnames": [format!("{name}.test")],
        "rules": [{"backendRefs": [{"name": name, "port": 80}]}],
    });
    let service = json!({"ports": [{"port": 80}]});
    [("v1", "Service", service), ("gateway.networking.k8s.io/v1", "HTTPRoute", route)].map(
        |(version, kind, spec)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
    )
}

fn rename(object: &mut Value, name: &str, wildcard: bool) {
    object["metadata"]["name"] = name.into();
    let host = format!("{}{name}.test", if wildcard { "*." } else { "" });
    for pointer in ["/spec/virtualhost/fqdn", "/spec/rules/0/host", "/spec/tls/0/hosts/0"] {
        if let Some(old) = object.pointer_mut(pointer) {
            *old = host.as_str().into();
        }
    }
}

/// A host that makes Envoy load a Service or an ExtensionService.
fn user_of_service(object: &Value) -> Option<Value> {
    let name = object["metadata"]["name"].as_str()?;
    let mut host = json!({"fqdn": format!("{name}.test"), "tls": {"secretName": "cert"}});
    let service = match object["kind"].as_str()? {
        "Service" => json!({"name": name, "port": object["spec"]["ports"][0]["port"]}),
        "ExtensionService" => {
            host["authorization"] = json!({"extensionRef": {"name": name}});
            json!({"name": "a", "port": 80})
        }
        _ => return None,
    };
    Some(json!({
        "apiVersion": "projectcontour.io/v1",
        "kind": "HTTPProxy",
        "metadata": {"name": name},
        "spec": {"virtualhost": host, "routes": [{"services": [service]}]},
    }))
}
