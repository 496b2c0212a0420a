//! Snapshots of what Envoy gets.

use std::sync::Arc;
use std::time::Duration;

use isoline_envoy::{assignment, assignment_id};
use isoline_model::*;
use isoline_resource::ResourceType::{self, Cluster as Cds, Listener as Lds, Routes};
use isoline_resource::{Audience, Transport};
use serde_json::{Map, Value};

use crate::support::*;

fn show(gateway: &Gateway, chosen: impl Fn(ResourceType, &str) -> bool) -> String {
    let resources = gateway.resources.iter().filter(|(id, _)| chosen(id.kind, &id.name));
    let shown = resources.map(|(id, it)| (id.to_string(), json(id.kind, &it.body)));
    let mut shown = Value::from(shown.collect::<Map<_, _>>());
    shown.sort_all_objects();
    yaml(&shown)
}

/// The routes of one host.
fn show_routes(routes: impl IntoIterator<Item = Route>) -> String {
    let table = Gateway::with([plain("a", "a.test", routes)]).json(Routes, "ingress_http");
    yaml(&table["virtual_hosts"][0]["routes"])
}

fn after(millis: u64) -> Timeout {
    Timeout::After(Duration::from_millis(millis))
}

#[test]
fn what_every_envoy_has() {
    insta::assert_snapshot!(show(&Gateway::new(), |_, name| name != "envoy-admin"));
}

#[test]
fn the_admin_listener_is_on_loopback_and_passes_only_exact_gets() {
    let listener = Gateway::new().json(Lds, "envoy-admin");
    assert_eq!(listener["address"]["socket_address"]["address"], "127.0.0.1");
    assert_eq!(listener["address"]["socket_address"]["port_value"], 9001);
    assert_eq!(listener["bypass_overload_manager"], true);
    let manager = &listener["filter_chains"][0]["filters"][0]["typed_config"];
    let routes = manager["route_config"]["virtual_hosts"][0]["routes"].as_array().unwrap();
    let line = |route: &Value| {
        let method = &route["match"]["headers"][0]["string_match"]["exact"];
        format!("{} {}", method.as_str().unwrap(), route["match"]["path"].as_str().unwrap())
    };
    insta::assert_snapshot!(routes.iter().map(line).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_tls_host_with_its_redirect() {
    let gateway = Gateway::with([
        plain("a", "a.test", [route("/", Action::RedirectToHttps)]),
        plain("b", "*", [route("/", Action::Respond(503))]),
        secure("a", "a.test", to("web")),
    ]);
    let common = ["dynamic", "stats-health", "envoy-admin"];
    insta::assert_snapshot!(show(&gateway, |_, name| !common.contains(&name)));
}

#[test]
fn every_kind_of_condition() {
    let text = |ignore_case| Text { text: "v".into(), ignore_case };
    let tests = [
        ValueMatch::Exact(text(true)),
        ValueMatch::Prefix(text(false)),
        ValueMatch::Suffix(text(false)),
        ValueMatch::Regex("v+".into()),
        ValueMatch::Contains(text(true)),
        ValueMatch::Present,
    ];
    let header = |value: &ValueMatch, invert, missing_as_empty| HeaderMatch {
        name: "x-a".into(),
        value: value.clone(),
        invert,
        missing_as_empty,
    };
    let headers = vec![header(&tests[0], true, true), header(&tests[5], true, false)];
    let query = tests.map(|value| QueryMatch { name: "q".into(), value }).into();
    let matches = [
        RouteMatch::new(PathMatch::Prefix("/headers".into()), headers, vec![]),
        RouteMatch::new(PathMatch::Exact("/query".into()), vec![], query),
        RouteMatch::new(PathMatch::Regex("/orders/[a-z0-9-]{40}".into()), vec![], vec![]),
        RouteMatch::new(PathMatch::Segments("/s".into()), vec![], vec![]),
        RouteMatch::new(PathMatch::Segments("".into()), vec![], vec![]),
    ];
    let routes = matches.map(|matches| Route::new(matches, Action::Respond(204)));
    insta::assert_snapshot!(show_routes(routes));
}

#[test]
fn every_kind_of_policy() {
    let parts =
        [ValuePart::Literal("100%PROTOCOL% ".into()), ValuePart::Variable("PROTOCOL".into())];
    let edits = |name: &str| HeaderEdits {
        set: [(name.into(), HeaderValue(parts.clone().into()))].into(),
        add: Box::default(),
        remove: [format!("{name}-old").into()].into(),
    };
    let headers = |rewrite| HeaderPolicies {
        request: edits("x-in"),
        response: edits("x-out"),
        host_rewrite: Some(rewrite),
        cookies: Box::default(),
    };
    let retry = |count| Retry {
        on: ["5xx".into(), "retriable-status-codes".into()].into(),
        count,
        per_try_timeout: after(250),
        statuses: [409].into(),
        backoff: None,
    };
    let full = ForwardPolicy {
        websockets: true,
        prefix_rewrite: Some(PrefixRewrite::Replace("/v2".into())),
        response_timeout: Timeout::Disabled,
        idle_timeout: after(1500),
        retry: Some(retry(3)),
        headers: headers(HostRewrite::FromHeader("x-host".into())),
        ..ForwardPolicy::default()
    };
    let extremes = ForwardPolicy {
        prefix_rewrite: Some(PrefixRewrite::Strip("^/extremes/?".into())),
        response_timeout: Timeout::After(Duration::MAX),
        retry: Some(retry(0)),
        ..ForwardPolicy::default()
    };
    let web = |weight| backend(cluster("web"), weight);
    let edited = Some(Box::new(headers(HostRewrite::Literal("web.internal".into()))));
    let send = |prefix, backends: Vec<_>, policy: Option<_>| {
        let forward = Forward { backends: backends.into(), policy: policy.map(Arc::new) };
        route(prefix, Action::Forward(forward))
    };
    insta::assert_snapshot!(show_routes([
        send("/full", vec![web(1)], Some(full)),
        send("/extremes", vec![web(1)], Some(extremes)),
        send("/split", vec![web(100), backend(cluster("api"), 0)], None),
        send("/edited", vec![Backend { headers: edited, ..web(1) }], None),
    ]));
}

#[test]
fn every_kind_of_cluster() {
    let limits = Limits {
        connections: Some(1),
        pending_requests: Some(2),
        requests: Some(3),
        retries: Some(4),
        connections_per_endpoint: Some(5),
    };
    let clusters = [
        Cluster { limits: Some(Box::new(limits)), idle_timeout: after(30_000), ..cluster("idle") },
        Cluster { protocol: UpstreamProtocol::Tls, ..cluster("tls") },
        Cluster { protocol: UpstreamProtocol::H2, sni: Some("h2.test".into()), ..cluster("h2") },
        Cluster { protocol: UpstreamProtocol::H2c, ..cluster("h2c") },
    ];
    let routes = clusters.map(|it| forward(&format!("/{}", it.target.service.name), it));
    let gateway = Gateway::with([plain("a", "a.test", routes)]);
    insta::assert_snapshot!(show(&gateway, |kind, _| kind == Cds));
}

#[test]
fn assignments_with_and_without_addresses() {
    let target = cluster("web").target;
    let shown = [vec!["10.0.0.1:8080", "[fd00::1]:8080"], vec![]].map(|addresses| {
        let addresses = addresses.iter().map(|address| address.parse().unwrap()).collect();
        let resource = assignment(&Endpoints {
            target: target.clone(),
            addresses,
            hints: Vec::new(),
            health_ports: Vec::new(),
        });
        assert_eq!(resource.id, assignment_id(&target));
        json(resource.id.kind, &resource.body)
    });
    insta::assert_snapshot!(yaml(&shown.to_vec().into()));
}

/// Moves every config source in `json` into `found`.
fn take_sources(json: &mut Value, found: &mut Vec<Value>) {
    match json {
        Value::Object(fields) if fields.contains_key("resource_api_version") => {
            found.push(json.take());
        }
        Value::Object(fields) => fields.values_mut().for_each(|it| take_sources(it, found)),
        Value::Array(items) => items.iter_mut().for_each(|it| take_sources(it, found)),
        _ => {}
    }
}

#[test]
fn separate_streams_change_every_config_source_and_nothing_else() {
    let gateway = Gateway::with([
        plain("a", "a.test", to("web")),
        secure("a", "a.test", to("web")),
        secure("b", "b.test", to("web")),
    ]);
    let shown = [Transport::Streams, Transport::DeltaStreams].map(|transport| {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (id, resource) in &gateway.resources {
            let mut body = json(id.kind, &resource.body);
            take_sources(&mut body, &mut before);
            let Some(vary) = &resource.vary else { continue };
            assert_eq!(
                vary.variant(&Audience {
                    transport: Transport::Aggregated,
                    place: Default::default()
                }),
                None
            );
            let variant = vary.variant(&Audience { transport, place: Default::default() }).unwrap();
            let mut varied = json(id.kind, &vary.encode(&resource.body, &variant));
            take_sources(&mut varied, &mut after);
            assert_eq!(varied, body);
        }
        assert_eq!((before.len(), after.len()), (6, 6));
        after.dedup();
        assert_eq!(after.len(), 1);
        after.remove(0)
    });
    insta::assert_snapshot!(yaml(&shown.to_vec().into()));
}
