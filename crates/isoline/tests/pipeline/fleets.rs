//! Each Gateway has a cache of its own, and what happens to one leaves the others alone.

use isoline_api::Event;
use isoline_base::Kind;
use isoline_compile::Settings;
use isoline_envoy::settings::StatsTls;
use isoline_lab::{Certificate, manifest};
use isoline_model::{Cause, Conditions, GatewayId};
use isoline_resource::{ResourceId, ResourceType};
use isoline_xds::{Cache, Rejection};

use crate::harness::{CERTIFICATES, Harness, events, object};

const API: &str = "---\napiVersion: gateway.networking.k8s.io/v1";

fn class() -> String {
    format!(
        "{API}\nkind: GatewayClass\nmetadata: {{name: isoline}}\n\
         spec: {{controllerName: isoline.internal/gateway-controller}}\n"
    )
}

/// Serves HTTP, and HTTPS with the Secret of its own name.
fn gateway(name: &str, uid: &str) -> String {
    format!(
        "{API}\nkind: Gateway\nmetadata: {{name: {name}, namespace: default, uid: {uid}}}\n\
         spec: {{gatewayClassName: isoline, listeners: [{{name: http, port: 80, protocol: HTTP}}, \
         {{name: https, port: 443, protocol: HTTPS, tls: {{certificateRefs: [{{name: {name}}}]}}}}]}}\n"
    )
}

fn secret(name: &str) -> String {
    manifest::tls_secret(&format!("default/{name}"), &CERTIFICATES[usize::from(name == "b")])
}

fn route(name: &str, parents: &[&str], service: &str) -> String {
    let parents: Vec<_> = parents.iter().map(|name| format!("{{name: {name}}}")).collect();
    format!(
        "{API}\nkind: HTTPRoute\nmetadata: {{name: {name}, namespace: default}}\n\
         spec: {{parentRefs: [{}], hostnames: [{name}.test], \
         rules: [{{backendRefs: [{{name: {service}, port: 80}}]}}]}}\n",
        parents.join(", ")
    )
}

fn service(name: &str, pod: u8) -> String {
    manifest::service(&format!("default/{name}"), 9000, &[&format!("10.244.0.{pod}")])
}

/// The Gateways `a` and `b`, each with a route, a Service and a Secret of its name.
fn tenants() -> String {
    let tenant = |name| {
        [gateway(name, name), route(name, &[name], name), service(name, 1), secret(name)].concat()
    };
    class() + &tenant("a") + &tenant("b")
}

fn proxy(service: &str) -> String {
    let spec = format!(
        "virtualhost: {{fqdn: proxy.test}}\nroutes: [{{services: [{{name: {service}, port: 80}}]}}]"
    );
    manifest::proxy("default/proxy", &spec)
}

fn deletion(kind: Kind, name: &str) -> Vec<Event> {
    vec![Event::Delete(object(kind, &format!("default/{name}")))]
}

fn cache(harness: &Harness, uid: &str) -> Option<Cache> {
    harness.gateways.cache(&uid.into())
}

/// The gateways that the named resources belong to.
fn owners<'a>(resources: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let owner = |name: &'a String| {
        let (head, _) = name.split_once('/').unwrap();
        head.split_once(':').map_or("default", |(uid, _)| uid)
    };
    let mut owners: Vec<_> = resources.into_iter().map(owner).collect();
    owners.sort_unstable();
    owners.dedup();
    owners
}

/// The gateways that have `text` in some resource.
fn holders(harness: &Harness, text: &str) -> String {
    let has = |body: &[u8]| body.windows(text.len()).any(|part| part == text.as_bytes());
    owners(harness.bytes().iter().filter(|(_, body)| has(body)).map(|(name, _)| name)).join(" ")
}

/// A line of the signature. The key is in the same resource, but is encoded anew on the way.
fn trace_of(certificate: &Certificate) -> &str {
    certificate.cert_pem.lines().rev().nth(2).unwrap()
}

#[test]
fn a_gateway_holds_only_its_own_routes_and_keys() {
    let mut harness = Harness::with(&(tenants() + &proxy("a")));
    for (text, expected) in [
        ("a.test", "a"),
        ("b.test", "b"),
        ("proxy.test", "default"),
        (trace_of(&CERTIFICATES[0]), "a"),
        (trace_of(&CERTIFICATES[1]), "b"),
    ] {
        assert_eq!(holders(&harness, text), expected);
    }
    assert_eq!(owners(&harness.work(events(&route("c", &["b"], "a"))).changed), ["b"]);
}

#[test]
fn an_assignment_goes_to_just_the_gateways_that_want_it_as_one_body() {
    let mut harness = Harness::with(&(tenants() + &service("web", 1)));
    let mut pod = 1;
    for (change, expected) in [
        (events(&proxy("web")), "default"),
        (events(&route("c", &["a"], "web")), "a default"),
        (events(&route("d", &["b"], "web")), "a b default"),
        (deletion(Kind::HttpProxy, "proxy"), "a b"),
        (events(&proxy("web")), "a b default"),
        (deletion(Kind::Gateway, "a"), "b default"),
        (deletion(Kind::HttpRoute, "d"), "default"),
        (deletion(Kind::HttpProxy, "proxy"), ""),
        (events(&route("d", &["b"], "web")), "b"),
        (deletion(Kind::Gateway, "b"), ""),
    ] {
        harness.work(change);
        pod += 1;
        // With no step, since endpoints wait for no compile.
        harness.send(events(&service("web", pod)));
        let address = format!("10.244.0.{pod}");
        assert_eq!(holders(&harness, &address), expected);

        let caches = harness.gateways.provisioned();
        let all = caches.iter().chain([harness.gateways.default_cache()]).flat_map(Cache::snapshot);
        let mut bodies: Vec<_> = all
            .filter(|(id, ..)| id.kind == ResourceType::Endpoints && id.name.contains("web"))
            .map(|(.., body)| body.chunk(0).unwrap().as_ptr())
            .collect();
        bodies.dedup();
        assert_eq!(bodies.len(), usize::from(!expected.is_empty()));
    }
}

#[test]
fn a_gateway_that_awaits_a_secret_is_not_served_and_holds_up_no_other() {
    let mut harness = Harness::new(Settings::default());
    harness.send(events(&secret("a")));
    harness.step();
    harness.send(events(&tenants().replace(&secret("a"), "")));
    harness.step();
    assert!(harness.fleets.is_empty() && harness.versions().is_empty());

    harness.send(vec![Event::Synced]);
    harness.step();
    assert!(harness.is_published());
    assert_eq!(owners(harness.versions().keys()), ["b", "default"]);
    harness.settle();
    assert_eq!(harness.versions(), Harness::with(&tenants()).versions());
    assert_eq!(harness.fleets.len(), 2);
}

#[test]
fn a_deleted_gateway_is_let_go_unchanged_and_its_successor_starts_anew() {
    let mut harness = Harness::with(&tenants());
    let old = cache(&harness, "a").unwrap();
    let last = old.snapshot();
    let work = harness.work(events(&gateway("a", "again")));
    assert_eq!(owners(&work.changed), ["a", "again"]);
    assert!(cache(&harness, "a").is_none());
    assert_eq!(cache(&harness, "again").unwrap().snapshot(), last);
    assert_eq!(harness.fleets.keys().map(|id| &*id.0).collect::<Vec<_>>(), ["again", "b"]);

    harness.work(events(&service("a", 2)));
    assert_eq!(old.snapshot(), last);
    harness.work(deletion(Kind::Gateway, "a"));
    assert_eq!(owners(harness.versions().keys()), ["b", "default"]);
    assert_eq!(harness.fleets.len(), 1);
}

#[test]
fn a_rejection_marks_a_route_only_for_the_gateway_whose_envoys_made_it() {
    let mut harness = Harness::with(&(tenants() + &route("both", &["a", "b"], "b") + &proxy("b")));
    let is_cluster = |id: &ResourceId| id.kind == ResourceType::Cluster;
    let mut ids = cache(&harness, "b").unwrap().snapshot().into_iter().map(|(id, ..)| id);
    let rejection = Rejection { id: ids.find(is_cluster).unwrap(), message: "no".into() };
    let before = harness.verdicts.clone();
    harness.hear([(GatewayId("a".into()), vec![rejection])].into());
    harness.step();

    let both = object(Kind::HttpRoute, "default/both");
    let changed = harness.verdicts.iter().filter(|(object, now)| before[*object] != **now);
    assert_eq!(changed.map(|(object, _)| object).collect::<Vec<_>>(), [&both]);
    let Some(Conditions::Route(parents)) = harness.verdicts[&both].conditions.as_deref() else {
        panic!("no parents");
    };
    let marked = parents.iter().filter(|status| {
        status.conditions.iter().any(|it| it.cause == Cause::RejectedByEnvoy && !it.holds)
    });
    assert_eq!(marked.map(|status| &*status.parent.name).collect::<Vec<_>>(), ["a"]);

    harness.hear([].into());
    harness.step();
    assert_eq!(harness.verdicts, before);
}

#[test]
fn what_is_the_operators_reaches_no_tenant() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config.yaml");
    let settings = "tls: {envoy-client-certificate: {namespace: default, name: operator}}\n\
                    globalExtAuth: {extensionService: default/guard}\n\
                    tracing: {extensionService: default/guard}";
    std::fs::write(&file, settings).unwrap();
    let mut config = isoline_config::Config::of_file(file).unwrap();
    config.envoy.health_address = Some(([0, 0, 0, 0], 8003).into());
    let (certificate, key) = ("/operator/tls.crt".into(), "/operator/tls.key".into());
    config.envoy.stats_tls = Some(StatsTls { certificate, key, authority: None });

    let operator = Certificate::self_signed(&["operator"]).unwrap();
    let objects = [
        tenants(),
        proxy("a"),
        manifest::tls_secret("default/operator", &operator),
        "---\napiVersion: projectcontour.io/v1alpha1\nkind: ExtensionService\n\
         metadata: {name: guard, namespace: default}\nspec: {services: [{name: a, port: 80}]}\n"
            .into(),
        // TLS to a backend is where a client certificate would be shown.
        format!(
            "{API}\nkind: BackendTLSPolicy\nmetadata: {{name: a, namespace: default}}\n\
             spec: {{targetRefs: [{{group: '', kind: Service, name: a}}], \
             validation: {{hostname: backend.test, wellKnownCACertificates: System}}}}\n"
        ),
    ];
    let harness = Harness::rendering(config.compile, config.envoy).start(events(&objects.concat()));
    assert!(holders(&harness, "backend.test").starts_with('a'));
    for text in [trace_of(&operator), "/operator/tls.key", "guard"] {
        assert_eq!(holders(&harness, text), "default");
    }
    assert_eq!(holders(&harness, "stats-health"), "a b");
}
