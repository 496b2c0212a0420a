use isoline_api::{DecodeError, Record, decode};
use isoline_base::{Key, Kind};
use serde_json::json;

use crate::record;

const KINDS: [Kind; 13] = [
    Kind::Gateway,
    Kind::ListenerSet,
    Kind::HttpRoute,
    Kind::ReferenceGrant,
    Kind::BackendTlsPolicy,
    Kind::ConfigMap,
    Kind::HttpProxy,
    Kind::Delegation,
    Kind::ExtensionService,
    Kind::Ingress,
    Kind::Service,
    Kind::EndpointSlice,
    Kind::Secret,
];

#[test]
fn an_object_keeps_its_identity_however_broken_its_content() {
    let json = br#"{"spec": 1, "data": 1, "ports": 1, "metadata": {"labels": 1, "name": "web",
        "namespace": "shop", "resourceVersion": "42", "uid": "u", "generation": 7}}"#;
    for kind in KINDS {
        let decoded = decode(kind, json).unwrap();
        assert_eq!(decoded.key, Key::new("shop", "web"));
        assert_eq!((&*decoded.resource_version, decoded.revision.generation), ("42", 7));
        assert_eq!(decoded.record.kind(), kind);
        match decoded.record {
            Record::HttpProxy(proxy) => assert_eq!(proxy.faults.len(), 2),
            Record::Extension(extension) => assert_eq!(extension.faults.len(), 1),
            Record::Malformed(..) => {}
            other => {
                let paths: Vec<_> = other.faults().iter().map(|fault| &*fault.path).collect();
                assert_eq!(paths[..2], ["metadata.labels", "spec"], "{kind}");
            }
        }
    }
}

#[test]
fn only_an_unreadable_name_is_an_error() {
    for kind in KINDS {
        let error = |json: &str| decode(kind, json.as_bytes()).unwrap_err();
        assert_eq!(error(r#"{"metadata": {"name": 3}}"#), DecodeError::Name);
        assert_eq!(error(r#"{"metadata": ["web"]}"#), DecodeError::Name);
        assert_eq!(error("null"), DecodeError::Name);
        assert_eq!(error(r#"{"metadata": {"name": "a", "namespace": 3}}"#), DecodeError::Namespace);
        assert!(matches!(error(r#"{"metadata": {"name": "a"}"#), DecodeError::Syntax { .. }));
    }
}

#[test]
fn the_namespace_is_default_unless_set() {
    let decoded = decode(Kind::Service, br#"{"metadata": {"name": "w\u0065b"}}"#).unwrap();
    assert_eq!(decoded.key, Key::new("default", "web"));
}

#[test]
fn a_cluster_scoped_object_has_no_namespace_whatever_it_says() {
    for kind in [Kind::GatewayClass, Kind::Namespace] {
        let decoded = decode(kind, br#"{"metadata": {"name": "a", "namespace": "b"}}"#).unwrap();
        assert_eq!((decoded.key.to_string(), decoded.key), ("a".into(), Key::cluster_scoped("a")));
    }
}

#[test]
fn an_object_created_again_is_another_incarnation() {
    let revision = |uid| {
        let json = json!({"metadata": {"name": "web", "uid": uid}}).to_string();
        decode(Kind::Ingress, json.as_bytes()).unwrap().revision
    };
    assert_eq!(revision("a"), revision("a"));
    assert_ne!(revision("a"), revision("b"));
}

#[test]
fn what_routing_does_not_read_leaves_the_record_equal() {
    for kind in KINDS {
        let plain = json!({"spec": {}, "addressType": "IPv4"});
        let mut noisy = plain.clone();
        noisy["status"] = json!({"anything": [1]});
        noisy["metadata"] = json!({
            "resourceVersion": "9",
            "labels": {"app": "web"},
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{\"a\":1}\n"},
            "managedFields": [{"fieldsV1": {"f:spec": {}}}],
        });
        assert_eq!(record(kind, noisy), record(kind, plain));
    }
}

#[test]
fn an_annotation_outranks_the_class_in_the_specification() {
    let (first, second) = ("projectcontour.io/ingress.class", "kubernetes.io/ingress.class");
    for kind in [Kind::HttpProxy, Kind::Ingress] {
        let class = |annotations, specified| {
            let fields = json!({
                "metadata": {"annotations": annotations},
                "spec": {"ingressClassName": specified},
            });
            match record(kind, fields) {
                Record::HttpProxy(proxy) => proxy.class.clone(),
                Record::Ingress(ingress) => ingress.class.clone(),
                other => panic!("{other:?}"),
            }
        };
        assert_eq!(class(json!({first: "a", second: "b"}), "c").as_deref(), Some("a"));
        assert_eq!(class(json!({second: "b"}), "c").as_deref(), Some("b"));
        assert_eq!(class(json!({first: "", second: "b"}), "c").as_deref(), Some("c"));
        assert_eq!(class(json!(null), ""), None);
    }
}
