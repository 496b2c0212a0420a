use isoline_lab::manifest::proxy;

use super::serving;
use crate::support::{check, check_urls};

/// A proxy for `web.test` with one route for each pair of conditions and Service.
fn routes(routes: &[(&str, &str)]) -> [String; 1] {
    let route = |(conditions, service): &(&str, &str)| {
        format!("- {{conditions: [{conditions}], services: [{{name: {service}, port: 80}}]}}\n")
    };
    let routes: String = routes.iter().map(route).collect();
    [proxy("web", &format!("virtualhost: {{fqdn: web.test}}\nroutes:\n{routes}"))]
}

#[test]
fn paths_match_exact_then_regex_then_longest_prefix() {
    let manifests = routes(&[
        ("{prefix: /foo}", "a"),
        ("{prefix: /foo/long/prefix}", "b"),
        ("{regex: '/foo/.*[0-9]'}", "c"),
        ("{exact: /foo/1}", "b"),
    ]);
    serving(&manifests, async |lab| {
        let cases = [
            ("http://web.test/foo", "a"),
            ("http://web.test/foobar", "a"),
            ("http://web.test/Foo", "404"),
            ("http://web.test/foo/long/prefix/x", "b"),
            ("http://web.test/foo/long/prefix/2", "c"),
            ("http://web.test/foo/2x", "a"),
            ("http://web.test/foo/1", "b"),
            ("http://web.test/foo/1?query", "b"),
            ("http://web.test/foo/11", "c"),
            ("http://web.test/", "404"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn paths_are_normalised_before_they_are_matched() {
    serving(&routes(&[("{prefix: /}", "a"), ("{prefix: /admin/x}", "b")]), async |lab| {
        let cases = [("http://web.test//admin//x", "b"), ("http://web.test/y/../admin/x", "b")];
        check_urls(lab, &cases).await
    });
}

#[test]
fn a_regex_beyond_envoys_default_program_size_works() {
    serving(&routes(&[("{regex: '/orders/[a-z0-9-]{40}/items'}", "a")]), async |lab| {
        let order = |length| format!("http://web.test/orders/{}/items", "x".repeat(length));
        check_urls(lab, &[(&order(40), "a"), (&order(39), "404")]).await
    });
}

#[test]
fn every_kind_of_header_condition_matches() {
    let manifests = routes(&[
        ("{prefix: /present}, {header: {name: x, present: true}}", "a"),
        ("{prefix: /notpresent}, {header: {name: x, notpresent: true}}", "a"),
        ("{prefix: /contains}, {header: {name: x, contains: 'o.e'}}", "a"),
        ("{prefix: /notcontains}, {header: {name: x, notcontains: one}}", "a"),
        ("{prefix: /exact}, {header: {name: X, exact: one}}", "a"),
        ("{prefix: /notexact}, {header: {name: x, notexact: one}}", "a"),
        ("{prefix: /regex}, {header: {name: x, regex: 'v[0-9]+'}}", "a"),
        ("{prefix: /anycase}, {header: {name: x, exact: one, ignoreCase: true}}", "a"),
        ("{prefix: /empty}, {header: {name: x, notexact: one, treatMissingAsEmpty: true}}", "a"),
    ]);
    serving(&manifests, async |lab| {
        let without = |path| lab.get(&format!("http://web.test/{path}"));
        let with = |path, value| without(path).header("x", value);
        check([
            (with("present", "any"), "a"),
            (without("present"), "404"),
            (with("notpresent", "any"), "404"),
            (without("notpresent"), "a"),
            (with("contains", "so.e"), "a"),
            (with("contains", "some"), "404"),
            (with("notcontains", "stone"), "404"),
            (with("notcontains", "two"), "a"),
            (without("notcontains"), "404"),
            (with("exact", "one"), "a"),
            (with("exact", "ONE"), "404"),
            (with("exact", "stone"), "404"),
            (with("notexact", "one"), "404"),
            (with("notexact", "two"), "a"),
            (without("notexact"), "404"),
            (with("regex", "v12"), "a"),
            (with("regex", "v12x"), "404"),
            (with("anycase", "ONE"), "a"),
            (with("anycase", "two"), "404"),
            (without("empty"), "a"),
            (with("empty", "one"), "404"),
        ])
        .await
    });
}

#[test]
fn every_kind_of_query_condition_matches() {
    let manifests = routes(&[
        ("{prefix: /exact}, {queryParameter: {name: q, exact: one}}", "a"),
        ("{prefix: /prefix}, {queryParameter: {name: q, prefix: one}}", "a"),
        ("{prefix: /suffix}, {queryParameter: {name: q, suffix: one}}", "a"),
        ("{prefix: /contains}, {queryParameter: {name: q, contains: one}}", "a"),
        ("{prefix: /regex}, {queryParameter: {name: q, regex: 'v[0-9]+'}}", "a"),
        ("{prefix: /present}, {queryParameter: {name: q, present: true}}", "a"),
        ("{prefix: /anycase}, {queryParameter: {name: q, exact: one, ignoreCase: true}}", "a"),
    ]);
    serving(&manifests, async |lab| {
        let cases = [
            ("http://web.test/exact?r=1&q=one", "a"),
            ("http://web.test/exact?q=ONE", "404"),
            ("http://web.test/prefix?q=ones", "a"),
            ("http://web.test/prefix?q=stone", "404"),
            ("http://web.test/suffix?q=stone", "a"),
            ("http://web.test/suffix?q=ones", "404"),
            ("http://web.test/contains?q=stones", "a"),
            ("http://web.test/contains?q=two", "404"),
            ("http://web.test/regex?q=v12", "a"),
            ("http://web.test/regex?q=v12x", "404"),
            ("http://web.test/present?q", "a"),
            ("http://web.test/present?r=q", "404"),
            ("http://web.test/anycase?q=ONE", "a"),
            ("http://web.test/anycase?q=two", "404"),
        ];
        check_urls(lab, &cases).await
    });
}

#[test]
fn on_one_path_the_route_with_more_conditions_wins() {
    let manifests = routes(&[
        ("{prefix: /}", "a"),
        ("{header: {name: x, present: true}}", "b"),
        ("{header: {name: x, present: true}}, {header: {name: z, present: true}}", "c"),
        ("{queryParameter: {name: q, present: true}}", "c"),
    ]);
    serving(&manifests, async |lab| {
        let get = || lab.get("http://web.test/");
        check([
            (get().header("z", "1"), "a"),
            (get().header("x", "1"), "b"),
            (get().header("x", "1").header("z", "1"), "c"),
            (lab.get("http://web.test/?q"), "c"),
            (lab.get("http://web.test/?q").header("x", "1"), "b"),
        ])
        .await
    });
}
