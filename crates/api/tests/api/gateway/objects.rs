use isoline_api::gateway::{FromNamespaces, LabelSelector, TlsMode, ValidationMode};
use isoline_api::{Record, group_versions};
use isoline_base::Kind;
use serde_json::{Value, json};

use super::{assert_faults, faults, read};
use crate::{fault, record};

#[test]
fn a_gateway_admits_routes_of_its_namespace_and_no_listener_sets_by_default() {
    for allowed in [Value::Null, json!({}), json!({"namespaces": {}})] {
        let tls = json!({"certificateRefs": [{"name": "a"}]});
        let trust = json!({"caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": "a"}]});
        let fields = json!({
            "metadata": {
                "uid": "u-1",
                "creationTimestamp": "1970-01-01T00:01:00Z",
                "deletionTimestamp": null,
            },
            "spec": {
                "gatewayClassName": "a",
                "addresses": [{}],
                "allowedListeners": allowed,
                "listeners": [{"name": "a", "port": 443, "protocol": "HTTPS", "tls": tls}],
                "tls": {"frontend": {"default": {"validation": trust}}},
            },
        });
        let Record::Gateway(gateway) = record(Kind::Gateway, fields) else { panic!() };
        assert_eq!(*gateway.faults, []);
        assert_eq!((&*gateway.uid, gateway.created, gateway.deleting), ("u-1", 60, false));
        let (spec, listener) = (&gateway.spec, &gateway.spec.listeners[0]);
        assert_eq!(spec.allowed_listeners.namespaces.from, FromNamespaces::None);
        assert_eq!(listener.allowed_routes.namespaces.from, FromNamespaces::Same);
        assert_eq!(spec.addresses[0].r#type, "IPAddress");
        let tls = listener.tls.as_ref().unwrap();
        assert!(tls.mode == TlsMode::Terminate && tls.certificate_refs[0].is(Kind::Secret));
        let validation = spec.tls.frontend.as_ref().unwrap().default.validation.as_ref().unwrap();
        assert_eq!(validation.mode, ValidationMode::AllowValidOnly);
    }
}

#[test]
fn a_gateways_client_certificate_is_read_where_older_crds_have_it() {
    let with = |tls: &str| {
        let listeners = "listeners: [{name: a, port: 80, protocol: HTTP}]";
        format!("gatewayClassName: a\n{listeners}\n{tls}")
    };
    let old = "backendTLS: {clientCertificateRef: {name: own}}";
    let new = "tls: {backend: {clientCertificateRef: {name: own}}}";
    assert_eq!(read(Kind::Gateway, &with(old)), read(Kind::Gateway, &with(new)));
    let both = faults(Kind::Gateway, &with(&format!("{old}\n{new}")));
    assert!(matches!(&both[..], [only] if only.starts_with("spec.backendTLS: unknown field")));
}

#[test]
fn listeners_that_the_crds_refuse_are_faults() {
    let cases = r#"
        name: a, port: 1, protocol: TCP => name: is the name of an earlier listener
        name: b, protocol: HTTP => port: is required
        name: b, port: 0, protocol: HTTP => port: must be from 1 to 65535
        name: b, port: 1, protocol: HTTP, hostname: "*" => hostname: must be a DNS name
        name: b, port: 1, protocol: UDP, hostname: a.test => hostname: may not be set
        name: b, port: 1, protocol: HTTP, tls: {} => tls: may only be set
        name: b, port: 1, protocol: HTTPS, tls: {mode: Passthrough} => tls.mode: must be Terminate
        name: b, port: 1, protocol: HTTPS, tls: {frontendValidation: {}} => tls.frontendValidation: unknown field
        name: b, port: 1, protocol: TCP, allowedRoutes: {namespaces: {from: None}} => allowedRoutes.namespaces.from: must be All,
        name: b, port: 1, protocol: TCP, allowedRoutes: {namespaces: {selector: {matchExpressions: [{key: a, operator: NotIn}]}}} => allowedRoutes.namespaces.selector.matchExpressions[0].values: is required
    "#;
    let listeners = "listeners: [{name: a, port: 80, protocol: HTTP}, {$}]";
    for (kind, rest) in
        [(Kind::Gateway, "gatewayClassName: a"), (Kind::ListenerSet, "parentRef: {name: a}")]
    {
        assert_faults(kind, &format!("{rest}\n{listeners}"), "spec.listeners[1].", cases);
    }
}

#[test]
fn the_rest_of_a_gateway_that_the_crd_refuses_is_a_fault() {
    assert_faults(
        Kind::Gateway,
        "gatewayClassName: a\nlisteners: [{name: a, port: 80, protocol: HTTP}]\n$",
        "spec.",
        r#"
        addresses: [{value: a.test}] => addresses[0].value: must be an IP address
        allowedListeners: All => allowedListeners: must be an object
        allowedListeners: {namespaces: []} => allowedListeners.namespaces: must be an object
        infrastructure: {labels: {a: 1}} => infrastructure.labels.a: must be a string
        infrastructure: {parametersRef: {kind: A, name: a, namespace: b}} => infrastructure.parametersRef.namespace: unknown field
        tls: {frontend: {default: {validaton: {}}}} => tls.frontend.default.validaton: unknown field
        tls: {frontend: {default: {validation: {caCertificateRefs: []}}}} => tls.frontend.default.validation.caCertificateRefs: may not be empty
        tls: {frontend: {default: {}, perPort: [{port: 1, tls: {}}, {port: 1, tls: {}}]}} => tls.frontend.perPort[1].port: is listed twice
        "#,
    );
}

#[test]
fn a_grant_with_a_fault_grants_nothing() {
    let grant = |to| {
        let from = json!({"group": "", "kind": "A", "namespace": "a"});
        json!({"spec": {"from": [from], "to": [to]}})
    };
    let sound = record(Kind::ReferenceGrant, grant(json!({"group": "", "kind": "Secret"})));
    assert!(matches!(sound, Record::ReferenceGrant(spec) if spec.to[0].name.is_empty()));
    for (name, value, expected) in
        [("nmae", "a", "unknown field"), ("name", "", "may not be empty")]
    {
        let broken = grant(json!({"group": "", "kind": "Secret", name: value}));
        assert_eq!(fault(Kind::ReferenceGrant, broken), format!("spec.to[0].{name}: {expected}"));
    }
}

#[test]
fn the_oldest_backend_tls_policy_reads_as_the_newest() {
    assert!(group_versions(Kind::BackendTlsPolicy).iter().any(|it| it.ends_with("/v1alpha2")));
    let (target, trust) = ("{kind: Service, name: a}", "[{kind: ConfigMap, name: b}]");
    for (old, new) in [
        (format!("caCertRefs: {trust}"), format!("caCertificateRefs: {trust}")),
        ("wellKnownCACerts: System".into(), "wellKnownCACertificates: System".into()),
    ] {
        let old = format!("targetRef: {target}\ntls: {{hostname: a.test, {old}}}");
        let new = format!("targetRefs: [{target}]\nvalidation: {{hostname: a.test, {new}}}");
        assert_eq!(faults(Kind::BackendTlsPolicy, &new), [""; 0]);
        assert_eq!(read(Kind::BackendTlsPolicy, &old), read(Kind::BackendTlsPolicy, &new));
    }
}

#[test]
fn a_backend_tls_policy_that_the_crd_refuses_has_faults() {
    assert_faults(
        Kind::BackendTlsPolicy,
        "targetRefs: [{kind: Service, name: a}]\nvalidation: {hostname: a.test, $}",
        "spec.validation",
        r#"
        caCertificateRefs: [] => : must set caCertificateRefs or
        caCertificateRefs: [{kind: A, name: a}], wellKnownCACertificates: System => : must set
        wellKnownCACertificates: System, subjectAltNames: [{type: URI}] => .subjectAltNames[0].uri: is required
        wellKnownCACertificates: System, subjectAltNames: [{type: URI, uri: a}] => .subjectAltNames[0].uri: must be an absolute
        "#,
    );
}

#[test]
fn a_quantity_may_be_a_number_or_a_string() {
    let limits = |yaml| faults(Kind::GatewayParameters, &format!("resources: {{limits: {yaml}}}"));
    assert_eq!(limits("{cpu: 0.5, memory: 1Gi}"), [""; 0]);
    assert_eq!(limits("{cpu: []}"), ["spec.resources.limits.cpu: must be a string, not a list"]);
}

#[test]
fn a_selector_sees_the_labels_and_the_name_of_a_namespace() {
    let namespace = |labels| record(Kind::Namespace, json!({"metadata": {"labels": labels}}));
    let labelled = namespace(json!({"tier": "", "team": "a", "kubernetes.io/metadata.name": "x"}));
    assert_eq!(labelled, namespace(json!({"team": "a", "tier": ""})));
    let Record::Namespace(labelled) = labelled else { panic!() };
    for (yaml, expected) in [
        ("{}", true),
        ("matchLabels: {team: a, tier: '', kubernetes.io/metadata.name: web}", true),
        ("matchLabels: {team: a, zone: ''}", false),
        ("matchExpressions: [{key: team, operator: In, values: [b, a]}]", true),
        ("matchExpressions: [{key: team, operator: NotIn, values: [a]}]", false),
        ("matchExpressions: [{key: zone, operator: NotIn, values: [a]}]", true),
        ("matchExpressions: [{key: tier, operator: Exists}]", true),
        ("matchExpressions: [{key: tier, operator: DoesNotExist}]", false),
        ("matchExpressions: [{key: tier, operator: Near}]", false),
    ] {
        let selector: Value = serde_saphyr::from_str(yaml).unwrap();
        let selector: LabelSelector = serde_json::from_value(selector).unwrap();
        assert_eq!(selector.selects("web", &labelled), expected, "{yaml}");
    }
    let forged = json!({"metadata": {"labels": {"a": "b\nteam=a"}}});
    assert!(fault(Kind::Namespace, forged).starts_with("metadata.labels.a: may not hold"));
}

#[test]
fn equal_authorities_in_config_maps_are_held_once() {
    let authorities = |fields| match record(Kind::ConfigMap, fields) {
        Record::ConfigMap(config_map) => config_map.authorities,
        other => panic!("{other:?}"),
    };
    let plain = authorities(json!({"data": {"ca.crt": "pem", "other": "a"}})).unwrap();
    let binary = authorities(json!({"binaryData": {"ca.crt": "cGVt"}})).unwrap();
    assert_eq!((&*plain, plain.as_ptr()), ("pem", binary.as_ptr()));
    assert_eq!(authorities(json!({"data": {"other": "a"}})), None);
}
