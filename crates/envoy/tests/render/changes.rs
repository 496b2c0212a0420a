//! What a flush emits, and who wins a conflict.

use isoline_envoy::{Renderer, Settings};
use isoline_model::*;
use isoline_resource::ResourceType::{Cluster as Cds, Listener as Lds, Routes, Secret};
use serde_json::{Value, json};

use crate::support::*;

const NOTHING: [&str; 0] = [];

fn routes(gateway: &Gateway) -> Vec<Value> {
    gateway.json(Routes, "ingress_http")["virtual_hosts"][0]["routes"].as_array().unwrap().clone()
}

fn statuses(gateway: &Gateway) -> Vec<Value> {
    routes(gateway).iter().map(|route| route["direct_response"]["status"].clone()).collect()
}

#[test]
fn only_the_first_flush_gives_what_every_envoy_has() {
    let names: Vec<_> = Gateway::new().resources.keys().map(ToString::to_string).collect();
    assert_eq!(names, ["rtds dynamic", "lds envoy-admin", "lds stats-health"]);
    assert_eq!(Gateway::new().flush(), NOTHING);
}

#[test]
fn admin_port_zero_disables_the_admin_listener() {
    let output = Renderer::new(Settings { admin_port: 0, ..Settings::default() }).flush();
    let changes = format!("{:?}", output.changes);
    assert!(changes.contains("stats-health") && !changes.contains("envoy-admin"), "{changes}");
}

#[test]
fn a_listener_comes_with_its_first_host_and_goes_with_its_last() {
    let mut gateway = Gateway::new();
    let host = gateway.add(secure("a", "a.test", to("web")));
    let added = gateway.flush();
    assert_eq!(
        added,
        [
            "put sds shop/a",
            "put cds shop/web/80/da39a3ee5e",
            "put rds https/a.test",
            "put lds ingress_https",
            "want shop/web/http"
        ]
    );
    gateway.remove(&host);
    let undo = |line: &String| line.replace("put", "remove").replace("want", "release");
    assert_eq!(gateway.flush(), added.iter().map(undo).collect::<Vec<_>>());
}

#[test]
fn resources_list_what_they_name() {
    let gateway = Gateway::with([secure("a", "a.test", to("web"))]);
    let needs = |kind, name| -> Vec<_> {
        gateway.resources[&id(kind, name)].needs.iter().map(ToString::to_string).collect()
    };
    assert_eq!(needs(Lds, "ingress_https"), ["rds https/a.test", "sds shop/a"]);
    assert_eq!(needs(Routes, "https/a.test"), ["cds shop/web/80/da39a3ee5e"]);
    assert_eq!(needs(Cds, "shop/web/80/da39a3ee5e"), ["eds shop/web/http"]);
}

#[test]
fn a_rotation_puts_one_secret_and_serves_the_newest_meanwhile() {
    let holder = |host, chain| Contribution {
        tls: Some(tls("shared", chain)),
        ..secure(host, host, to("web"))
    };
    let mut gateway = Gateway::new();
    let (a, b) = (gateway.add(holder("a.test", "old")), gateway.add(holder("b.test", "old")));
    gateway.flush();

    gateway.replace(&a, holder("a.test", "new"));
    assert_eq!(gateway.flush(), ["put sds shop/shared"]);
    let served = gateway.json(Secret, "shop/shared");
    assert_eq!(served["tls_certificate"]["certificate_chain"]["inline_bytes"], "bmV3");
    gateway.replace(&b, holder("b.test", "new"));
    assert_eq!(gateway.flush(), NOTHING);
}

#[test]
fn a_route_change_touches_one_table_and_no_listener() {
    let mut gateway = Gateway::with([secure("b", "b.test", to("web"))]);
    let old = [
        gateway.add(secure("a", "a.test", to("web"))),
        gateway.add(plain("a", "a.test", to("web"))),
    ];
    gateway.flush();
    gateway.replace(&old[0], secure("a", "a.test", [forward("/new", cluster("web"))]));
    assert_eq!(gateway.flush(), ["put rds https/a.test"]);
    gateway.replace(&old[1], plain("a", "a.test", [forward("/new", cluster("web"))]));
    assert_eq!(gateway.flush(), ["put rds ingress_http"]);
}

#[test]
fn changes_that_cancel_out_emit_nothing() {
    let mut gateway = Gateway::new();
    let host = gateway.add(secure("a", "a.test", to("web")));
    gateway.flush();
    gateway.replace(&host, secure("a", "a.test", to("web")));
    let passing = gateway.add(plain("b", "b.test", to("other")));
    gateway.remove(&passing);
    assert_eq!(gateway.flush(), NOTHING);
}

#[test]
fn a_service_port_is_wanted_while_any_cluster_uses_it() {
    let h2c = || Cluster { protocol: UpstreamProtocol::H2c, ..cluster("web") };
    let mut gateway = Gateway::new();
    let host = gateway.add(plain("a", "a.test", to("web")));
    gateway.flush();
    gateway.replace(&host, plain("a", "a.test", [forward("/", h2c())]));
    assert_eq!(
        gateway.flush(),
        [
            "remove cds shop/web/80/da39a3ee5e",
            "put cds shop/web/80/f4f94965ec",
            "put rds ingress_http"
        ]
    );
}

#[test]
fn a_renamed_port_moves_its_cluster_to_other_endpoints() {
    let mut renamed = cluster("web");
    renamed.target.port_name = "".into();
    let mut gateway = Gateway::with([plain("b", "b.test", to("web"))]);
    gateway.add(plain("a", "a.test", [forward("/", renamed)]));
    assert_eq!(
        gateway.flush(),
        [
            "put cds shop/web/80/da39a3ee5e",
            "put rds ingress_http",
            "want shop/web",
            "release shop/web/http"
        ]
    );
}

#[test]
fn routes_of_several_objects_are_tried_longest_first() {
    let answer = |prefix, status| route(prefix, Action::Respond(status));
    let gateway = Gateway::with([
        plain("a", "a.test", [answer("/", 203), answer("/a/b", 201)]),
        plain("b", "a.test", [answer("/a", 202)]),
    ]);
    assert_eq!(statuses(&gateway), [201, 202, 203]);
}

#[test]
fn of_equal_matches_only_the_winner_is_served() {
    let answer = |status| route("/", Action::Respond(status));
    let mut gateway = Gateway::with([plain("a", "a.test", [answer(201), answer(202)])]);
    assert_eq!(statuses(&gateway), [202]);

    gateway.add(plain("b", "a.test", [answer(203)]));
    assert_eq!(gateway.flush(), NOTHING);

    let higher = Contribution { rank: Rank([2].into()), ..plain("c", "a.test", [answer(204)]) };
    let higher = gateway.add(higher);
    gateway.flush();
    assert_eq!(statuses(&gateway), [204]);

    gateway.remove(&higher);
    gateway.flush();
    assert_eq!(statuses(&gateway), [202]);
}

#[test]
fn a_tls_host_needs_a_route_and_settings_and_takes_the_winning_ones() {
    let respond = || [route("/", Action::Respond(200))];
    let mut gateway = Gateway::with([
        Contribution { tls: None, ..secure("z", "a.test", respond()) },
        secure("y", "routeless.test", []),
        secure("x", "*", respond()),
    ]);
    assert!(!gateway.resources.contains_key(&id(Lds, "ingress_https")));

    gateway.add(secure("b", "a.test", []));
    gateway.add(secure("a", "a.test", []));
    gateway.flush();
    let needs = &gateway.resources[&id(Lds, "ingress_https")].needs;
    assert_eq!(**needs, [id(Routes, "https/a.test"), id(Secret, "shop/a")]);
}

#[test]
fn a_wildcard_turns_away_the_hosts_that_have_their_own_chain() {
    let turned_away = |gateway: &Gateway| {
        gateway.json(Routes, "https/*.shop.test")["virtual_hosts"][1]["domains"].clone()
    };
    let mut gateway = Gateway::with(
        ["*.shop.test", "*.eu.shop.test", "shop.test", "myshop.test"]
            .map(|host| secure("a", host, to("web"))),
    );
    let exact = gateway.add(secure("a", "pay.shop.test", to("web")));
    assert_eq!(
        gateway.flush(),
        ["put rds https/*.shop.test", "put rds https/pay.shop.test", "put lds ingress_https"]
    );
    assert_eq!(turned_away(&gateway), json!(["*.eu.shop.test", "pay.shop.test", "*"]));
    gateway.remove(&exact);
    gateway.flush();
    assert_eq!(turned_away(&gateway), json!(["*.eu.shop.test", "*"]));
}

#[test]
fn a_host_of_many_routes_decodes_whole() {
    let each = |n| plain(&format!("o{n}"), "a.test", [forward(&format!("/{n}"), cluster("web"))]);
    assert_eq!(routes(&Gateway::with((0..300).map(each))).len(), 300);
}
