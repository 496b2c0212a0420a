//! The one Gateway that every HTTPRoute attaches to, and those routes.

use serde_json::{Value, json};

use super::{Host, Kind};

const NAMESPACE: &str = "projectcontour";
const NAME: &str = "bench";
/// The request and response header that a probed route adds.
pub const ADDED_HEADER: &str = "x-probed";

/// The Gateway, as `namespace/name`.
pub fn id() -> String {
    format!("{NAMESPACE}/{NAME}")
}

/// The configuration file that binds the Gateway to the default fleet.
pub fn configuration() -> String {
    json!({"gateway": {"gatewayRef": {"namespace": NAMESPACE, "name": NAME}}}).to_string()
}

/// Its class, and the Gateway.
pub fn objects() -> [Value; 2] {
    let class = json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "GatewayClass",
        "metadata": {"name": NAME},
        "spec": {"controllerName": "isoline.internal/gateway-controller"},
    });
    let listener = json!({
        "name": "http",
        "port": 80,
        "protocol": "HTTP",
        "allowedRoutes": {"namespaces": {"from": "All"}},
    });
    let gateway = json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "Gateway",
        "metadata": {"name": NAME, "namespace": NAMESPACE},
        "spec": {"gatewayClassName": NAME, "listeners": [listener]},
    });
    [class, gateway]
}

impl Host {
    pub(super) fn route(&self) -> Value {
        json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "HTTPRoute",
            "metadata": self.released(Kind::Route),
            "spec": {
                "parentRefs": [{"name": NAME, "namespace": NAMESPACE}],
                "hostnames": [self.fqdn()],
                "rules": [rule(&self.prefix, &self.name(Kind::Service))],
            },
        })
    }

    /// An HTTPRoute beside the Service of `backend`, which gets this host's prefix. Every other
    /// path goes to a Service that does not exist, so that half a route shows as a 500.
    pub fn probed_route(&self, backend: &Self) -> Value {
        let change = json!({"add": [{"name": ADDED_HEADER, "value": "yes"}]});
        let mut rules = [rule(&self.prefix, &backend.name(Kind::Service)), rule("/", "absent")];
        for rule in &mut rules {
            rule["filters"] = json!([
                {"type": "RequestHeaderModifier", "requestHeaderModifier": change},
                {"type": "ResponseHeaderModifier", "responseHeaderModifier": change},
            ]);
        }
        let mut route = self.route();
        route["metadata"]["namespace"] = backend.namespace().into();
        route["spec"]["rules"] = json!(rules);
        route
    }
}

fn rule(prefix: &str, service: &str) -> Value {
    json!({
        "matches": [{"path": {"type": "PathPrefix", "value": prefix}}],
        "backendRefs": [{"name": service, "port": 80}],
    })
}
