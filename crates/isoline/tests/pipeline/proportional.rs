//! Work is proportional to the change.

use isoline_api::Event;
use isoline_base::Kind;
use isoline_lab::manifest;
use isoline_model::{Reason, Standing};

use crate::harness::{CERTIFICATES, Harness, Work, events, object};

const MANY: usize = 50;

fn work(compiled: usize, changed: &[&str]) -> Work {
    Work { compiled, changed: changed.iter().map(ToString::to_string).collect() }
}

fn routes(prefix: &str) -> String {
    format!("routes: [{{conditions: [{{prefix: {prefix}}}], services: [{{name: web, port: 80}}]}}]")
}

fn host(number: usize, tls: &str, prefix: &str) -> String {
    let spec = format!("virtualhost: {{fqdn: h{number}.test, {tls}}}\n{}", routes(prefix));
    manifest::proxy(&format!("default/h{number}"), &spec)
}

fn web() -> String {
    manifest::service("default/web", 9000, &["10.244.0.1"])
}

fn many(make: impl Fn(usize) -> String) -> String {
    (0..MANY).map(make).chain([web()]).collect()
}

#[test]
fn a_replaced_pod_is_published_before_the_compiler_runs_and_compiles_nothing() {
    let mut harness = Harness::with(&many(|number| host(number, "", "/")));
    let before = harness.versions();
    harness.send(events(&manifest::endpoints("default/web", 9000, &["10.244.0.2"])));
    let after = harness.versions();
    let changed: Vec<_> = after.keys().filter(|name| before[*name] != after[*name]).collect();
    assert_eq!(changed, ["eds/default/web/http"]);
    assert_eq!(harness.work(Vec::new()), work(0, &[]));
}

#[test]
fn a_route_change_compiles_one_object() {
    let mut harness = Harness::with(&many(|number| host(number, "", "/")));
    assert_eq!(harness.work(events(&host(7, "", "/new"))), work(1, &["rds/ingress_http"]));
}

#[test]
fn an_unchanged_or_unrelated_object_compiles_nothing() {
    let objects = many(|number| host(number, "", "/"));
    let mut harness = Harness::with(&objects);
    assert_eq!(harness.work(events(&objects)), work(0, &[]));
    let unrelated = manifest::service("default/other", 9000, &["10.244.0.9"])
        + &manifest::tls_secret("default/other", &CERTIFICATES[0]);
    assert_eq!(harness.work(events(&unrelated)), work(0, &[]));
}

#[test]
fn a_change_to_one_of_many_includes_compiles_that_one() {
    let child = |number, prefix| manifest::proxy(&format!("default/c{number}"), &routes(prefix));
    let root = |children: usize| {
        let include =
            |number| format!("- {{name: c{number}, conditions: [{{prefix: /{number}}}]}}\n");
        let includes: String = (0..children).map(include).collect();
        manifest::proxy(
            "default/root",
            &format!("virtualhost: {{fqdn: a.test}}\nincludes:\n{includes}"),
        )
    };
    let mut harness = Harness::with(&(many(|number| child(number, "/")) + &root(MANY - 1)));
    assert_eq!(harness.work(events(&child(7, "/new"))), work(1, &["rds/ingress_http"]));
    // The root and its new child.
    assert_eq!(harness.work(events(&root(MANY))), work(2, &["rds/ingress_http"]));
}

#[test]
fn one_more_ingress_on_a_crowded_host_compiles_that_one() {
    let ingress = |number: usize| {
        let backend = "{service: {name: web, port: {number: 80}}}";
        let spec = format!(
            "tls: [{{hosts: [a.test], secretName: cert}}]\n\
             rules: [{{host: a.test, http: {{paths: [{{path: /{number}, pathType: Prefix, backend: {backend}}}]}}}}]"
        );
        manifest::ingress(&format!("default/i{number}"), &spec)
    };
    let mut harness =
        Harness::with(&(many(ingress) + &manifest::tls_secret("default/cert", &CERTIFICATES[0])));
    let tables = ["rds/https/a.test", "rds/ingress_http"];
    assert_eq!(harness.work(events(&ingress(MANY))), work(1, &tables));
    let deletion = Event::Delete(object(Kind::Ingress, "default/i3"));
    assert_eq!(harness.work(vec![deletion]), work(0, &tables));
}

#[test]
fn a_rotation_changes_one_secret_and_no_listener() {
    let secret = |which: usize| manifest::tls_secret("default/cert", &CERTIFICATES[which]);
    let hosts = many(|number| host(number, "tls: {secretName: cert}", "/"));
    let mut harness = Harness::with(&(hosts + &secret(0)));
    assert_eq!(harness.work(events(&secret(1))).changed, ["sds/default/cert"]);
}

#[test]
fn includes_that_branch_exponentially_or_too_deep_are_refused_without_being_compiled() {
    for (levels, branches) in [(24, 2), (40, 1)] {
        let level = |number: usize| {
            let include = format!("- {{name: l{}}}\n", number + 1).repeat(branches);
            manifest::proxy(&format!("default/l{number}"), &format!("includes:\n{include}"))
        };
        let spec =
            format!("virtualhost: {{fqdn: a.test}}\nincludes: [{{name: l0}}]\n{}", routes("/"));
        let mut harness = Harness::with(&((0..levels).map(level).collect::<String>() + &web()));

        let cost = harness.work(events(&manifest::proxy("default/root", &spec)));
        assert_eq!(cost.compiled, 1);
        assert!(cost.changed.contains(&"rds/ingress_http".into()), "its own route is served");
        let verdict = &harness.verdicts[&object(Kind::HttpProxy, "default/root")];
        assert_eq!(verdict.standing(), Standing::Invalid);
        assert_eq!(verdict.diagnostics[0].reason, Reason::IncludeLimitExceeded);
    }
}

fn reasons(harness: &Harness, proxy: &str) -> Vec<Reason> {
    let verdict = &harness.verdicts[&object(Kind::HttpProxy, proxy)];
    verdict.diagnostics.iter().map(|diagnostic| diagnostic.reason).collect()
}

#[test]
fn repeats_of_an_include_are_limited_by_the_size_of_what_they_repeat() {
    let verdict_with = |leaf_routes: usize| {
        let spec =
            format!("virtualhost: {{fqdn: a.test}}\nincludes: [{}]", "{name: leaf}, ".repeat(2));
        let middle = format!("includes: [{}]", "{name: end}, ".repeat(300));
        let end =
            format!("routes: [{}]", "{services: [{name: web, port: 80}]}, ".repeat(leaf_routes));
        let objects = [("root", spec), ("leaf", middle), ("end", end)]
            .map(|(name, spec)| manifest::proxy(&format!("default/{name}"), &spec));
        reasons(&Harness::with(&(objects.concat() + &web())), "default/root")
    };
    assert_eq!(verdict_with(1), []);
    assert_eq!(verdict_with(200), [Reason::IncludeLimitExceeded; 2]);
}

#[test]
fn nothing_grows_below_a_root_that_waits_for_a_secret() {
    let root = |tls| {
        let spec = format!("virtualhost: {{fqdn: a.test, {tls}}}\nincludes: [{{name: child}}]");
        manifest::proxy("default/root", &spec)
    };
    let child = |prefix| manifest::proxy("default/child", &routes(prefix));
    let secret = manifest::tls_secret("default/cert", &CERTIFICATES[0]);
    let mut harness = Harness::with(&[root(""), child("/old"), secret, web()].concat());
    harness.send(events(&(root("tls: {secretName: cert}") + &child("/new"))));
    assert_eq!(harness.step(), 1, "the root alone");
    harness.settle();
    assert!(harness.json()["rds/https/a.test"].to_string().contains("/new"));
}

#[test]
fn regexes_that_are_too_large_together_make_their_object_invalid() {
    let verdict_with = |count: usize| {
        let regex = "[a-z]{1000}".repeat(150);
        let route = format!(
            "{{conditions: [{{regex: '/{regex}'}}], services: [{{name: web, port: 80}}]}}, "
        );
        let spec = format!("virtualhost: {{fqdn: a.test}}\nroutes: [{}]", route.repeat(count));
        reasons(&Harness::with(&(manifest::proxy("default/a", &spec) + &web())), "default/a")
    };
    assert_eq!(verdict_with(3), []);
    assert_eq!(verdict_with(4), [Reason::FieldNotValid]);
}
