//! Gateway API's listeners. What Envoy does with all this is in the end-to-end tests.

use isoline_base::{Key, Kind, ObjectRef};
use isoline_envoy::{Layout, Settings};
use isoline_model::ListenerProtocol::{Http, Https, Tcp, Udp};
use isoline_model::*;
use isoline_resource::ResourceType::{Listener as Lds, Routes, Runtime, Secret};
use serde_json::{Map, Value};

use crate::support::*;

const LAYOUTS: [Layout; 2] = [Layout::Standard, Layout::Sharded];

fn at(protocol: ListenerProtocol, host: &str) -> SectionRef {
    let address = "0.0.0.0:9000".parse().unwrap();
    let log = "/dev/stdout".into();
    let listener = Listener::of_gateway(GatewayId::default(), protocol, 1000, address, log);
    SectionRef { listener: listener.into(), host: host.into() }
}

fn object(kind: Kind, name: &str) -> ObjectRef {
    ObjectRef::new(kind, Key::new("shop", name))
}

fn open(at: &SectionRef, section: Section) -> Contribution {
    at.open(object(Kind::Gateway, "gateway"), section)
}

fn https(at: &SectionRef, chain: &'static str) -> Contribution {
    open(at, Section::Https(section_tls([tls("gateway", chain)])))
}

fn routed(at: &SectionRef, host: &str) -> Contribution {
    let routes = to("web").map(Into::into).into();
    at.routes(object(Kind::HttpRoute, host), Rank([1].into()), host.into(), routes)
}

fn proxied(at: &SectionRef, host: &str, services: &[&str], refused: u32) -> Contribution {
    let backends = services.iter().map(|it| backend(cluster(it), 1)).collect();
    let proxy = TcpProxy { passthrough: false, backends, refused };
    at.proxy(object(Kind::TlsRoute, host), Rank([1].into()), host.into(), proxy)
}

/// Each virtual host's domains, and what its last route does.
fn hosts(gateway: &Gateway, table: &str) -> Vec<String> {
    let line = |host: &Value| {
        let domains = host["domains"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        let fate = match host["routes"].as_array().and_then(|routes| routes.last()) {
            None => "404".into(),
            Some(route) if route["route"].is_object() => "served".into(),
            Some(route) => route["direct_response"]["status"].to_string(),
        };
        format!("{}: {fate}", Vec::from_iter(domains).join(" "))
    };
    gateway.json(Routes, table)["virtual_hosts"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn what_envoy_gets() {
    let validating = SectionTls {
        client_validation: Some(any_client()),
        ..section_tls([tls("rsa", "1"), tls("ecdsa", "2"), tls("rsa", "1")])
    };
    let (passing, ending) = (at(Https, "*.pass.test"), at(Https, "end.test"));
    let gateway = Gateway::with([
        open(&at(Https, "*"), Section::Https(validating)),
        open(&passing, Section::Passthrough),
        proxied(&passing, "a.pass.test", &["db"], 3),
        open(&ending, Section::Terminate(section_tls([tls("rsa", "1")]))),
        proxied(&ending, "end.test", &["db"], 0),
        open(&at(Https, "broken.test"), Section::Closed),
        open(&at(Tcp, "*"), Section::Plain),
        proxied(&at(Tcp, "*"), "*", &["db", "cache"], 0),
        open(&at(Udp, "*"), Section::Plain),
        proxied(&at(Udp, "*"), "*", &["dns"], 0),
    ]);
    let names = ["https-1000", "tcp-1000", "udp-1000"];
    let mut shown = Value::from(Map::from_iter(names.map(|it| (it.into(), gateway.json(Lds, it)))));
    prune(&mut shown, &["http_filters", "access_log", "socket_options", "tls_params"]);
    shown.sort_all_objects();
    insta::assert_snapshot!(yaml(&shown));
}

#[test]
fn a_host_belongs_to_the_most_specific_section_whichever_comes_first() {
    let (any, narrow) = (at(Http, "*"), at(Http, "*.test"));
    let mut gateway = Gateway::with([routed(&any, "a.b.test"), routed(&narrow, "c.test")]);
    assert!(!gateway.resources.contains_key(&id(Lds, "http-1000")));
    gateway.add(open(&any, Section::Plain));
    gateway.flush();
    assert_eq!(hosts(&gateway, "http-1000"), ["*: 404", "a.b.test: served"]);
    let opened = gateway.add(open(&narrow, Section::Plain));
    assert_eq!(gateway.flush(), ["put rds http-1000"]);
    assert_eq!(hosts(&gateway, "http-1000"), ["*: 404", "*.test: 404", "c.test: served"]);
    gateway.remove(&opened);
    gateway.flush();
    assert_eq!(hosts(&gateway, "http-1000"), ["*: 404", "a.b.test: served"]);
}

#[test]
fn other_sections_hosts_get_421_and_nobodys_404() {
    let (wild, exact) = (at(Https, "*.test"), at(Https, "a.test"));
    let mut gateway =
        Gateway::with([https(&wild, "1"), https(&exact, "1"), routed(&wild, "b.test")]);
    let of_wild = ["*.test: 404", "b.test: served"];
    assert_eq!(hosts(&gateway, "https-1000/*.test"), [&of_wild[..], &["a.test: 421"]].concat());
    assert_eq!(hosts(&gateway, "https-1000/a.test"), ["a.test: 404", "*.test: 421"]);
    gateway.add(https(&at(Https, "*"), "1"));
    gateway.flush();
    assert_eq!(hosts(&gateway, "https-1000/a.test"), ["a.test: 404", "*: 421"]);
    assert_eq!(hosts(&gateway, "https-1000/*"), ["*: 404", "*.test a.test: 421"]);
}

#[test]
fn a_new_host_changes_one_table_and_a_new_certificate_one_secret() {
    for (layout, suffixes) in LAYOUTS.into_iter().zip([["", "/*.test"], ["/shard/10001000"; 2]]) {
        let (plain, secure) = (at(Http, "*"), at(Https, "*.test"));
        let hosts = (0..50).map(|n| format!("h{n}.test"));
        let routes = hosts.flat_map(|host| [routed(&plain, &host), routed(&secure, &host)]);
        let mut gateway = Gateway::laid_out(layout, routes.chain([open(&plain, Section::Plain)]));
        let opened = gateway.add(https(&secure, "1"));
        gateway.flush();
        for (section, suffix) in [&plain, &secure].into_iter().zip(suffixes) {
            gateway.add(routed(section, "a.test"));
            assert_eq!(gateway.flush(), [format!("put rds {}{suffix}", section.listener.name)]);
        }
        gateway.replace(&opened, https(&secure, "2"));
        assert_eq!(gateway.flush(), ["put sds shop/gateway"]);
        let chains = &gateway.json(Lds, "https-1000")["filter_chains"];
        assert_eq!(chains.as_array().unwrap().len(), 1);
    }
}

#[test]
fn past_a_gateways_worth_of_sections_a_new_one_changes_no_other_table() {
    let mut gateway = Gateway::with((0..65).map(|n| https(&at(Https, &format!("h{n}.test")), "1")));
    gateway.add(https(&at(Https, "a.test"), "1"));
    assert_eq!(gateway.flush(), ["put rds https-1000/a.test", "put lds https-1000"]);
}

#[test]
fn routes_join_an_ingress_but_no_httpproxy_and_never_leave_their_validation() {
    let listener = secure("any", "any", []).listener;
    let section = SectionRef { listener, host: "*".into() };
    let ingress = |host| Contribution {
        origin: object(Kind::Ingress, "ingress"),
        ..secure("ingress", host, [route("/own", Action::Respond(204))])
    };
    let mut gateway = Gateway::with([
        ingress("a.test"),
        ingress("*.wild.test"),
        secure("proxy", "b.test", [route("/own", Action::Respond(204))]),
        Contribution { tls: None, ..secure("closed", "c.test", to("web")) },
    ]);
    for host in ["a.test", "b.test", "c.test", "x.wild.test"] {
        gateway.add(routed(&section, host));
    }
    let opened = gateway.add(https(&section, "1"));
    gateway.flush();
    let apart = ["*: 404", "a.test b.test c.test *.wild.test: 421"];
    assert_eq!(hosts(&gateway, "https/*"), apart);
    assert_eq!(hosts(&gateway, "https/a.test"), ["a.test: served", "*: 421"]);
    assert_eq!(hosts(&gateway, "https/b.test"), ["b.test: 204", "*: 421"]);
    let with_guest = ["*.wild.test: 204", "x.wild.test: served", "*: 421"];
    assert_eq!(hosts(&gateway, "https/*.wild.test"), with_guest);

    let client_validation = Some(any_client());
    let validating = SectionTls { client_validation, ..section_tls([tls("gateway", "1")]) };
    gateway.replace(&opened, open(&section, Section::Https(validating)));
    gateway.flush();
    assert_eq!(hosts(&gateway, "https/*"), apart);
    assert_eq!(hosts(&gateway, "https/a.test"), ["a.test: 204", "*: 421"]);
    assert_eq!(hosts(&gateway, "https/*.wild.test"), ["*.wild.test: 204", "*: 421"]);
}

#[test]
fn every_host_that_the_gateways_server_could_lead_to_a_routes_own_has_that_filter() {
    let section = at(Http, "*");
    let server = RouteAuthorization { cluster: cluster("own").into(), http: None, body: None };
    let access = RouteAccess { server: Some(server.into()), ..Default::default() };
    let route = Route { access: Some(access.into()), ..forward("/", cluster("web")) };
    let guarded = Contribution { routes: [route.into()].into(), ..routed(&section, "a.test") };
    let mut gateway = Gateway::with([open(&section, Section::Plain), routed(&section, "b.test")]);
    let standing_by = |gateway: &Gateway| {
        let table = gateway.json(Routes, "http-1000");
        let has_filter = |host: &&Value| {
            host["typed_per_filter_config"]["isoline.route_authorization.grpc"].is_object()
        };
        table["virtual_hosts"].as_array().unwrap().iter().filter(has_filter).count()
    };
    let guarded = gateway.add(guarded);
    gateway.flush();
    assert_eq!(standing_by(&gateway), 0);
    let authorization = Some((authorization("auth"), AuthorizationPolicy::Check(Box::default())));
    gateway.govern(GatewayPolicy { authorization, ..Default::default() });
    gateway.flush();
    assert_eq!(standing_by(&gateway), 3);
    gateway.remove(&guarded);
    gateway.flush();
    assert_eq!(standing_by(&gateway), 0);
}

#[test]
fn only_the_shared_chains_certificates_are_fetched_ahead() {
    let listener = secure("any", "any", []).listener;
    let section = SectionRef { listener, host: "*.example".into() };
    // Enough to put one in every shard.
    let guests = (0..2000).map(|n| routed(&section, &format!("h{n}.example")));
    let mut gateway = Gateway::laid_out(Layout::Sharded, guests.chain([https(&section, "1")]));
    let holders = |gateway: &Gateway| -> Vec<Vec<_>> {
        let all = gateway.resources.values().filter(|it| it.id.name.starts_with("certificates/"));
        all.map(|it| it.needs.to_vec()).collect()
    };
    let shared = gateway.add(secure("proxy", "a.test", to("web")));
    gateway.flush();
    assert_eq!(holders(&gateway), [[id(Secret, "a.test")]]);
    gateway.remove(&shared);
    gateway.flush();
    assert!(holders(&gateway).is_empty());
}

#[test]
fn a_rejection_is_traced_to_the_gateway_or_the_route() {
    for (layout, table) in LAYOUTS.into_iter().zip(["*.test", "shard/10001000"]) {
        let (section, passing) = (at(Https, "*.test"), at(Https, "*.example"));
        let mut gateway = Gateway::laid_out(
            layout,
            [
                https(&section, "1"),
                routed(&section, "b.test"),
                open(&passing, Section::Passthrough),
            ],
        );
        gateway.add(routed(&section, "a.test"));
        gateway.add(proxied(&passing, "db.example", &["db"], 0));
        gateway.flush();
        let blamed = |kind, name: &str| gateway.renderer.blame(&id(kind, name), "");
        assert_eq!(blamed(Secret, "shop/gateway"), [object(Kind::Gateway, "gateway")]);
        assert_eq!(blamed(Lds, "https-1000"), [object(Kind::TlsRoute, "db.example")]);
        let table = format!("https-1000/{table}");
        assert_eq!(blamed(Routes, &table), [object(Kind::HttpRoute, "a.test")]);
    }
}

#[test]
fn the_connection_limit_follows_the_ports() {
    let mut settings = Settings::default();
    settings.sockets.max_connections = Some(7);
    let mut gateway = Gateway::configured(settings, []);
    let key = "envoy.resource_limits.listener.tcp-1000.connection_limit";
    let opened = gateway.add(open(&at(Tcp, "*"), Section::Plain));
    assert_eq!(gateway.flush(), ["put rtds dynamic", "put lds tcp-1000"]);
    assert_eq!(gateway.json(Runtime, "dynamic")["layer"][key].as_f64(), Some(7.0));
    gateway.remove(&opened);
    gateway.flush();
    assert!(gateway.json(Runtime, "dynamic")["layer"][key].is_null());
}
