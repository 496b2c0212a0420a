use isoline_api::Record;
use isoline_files::{Reason, parse};

use crate::harness::service;

/// Whether each object is sound, and the warnings.
fn read(text: &str) -> (Vec<bool>, Vec<String>) {
    let parsed = parse(text.as_bytes()).unwrap();
    let sound = parsed.objects.iter().map(|object| object.record.faults().is_empty());
    (sound.collect(), parsed.warnings.iter().map(ToString::to_string).collect())
}

fn object(version: &str, kind: &str, rest: &str) -> String {
    format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{name: a}}\n{rest}")
}

#[test]
fn other_kinds_and_other_groups_are_ignored() {
    for text in [
        object("apps/v1", "Deployment", ""),
        object("v1", "ServiceAccount", ""),
        object("projectcontour.io/v1alpha1", "ContourDeployment", ""),
        object("serving.knative.dev/v1", "Service", ""),
        object("networking.istio.io/v1", "Gateway", ""),
        object("gateway.kgateway.dev/v1alpha1", "GatewayParameters", ""),
        object("gateway.networking.x-k8s.io/v1alpha1", "XMesh", ""),
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {generateName: a-}\ndata: {a: 1}".into(),
        object("example.com/v1", "AllowList", "items: [1, {kind: Service}]"),
        "kind: Kustomization".into(),
    ] {
        assert_eq!(read(&text), (vec![], vec![]));
    }
}

#[test]
fn a_wrong_version_of_ours_is_reported() {
    for (version, kind, right) in [
        ("extensions/v1beta1", "Ingress", "networking.k8s.io/v1"),
        ("projectcontour.io/v1alpha1", "HTTPProxy", "projectcontour.io/v1"),
        ("projectcontor.io/v1", "HTTPProxy", "projectcontour.io/v1"),
        ("", "Service", "v1"),
    ] {
        let warning = format!("line 1: {kind} default/a: apiVersion: must be {right}");
        assert_eq!(read(&object(version, kind, "spec: {}")), (vec![false], vec![warning]));
    }
}

#[test]
fn a_misspelt_kind_is_an_error_rather_than_a_deletion() {
    for kind in ["HttpProxy", "HttpRoute", "Ingres", "Services", "list", "Ｓecret"] {
        let error = parse(object("v1", kind, "").as_bytes()).unwrap_err();
        assert_eq!((error.line, error.reason), (2, Reason::UnknownKind(kind.into())));
    }
}

#[test]
fn a_broken_object_is_reported_at_its_field_and_harms_no_other() {
    let spec = "spec:\n  routes:\n  - {}\n  - services:\n    - name: no\n";
    let text = object("projectcontour.io/v1", "HTTPProxy", spec) + &service("b", 1);
    let warning =
        "line 8: HTTPProxy default/a: spec.routes[1].services[0].name: must be a string, not false";
    assert_eq!(read(&text), (vec![false, true], vec![warning.into()]));
}

#[test]
fn a_broken_extension_is_reported_at_its_field_and_kept_as_invalid() {
    let text = object("projectcontour.io/v1", "ExtensionService", "spec:\n  protocl: h2c\n");
    let warnings = read(&text).1;
    assert!(warnings[1].starts_with("line 5: ExtensionService default/a: spec.protocl"));
    let record = &parse(text.as_bytes()).unwrap().objects[0].record;
    assert!(matches!(record, Record::Extension(it) if it.faults.len() == 2), "{record:?}");
}

#[test]
fn a_misspelt_field_is_reported_and_makes_an_ingress_malformed() {
    let text = object("v1", "Service", "spec:\n  ports:\n  - port: 1\n    appProtocl: https\n");
    let warning = "line 7: Service default/a: spec.ports[0].appProtocl: unknown field, ignored";
    assert_eq!(read(&text), (vec![true], vec![warning.into()]));

    let text = object("networking.k8s.io/v1", "Ingress", "spec:\n  rules:\n  - hots: a.test\n");
    let warning = "line 6: Ingress default/a: spec.rules[0].hots: unknown field";
    assert_eq!(read(&text), (vec![false], vec![warning.into()]));
}

#[test]
fn a_name_that_kubernetes_refuses_makes_an_object_malformed() {
    for name in ["a/b", "Web", "a-", "a..b", "a, namespace: b.c"] {
        assert_eq!(read(&service(name, 1)).0, [false], "{name}");
    }
    assert_eq!(read(&service("a-1.b, namespace: c-2", 1)).0, [true]);
}

#[test]
fn a_route_is_read_in_each_version_that_has_been_served() {
    let route = |version| object(&format!("gateway.networking.{version}"), "TCPRoute", "spec: {}");
    for version in ["k8s.io/v1", "k8s.io/v1alpha2"] {
        assert_eq!(read(&route(version)), (vec![true], vec![]));
    }
    let warning = "line 1: TCPRoute default/a: apiVersion: must be gateway.networking.k8s.io/v1 \
                   or gateway.networking.k8s.io/v1alpha2";
    for version in ["k8s.io/v1beta1", "k8s.oi/v1"] {
        assert_eq!(read(&route(version)), (vec![false], vec![warning.into()]));
    }
}

#[test]
fn a_fault_in_a_rule_is_reported_at_its_line() {
    let spec = "spec:\n  rules:\n  - {}\n  - name: b\n    filter: []\n";
    let warning = "line 8: HTTPRoute default/a: spec.rules[1].filter: unknown field";
    let text = object("gateway.networking.k8s.io/v1", "HTTPRoute", spec);
    assert_eq!(read(&text), (vec![false], vec![warning.into()]));
}

#[test]
fn cluster_scoped_objects_are_sound_without_a_namespace() {
    let class = "spec: {controllerName: a.test/b}\n---\n";
    let text = object("gateway.networking.k8s.io/v1", "GatewayClass", class)
        + &object("v1", "Namespace", "spec: {finalizers: [kubernetes]}");
    assert_eq!(read(&text), (vec![true, true], vec![]));
}

#[test]
fn an_experiment_of_gateway_api_is_passed_over_with_a_warning() {
    for (group, kind) in [("k8s.io", "BackendLBPolicy"), ("x-k8s.io", "XListenerSet")] {
        let text = object(&format!("gateway.networking.{group}/v1alpha1"), kind, "");
        let warning = format!("line 2: Isoline does not serve the kind {kind}; it is ignored");
        assert_eq!(read(&text), (vec![], vec![warning]));
    }
}
