//! No request gets round an access rule.

use isoline_api::Event;
use isoline_base::Kind;
use isoline_compile::Globals;
use isoline_lab::manifest;
use isoline_model::ListenerProtocol::{Http, Https};
use isoline_model::{Action, AuthorizationPolicy, Limits};

use crate::compiled::{Compiled, WEB, root};
use crate::harness::{events, object};

const SERVER: &str = "tls: {secretName: cert}, authorization: {extensionRef: {name: auth}}";
const IDLE_SERVER: &str = "tls: {secretName: cert}, authorization: {extensionRef: {name: auth}, \
                           authPolicy: {disabled: true, context: {a: host, b: host}}}";
const FILTER: &str = "ipAllowPolicy: [{source: Peer, cidr: 10.0.0.0/8}]";

fn tokens(default: bool) -> String {
    let provider = format!("name: j, default: {default}, remoteJWKS: {{uri: 'https://k.test'}}");
    format!("tls: {{secretName: cert}}, jwtProviders: [{{{provider}}}]")
}

/// A root with `host`, which leaves `/b` to a child with one `route`.
fn delegating(host: &str, route: &str) -> String {
    let includes = "includes: [{name: b, conditions: [{prefix: /b}]}]";
    root(host, &format!("{includes}, routes: [{{{WEB}}}]"))
        + &manifest::proxy("b", &format!("routes: [{{{route}}}]"))
}

fn ingress() -> String {
    let path = "path: /in, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}";
    let rules = format!("rules: [{{host: a.test, http: {{paths: [{{{path}}}]}}}}]");
    manifest::ingress("i", &format!("{{tls: [{{hosts: [a.test], secretName: cert}}], {rules}}}"))
}

#[test]
fn plain_text_is_permitted_only_where_it_skips_no_check() {
    let mutual = "tls: {secretName: cert, clientValidation: {caSecret: trust}}";
    for (host, route, fate) in [
        (SERVER, "", "https"),
        (SERVER, "authPolicy: {disabled: true}", "forwarded"),
        (IDLE_SERVER, "", "forwarded"),
        (IDLE_SERVER, "authPolicy: {}", "https"),
        (&tokens(true), "", "https"),
        (&tokens(true), "jwtVerificationPolicy: {disabled: true}", "forwarded"),
        (&tokens(false), "", "forwarded"),
        (&tokens(false), "jwtVerificationPolicy: {require: j}", "https"),
        (mutual, "", "forwarded"),
    ] {
        let compiled =
            Compiled::with(&delegating(host, &format!("{WEB}, permitInsecure: true, {route}")));
        assert_eq!(compiled.fate(Http, "/b"), fate, "{host} with {route}");
        let warning = ["SpecError/IgnoredField permitInsecure"];
        compiled.expect(Kind::HttpProxy, "b", &warning[..usize::from(fate == "https")]);
        let access = &compiled.route(Http, "/b").unwrap().access;
        assert!(access.iter().all(|access| access.jwt.is_none()));
    }
}

#[test]
fn the_operator_can_forbid_plain_text() {
    let manifests = delegating("tls: {secretName: cert}", &format!("{WEB}, permitInsecure: true"));
    let globals = Globals { disable_permit_insecure: true, ..Globals::default() };
    let compiled = Compiled::with_globals(globals, &manifests);
    assert_eq!(compiled.fate(Http, "/b"), "https");
    compiled.expect(Kind::HttpProxy, "b", &["SpecError/IgnoredField disablePermitInsecure"]);
}

#[test]
fn a_route_that_enables_the_check_gets_its_hosts_context() {
    let compiled = Compiled::with(&delegating(
        IDLE_SERVER,
        &format!("{WEB}, authPolicy: {{context: {{b: route}}}}"),
    ));
    let context = [("a", "host"), ("b", "route")].map(|(key, value)| (key.into(), value.into()));
    let access = compiled.route(Https, "/b").unwrap().access.as_ref().unwrap();
    assert_eq!(access.authorization, Some(AuthorizationPolicy::Check(context.into())));
}

#[test]
fn a_route_without_services_keeps_its_rules() {
    let limit = "rateLimitPolicy: {local: {requests: 1, unit: hour}}";
    for action in ["requestRedirectPolicy: {path: /c}", "directResponsePolicy: {statusCode: 200}"] {
        let route = format!("{action}, {FILTER}, {limit}, jwtVerificationPolicy: {{require: j}}");
        let compiled = Compiled::with(&delegating(&tokens(false), &route));
        let access = compiled.route(Https, "/b").unwrap().access.as_ref().unwrap();
        assert!(access.ip_filter.is_some() && access.jwt.is_some());
        assert!(access.rate_limits.local.is_some());
    }
}

#[test]
fn an_invalid_child_is_closed_if_it_inherits_a_rule() {
    let broken = format!("{WEB}, timeoutPolicy: {{idle: soon}}");
    assert_eq!(Compiled::with(&delegating(SERVER, &broken)).fate(Https, "/b"), "503");
    let unguarded = Compiled::with(&delegating("tls: {secretName: cert}", &broken));
    assert_eq!(unguarded.fate(Https, "/b"), "forwarded");
}

#[test]
fn a_guarded_host_is_never_left_without_a_route() {
    let includes = "includes: [{name: absent}]";
    assert_eq!(Compiled::with(&root(FILTER, includes)).fate(Http, "/"), "502");
    assert_eq!(Compiled::with(&root("", includes)).fate(Http, "/"), "unrouted");

    let host = format!("tls: {{secretName: cert}}, {FILTER}");
    let tcp = root(&host, "tcpproxy: {include: {name: b}}") + &manifest::proxy("b", "tcpproxy: {}");
    assert_eq!(Compiled::with(&tcp).fate(Https, "/"), "503");
}

#[test]
fn a_refused_host_closes_the_ingress_paths_that_its_rule_would_guard() {
    let routes = format!("routes: [{{{WEB}}}]");
    let mut compiled = Compiled::with(&(ingress() + &root(SERVER, &routes)));
    let fates = |compiled: &Compiled| [Http, Https].map(|on| compiled.fate(on, "/in"));
    assert_eq!(fates(&compiled), ["forwarded", "forwarded"]);

    // Plain text stays open, as it was, so that a certificate can still be earned.
    compiled.send(vec![Event::Delete(object(Kind::ExtensionService, "default/auth"))]);
    assert_eq!(fates(&compiled), ["forwarded", "503"]);
    assert_eq!(compiled.fate(Http, "/"), "503");

    compiled.send(events(&root(&format!("{SERVER}, {FILTER}"), &routes)));
    assert_eq!(fates(&compiled), ["503", "503"]);
    compiled.send(events(&root("ipAllowPolcy: []", &routes)));
    assert_eq!(fates(&compiled), ["503", "forwarded"]);
    compiled.send(events(&root("", &routes)));
    assert_eq!(fates(&compiled), ["forwarded", "forwarded"]);
}

#[test]
fn an_included_tcp_proxy_has_its_roots_ip_filter() {
    let host = format!("tls: {{passthrough: true}}, {FILTER}");
    let child = manifest::proxy("b", &format!("tcpproxy: {{{WEB}}}"));
    let compiled = Compiled::with(&(root(&host, "tcpproxy: {include: {name: b}}") + &child));
    let policy = compiled.on(Https).into_iter().find_map(|it| it.policy.as_ref()).unwrap();
    assert!(policy.tcp_proxy.as_ref().unwrap().passthrough && policy.ip_filter.is_some());
}

#[test]
fn a_change_to_a_hosts_filter_compiles_no_child() {
    let mut compiled = Compiled::with(&delegating(FILTER, WEB));
    assert_eq!(compiled.send(events(&delegating(&FILTER.replace("/8", "/9"), WEB))), 1);
}

#[test]
fn each_part_of_a_secret_is_held_only_while_it_is_read() {
    let serving = root("tls: {secretName: cert}", &format!("routes: [{{{WEB}}}]"));
    let checked = "protocol: tls, validation: {caSecret: cert, subjectName: web}";
    let trusting =
        root("", &format!("routes: [{{services: [{{name: web, port: 80, {checked}}}]}}]"));
    let mut compiled = Compiled::with(&serving);
    assert_eq!(compiled.fetched, [""; 0]);
    compiled.send(events(&trusting));
    assert_eq!(compiled.fetched, ["default/cert"], "ca.crt was not kept beside the key");
    assert!(compiled.forward().backends[0].cluster.policy.as_ref().unwrap().validation.is_some());
    compiled.send(events(&serving));
    assert_eq!(compiled.fetched.len(), 2, "the key was not kept beside ca.crt");
    compiled.expect(Kind::HttpProxy, "a", &[]);

    compiled.send(vec![Event::Delete(object(Kind::HttpProxy, "default/a"))]);
    assert!(compiled.compiler.held().any(|held| held == (Kind::Secret, 0)));
}

fn authorizing(disabled: bool) -> Globals {
    let server = serde_json::json!({
        "extensionRef": {"namespace": "default", "name": "auth"},
        "authPolicy": {"disabled": disabled},
    });
    Globals { authorization: Some(serde_json::from_value(server).unwrap()), ..Globals::default() }
}

#[test]
fn no_root_turns_the_global_check_off_for_an_ingress() {
    for (disabled, protocol, is_checked) in
        [(false, Http, true), (false, Https, true), (true, Http, true), (true, Https, false)]
    {
        let compiled = Compiled::with_globals(authorizing(disabled), &ingress());
        let access = compiled.route(protocol, "/in").unwrap().access.as_ref();
        let check = is_checked.then(|| AuthorizationPolicy::Check(Box::default()));
        assert_eq!(
            access.and_then(|it| it.authorization.clone()),
            check,
            "{disabled} {protocol:?}"
        );
    }
}

#[test]
fn an_invalid_child_is_closed_under_the_global_check() {
    let manifests = delegating("", &format!("{WEB}, timeoutPolicy: {{response: soon}}"));
    for (disabled, fate) in [(false, "503"), (true, "forwarded")] {
        assert_eq!(
            Compiled::with_globals(authorizing(disabled), &manifests).fate(Http, "/b"),
            fate
        );
    }
}

#[test]
fn a_refused_include_of_a_guarded_host_falls_to_no_broader_route() {
    let manifests = delegating(&tokens(true), WEB).replace("prefix: /b", "prefix: b");
    assert_eq!(Compiled::with(&manifests).fate(Https, "/b"), "502");
}

#[test]
fn a_repeated_include_leaves_the_first_ones_routes_alone() {
    let include = "{name: b, conditions: [{prefix: /b}]}";
    let manifests = delegating("", &format!("{WEB}, {FILTER}"));
    let manifests = manifests.replace(include, &format!("{include}, {include}"));
    assert_eq!(Compiled::with(&manifests).fate(Http, "/b"), "forwarded");
}

#[test]
fn a_tcp_proxy_and_a_route_to_one_port_each_keep_their_own_limits() {
    let circuit_breakers = Limits { connections: Some(7), ..Limits::default() };
    let settings = isoline_compile::Settings {
        globals: Globals { circuit_breakers, ..Globals::default() },
        ..Default::default()
    };
    let manifests = manifest::service("web", 9000, &[])
        + &root(
            "tls: {passthrough: true}",
            &format!("tcpproxy: {{{WEB}}}, routes: [{{{WEB}, permitInsecure: true}}]"),
        );
    let resources = crate::harness::Harness::started(settings, events(&manifests)).json();
    let clusters = resources.iter().filter(|(name, _)| name.starts_with("cds/"));
    let mut capped: Vec<_> = clusters.map(|(_, it)| it.get("circuit_breakers").is_some()).collect();
    capped.sort_unstable();
    assert_eq!(capped, [false, true]);
}

#[test]
fn a_plain_cluster_is_set_apart_by_its_host_rewrite_as_in_contour() {
    let rewrite = "requestHeadersPolicy: {set: [{name: Host, value: inner.test}]}";
    let compiled = Compiled::with(&delegating("", &format!("{WEB}, {rewrite}")));
    let Action::Forward(forward) = &compiled.route(Http, "/b").unwrap().action else { panic!() };
    assert_eq!(forward.backends[0].cluster.sni.as_deref(), Some("inner.test"));
}
