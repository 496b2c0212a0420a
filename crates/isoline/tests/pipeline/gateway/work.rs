//! Work is proportional to the change.

use std::sync::Arc;

use isoline_api::Event;
use isoline_base::Kind;
use isoline_lab::manifest;

use super::{HTTP, created, gateway, https, listener_set, objects, of_kind, route};
use crate::harness::{CERTIFICATES, Harness, events, object};

const OPEN: &str = "allowedListeners: {namespaces: {from: All}}";

fn listeners() -> String {
    format!("{HTTP}, {}", https("https", "{name: cert}", ""))
}

fn numbered(number: usize, parent: &str) -> String {
    route(&format!("default/r{number}"), parent, &format!("hostnames: [h{number}.test]"))
}

fn crowd(count: usize, parent: &str) -> Harness {
    let routes = (0..count).map(|number| numbered(number, parent)).collect();
    Harness::with(&objects(&[gateway(&listeners(), OPEN), routes]))
}

#[test]
fn one_route_among_thousands_compiles_one_unit_and_is_counted() {
    let mut harness = crowd(2000, "");
    assert_eq!(harness.work(events(&numbered(2000, ""))).compiled, 1);
    assert_eq!(harness.gateway_status(), ["fine", "http (2001): fine", "https (2001): fine"]);
    let deletion = Event::Delete(object(Kind::HttpRoute, "default/r7"));
    assert_eq!(harness.work(vec![deletion]).compiled, 0);
    assert_eq!(harness.gateway_status(), ["fine", "http (2000): fine", "https (2000): fine"]);

    let conditions =
        |id| harness.verdicts[&object(Kind::HttpRoute, id)].conditions.clone().unwrap();
    assert!(Arc::ptr_eq(&conditions("default/r1"), &conditions("default/r2000")));
}

#[test]
fn a_certificate_that_rotates_or_goes_compiles_no_route() {
    let mut harness = crowd(20, "");
    let work = harness.work(events(&manifest::tls_secret("default/cert", &CERTIFICATES[1])));
    assert_eq!(work.compiled, 1);
    assert!(matches!(&work.changed[..], [only] if only.contains(":sds/")), "{work:?}");
    assert_eq!(harness.work(vec![Event::Delete(object(Kind::Secret, "default/cert"))]).compiled, 1);
}

#[test]
fn a_gateway_edit_compiles_only_the_routes_that_it_concerns() {
    let mut harness = crowd(20, "sectionName: http");
    // Its layout and its own listeners.
    let labelled = gateway(&listeners(), &format!("{OPEN}, infrastructure: {{labels: {{a: b}}}}"));
    assert_eq!(harness.work(events(&labelled)).compiled, 2);
    let extended = format!("{}, {{name: more, port: 81, protocol: HTTP}}", listeners());
    assert_eq!(harness.work(events(&gateway(&extended, OPEN))).compiled, 2);
    let moved = extended.replace("port: 80", "port: 82");
    assert_eq!(harness.work(events(&gateway(&moved, OPEN))).compiled, 2 + 20);
}

#[test]
fn a_new_listener_set_compiles_no_route_and_no_other_set() {
    let set = |name: &str| {
        let listener = format!("{{name: own, port: 80, protocol: HTTP, hostname: {name}.test}}");
        created(2020, &listener_set(&format!("default/{name}"), &listener))
    };
    let mut harness = crowd(20, "");
    harness.work(events(&set("first")));
    assert_eq!(harness.work(events(&set("second"))).compiled, 2);
}

#[test]
fn what_no_route_reads_compiles_nothing() {
    let mut harness = crowd(20, "");
    let grant = "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: x}], \
                 to: [{group: '', kind: Service}]";
    let unread = manifest::namespace("default") + &of_kind("ReferenceGrant", "default/g", grant);
    assert_eq!(harness.work(events(&unread)).compiled, 0);
}

#[test]
fn another_controllers_route_reads_no_service_and_gets_no_verdict() {
    let theirs = gateway(HTTP, "").replace("gatewayClassName: ours", "gatewayClassName: theirs");
    let mut harness = Harness::with(&objects(&[
        of_kind("GatewayClass", "theirs", "controllerName: example.com/other"),
        theirs,
        numbered(0, ""),
    ]));
    let judged: Vec<_> = harness.verdicts.keys().map(ToString::to_string).collect();
    assert_eq!(judged, ["GatewayClass ours"]);
    assert!(harness.fleets.is_empty());
    assert_eq!(harness.work(vec![Event::Delete(object(Kind::Service, "default/web"))]).compiled, 0);
}

#[test]
fn a_fetch_for_one_gateway_holds_back_only_that_gateway() {
    let mut harness = Harness::with(&objects(&[]));
    let other = gateway(HTTP, "").replace("name: gw", "name: other");
    harness.send(events(&(gateway(&listeners(), "") + &other)));
    harness.step();
    let served = |harness: &Harness| harness.gateways.provisioned().len();
    assert_eq!((harness.fetches.len(), served(&harness)), (1, 1));
    assert!(harness.gateway_status().is_empty());
    harness.settle();
    assert_eq!(served(&harness), 2);
    assert_eq!(harness.gateway_status(), ["fine", "http (0): fine", "https (0): fine"]);
}
