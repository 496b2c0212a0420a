//! Whom a rejection is reported to.

use isoline_resource::ResourceType::{self, Cluster, Endpoints, Listener, Routes, Secret};

use crate::support::*;

const NOBODY: [&str; 0] = [];

fn blamed(gateway: &Gateway, kind: ResourceType, name: &str, message: &str) -> Vec<String> {
    let objects = gateway.renderer.blame(&id(kind, name), message);
    objects.iter().map(|object| object.key.name.to_string()).collect()
}

/// Objects `a`, `b` and `c`, each with a host on both listeners, all from one flush.
fn gateway() -> Gateway {
    Gateway::with([("a", "web"), ("b", "web"), ("c", "api")].into_iter().flat_map(
        |(name, service)| {
            let host = format!("{name}.test");
            [plain(name, &host, to(service)), secure(name, &host, to(service))]
        },
    ))
}

#[test]
fn a_resource_with_clear_owners_blames_them() {
    let gateway = gateway();
    assert_eq!(blamed(&gateway, Cluster, "shop/web/80/da39a3ee5e", ""), ["a", "b"]);
    assert_eq!(blamed(&gateway, Secret, "shop/b", ""), ["b"]);
    assert_eq!(blamed(&gateway, Routes, "https/c.test", ""), ["c"]);
    let service = gateway.renderer.blame(&id(Endpoints, "shop/api/http"), "");
    assert_eq!(service[0].to_string(), "Service shop/api");
    assert_eq!(blamed(&gateway, Routes, "https/gone.test", ""), NOBODY);
    assert_eq!(blamed(&gateway, Listener, "stats-health", "a.test"), NOBODY);
}

#[test]
fn a_shared_resource_blames_the_hosts_that_envoy_names() {
    let gateway = gateway();
    let message = "Duplicate entry of domain b.test in route ingress_http, unlike data.test.";
    assert_eq!(blamed(&gateway, Routes, "ingress_http", message), ["b"]);
    assert_eq!(blamed(&gateway, Listener, "ingress_https", "server name 'c.test'"), ["c"]);
}

#[test]
fn a_shared_resource_otherwise_blames_its_last_change() {
    let mut gateway = gateway();
    gateway.add(plain("d", "a.test", [forward("/d", cluster("web"))]));
    gateway.add(secure("e", "e.test", to("web")));
    gateway.flush();
    gateway.add(secure("f", "a.test", [forward("/f", cluster("web"))]));
    gateway.flush();
    let dump = "virtual_hosts { name: \"b.test\" }: Proto constraint validation failed";
    for message in ["missing )", "domain a.test", dump] {
        assert_eq!(blamed(&gateway, Routes, "ingress_http", message), ["d"], "{message}");
    }
    assert_eq!(blamed(&gateway, Listener, "ingress_https", ""), ["e"]);
    assert_eq!(blamed(&gateway, Routes, "https/a.test", "route https/a.test"), ["f"]);
}

#[test]
fn a_shared_resource_never_blames_everybody_or_a_crowd() {
    let mut gateway = gateway();
    for message in ["missing )", "a.test b.test c.test"] {
        assert_eq!(blamed(&gateway, Routes, "ingress_http", message), NOBODY);
        assert_eq!(blamed(&gateway, Listener, "ingress_https", message), NOBODY);
    }
    for n in 0..17 {
        gateway.add(plain(&format!("o{n}"), &format!("h{n}.test"), to("web")));
    }
    gateway.flush();
    assert_eq!(blamed(&gateway, Routes, "ingress_http", "missing )"), NOBODY);
}

#[test]
fn a_repeated_complaint_stays_with_the_change_that_first_drew_it() {
    let mut gateway = gateway();
    for name in ["d", "e"] {
        gateway.add(plain(name, &format!("{name}.test"), to("web")));
        gateway.add(secure(name, &format!("{name}.test"), to("web")));
        gateway.flush();
        assert_eq!(blamed(&gateway, Routes, "ingress_http", "missing )"), ["d"]);
        assert_eq!(blamed(&gateway, Listener, "ingress_https", "no cipher"), ["d"]);
    }
    assert_eq!(blamed(&gateway, Routes, "ingress_http", "something else"), ["e"]);
}

#[test]
fn a_regex_that_envoy_quotes_is_blamed_on_its_owner_however_old() {
    let mut gateway = gateway();
    for (name, regex) in [("d", "/x{40}"), ("e", "/y/x{40}")] {
        let [mut route] = to("web");
        route.matches.path = isoline_model::PathMatch::Regex(regex.into());
        gateway.add(plain(name, &format!("{name}.test"), [route]));
        gateway.flush();
    }
    let message =
        "regex '/x{40}' RE2 program size of 45 > max program size of 10 set for the error";
    assert_eq!(blamed(&gateway, Routes, "ingress_http", message), ["d"]);
}
