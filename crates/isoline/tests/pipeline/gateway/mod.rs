//! Gateways, and the attachment of routes to them.

mod bound;
mod listeners;
mod routes;
mod work;

use isoline_base::{Key, Kind, ObjectRef};
use isoline_compile::GatewaySettings;
use isoline_lab::manifest;
use isoline_model::{Cause, Condition, ConditionKind, Conditions, ListenerStatus, ParentStatus};

use crate::harness::{CERTIFICATES, Harness, object};

const HTTP: &str = "{name: http, port: 80, protocol: HTTP}";
const WEB: &str = "rules: [{backendRefs: [{name: web, port: 80}]}]";

/// `fields` are those of its specification, in YAML's flow style.
fn of_kind(kind: &str, id: &str, fields: &str) -> String {
    manifest::object("gateway.networking.k8s.io/v1", kind, id, &format!("{{{fields}}}"))
}

/// The Gateway `default/gw`, of Isoline's class.
fn gateway(listeners: &str, rest: &str) -> String {
    let fields = format!("gatewayClassName: ours, listeners: [{listeners}], {rest}");
    of_kind("Gateway", "default/gw", &fields)
}

fn https(name: &str, secret: &str, rest: &str) -> String {
    format!(
        "{{name: {name}, port: 443, protocol: HTTPS, tls: {{certificateRefs: [{secret}]}}, {rest}}}"
    )
}

/// An HTTPRoute to `web`. `parent` has further fields for its reference to the Gateway.
fn route(id: &str, parent: &str, rest: &str) -> String {
    let parents = format!("parentRefs: [{{namespace: default, name: gw, {parent}}}]");
    of_kind("HTTPRoute", id, &format!("{parents}, {WEB}, {rest}"))
}

fn listener_set(id: &str, listeners: &str) -> String {
    let parent = "parentRef: {namespace: default, name: gw}";
    of_kind("ListenerSet", id, &format!("{parent}, listeners: [{listeners}]"))
}

fn created(year: u16, object: &str) -> String {
    manifest::with_metadata(object, &format!("creationTimestamp: '{year}-01-01T00:00:00Z'"))
}

/// `manifests`, with the class `ours`, the Service `web` and the Secret `cert`.
fn objects(manifests: &[String]) -> String {
    let controller = format!("controllerName: {}", GatewaySettings::DEFAULT_CONTROLLER);
    of_kind("GatewayClass", "ours", &controller)
        + &manifest::service("default/web", 9000, &["10.244.0.1"])
        + &manifest::tls_secret("default/cert", &CERTIFICATES[0])
        + &manifests.concat()
}

/// Each condition that is not as all would wish, as `type=status/reason`.
fn unusual(conditions: &[Condition]) -> String {
    let is_usual = |it: &&Condition| {
        matches!(it.cause, Cause::Accepted | Cause::Programmed | Cause::ResolvedRefs) && it.holds
            || (it.kind == ConditionKind::Conflicted && !it.holds)
    };
    let show = |it: &Condition| format!("{}={}/{}", it.kind, it.holds, it.cause);
    let all: Vec<_> = conditions.iter().filter(|it| !is_usual(it)).map(show).collect();
    if all.is_empty() { "fine".into() } else { all.join(" ") }
}

impl Harness {
    /// A line for the object and for each listener, or else for each parent.
    fn status(&self, kind: Kind, id: &str) -> Vec<String> {
        let object = match kind {
            Kind::GatewayClass => ObjectRef::new(kind, Key::cluster_scoped(id)),
            _ => object(kind, id),
        };
        let Some(verdict) = self.verdicts.get(&object) else { return Vec::new() };
        let listener = |it: &ListenerStatus| {
            format!("{} ({}): {}", it.name, it.attached_routes, unusual(&it.conditions))
        };
        let parent = |it: &ParentStatus| format!("{}: {}", it.parent.name, unusual(&it.conditions));
        match verdict.conditions.as_deref().unwrap() {
            Conditions::Class { conditions, .. } => vec![unusual(conditions)],
            Conditions::Gateway { conditions, listeners, .. }
            | Conditions::ListenerSet { conditions, listeners } => {
                [unusual(conditions)].into_iter().chain(listeners.iter().map(listener)).collect()
            }
            Conditions::Route(all) | Conditions::Policy(all) => all.iter().map(parent).collect(),
        }
    }

    fn gateway_status(&self) -> Vec<String> {
        self.status(Kind::Gateway, "default/gw")
    }

    /// Whether any resource for Envoy has `text` in it.
    fn serves(&self, text: &str) -> bool {
        self.json().values().any(|resource| resource.to_string().contains(text))
    }
}
