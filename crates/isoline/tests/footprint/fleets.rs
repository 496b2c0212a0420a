//! Gateways that each have a renderer and a cache.

use isoline_api::Event;

use crate::objects::{creations, deletions};
use crate::{HOSTS, Scale, at_most};

const API: &str = "apiVersion: gateway.networking.k8s.io/v1";

fn events(manifests: &str) -> Vec<Event> {
    let objects = isoline_files::parse(manifests.as_bytes()).unwrap().objects;
    objects.into_iter().map(|object| Event::Apply(object.key, object.record)).collect()
}

/// With one route, to the Service that all share.
fn gateway(number: usize) -> Vec<Event> {
    events(&format!(
        "{API}\nkind: Gateway\nmetadata: {{name: g{number}, uid: uid-{number}}}\n\
         spec: {{gatewayClassName: ours, listeners: [{{name: http, port: 80, protocol: HTTP}}]}}\n\
         ---\n{API}\nkind: HTTPRoute\nmetadata: {{name: r{number}}}\n\
         spec: {{parentRefs: [{{name: g{number}}}], rules: [{{backendRefs: [{{name: web, port: 80}}]}}]}}"
    ))
}

#[test]
fn a_gateway_fits_its_budget_and_gives_it_back_when_it_is_deleted() {
    let class = format!(
        "{API}\nkind: GatewayClass\nmetadata: {{name: ours}}\n\
         spec: {{controllerName: isoline.internal/gateway-controller}}\n"
    );
    let shared = class + &isoline_lab::manifest::service("default/web", 9000, &["10.244.0.1"]);
    let mut scale = Scale::new(&|number| [events(&shared), gateway(number)].concat());
    // A tenth as many as there are hosts, since each costs as much as ten.
    let numbers = 0..HOSTS / 10;
    let full = scale.take(|| creations(numbers.clone(), &gateway));
    at_most(24_000, full * 10);
    at_most(full / 20, scale.take(|| deletions(numbers, &gateway)));
}
