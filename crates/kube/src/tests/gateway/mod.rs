//! Gateway API. Each test gives the verdicts itself.

mod gateways;
mod provision;
mod reading;
mod routes;

use isoline_model::{Cause, Condition, ConditionKind, Conditions};
use serde_json::Value;

use super::*;
use crate::GatewayOptions;

const CONTROLLER: &str = "isoline.internal/gateway-controller";
const CLASS: &str = "gatewayclasses//isoline";
const GATEWAY: &str = "gateways/a/g";
const ROUTE: &str = "httproutes/a/r";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const CRDS: [&str; 10] = [
    "backendtlspolicies",
    "gatewayclasses",
    "gateways",
    "grpcroutes",
    "httproutes",
    "listenersets",
    "referencegrants",
    "tcproutes",
    "tlsroutes",
    "udproutes",
];

fn provisioning() -> Options {
    Options { gateway: Some(GatewayOptions::default()), ..options() }
}

/// With `gatewayRef` set to [`GATEWAY`].
fn bound() -> Options {
    let gateway = GatewayOptions { gateway_ref: Some(Key::new("a", "g")), ..Default::default() };
    Options { gateway: Some(gateway), ..options() }
}

impl World {
    /// The present CRDs, our class, and `objects`.
    fn with_class(objects: &[&str]) -> Self {
        let world = Self::with(objects);
        world.server.serve(&CRDS, Some("v1"));
        world.add_class(CLASS, CONTROLLER);
        world
    }

    fn add_class(&self, id: &str, controller: &str) {
        self.server.put(id, json!({"spec": {"controllerName": controller}}));
    }

    fn status(&self, id: &str) -> Value {
        self.server.get(id)["status"].take()
    }

    /// Reports `conditions` for the present revision of an object.
    fn judge(&self, replica: &Replica, id: &str, conditions: Option<Conditions>) {
        let kinds = [Kind::GatewayClass, Kind::Gateway, Kind::ListenerSet, Kind::BackendTlsPolicy];
        let is_named = |kind: &Kind| id.split('/').next() == Some(isoline_api::plural(*kind));
        let kind = kinds.into_iter().chain(Kind::ROUTES).find(is_named).unwrap();
        let found = isoline_api::decode(kind, self.server.get(id).to_string().as_bytes()).unwrap();
        let verdict = conditions.map(|conditions| Verdict {
            revision: found.revision,
            diagnostics: Box::default(),
            conditions: Some(Arc::new(conditions)),
        });
        let object = ObjectRef::new(kind, found.key);
        replica.pipeline.handle.report(vec![Report { object, verdict }]);
    }
}

fn accepted() -> Condition {
    Condition::yes(ConditionKind::Accepted, Cause::Accepted, "fine")
}

/// [`accepted`], as a status has it.
fn accepted_since(time: &Value, generation: i64) -> Value {
    json!({
        "type": "Accepted", "status": "True", "reason": "Accepted", "message": "fine",
        "observedGeneration": generation, "lastTransitionTime": time,
    })
}

fn foreign_condition(name: &str) -> Value {
    json!({"type": format!("example.com/{name}"), "status": "True", "lastTransitionTime": LONG_AGO})
}
