use std::sync::Arc;

use isoline_api::record::{Delegation, Grant, HttpProxy};
use isoline_api::{Record, httpproxy};
use isoline_base::Kind;
use serde_json::{Value, json};

use crate::{fault, record};

fn proxy(spec: Value) -> Arc<HttpProxy> {
    match record(Kind::HttpProxy, json!({"spec": spec})) {
        Record::HttpProxy(proxy) => proxy,
        other => panic!("{other:?}"),
    }
}

fn faults(proxy: &HttpProxy) -> Vec<String> {
    proxy.faults.iter().map(ToString::to_string).collect()
}

/// A value that sets every field of `schema`, each to what `leaf` gives for its type.
fn fill(schema: &Value, leaf: &mut impl FnMut(&str) -> Value) -> Value {
    match (schema["type"].as_str().unwrap(), schema["properties"].as_object()) {
        (_, Some(fields)) => fields.iter().map(|(name, it)| (name, fill(it, leaf))).collect(),
        ("object", None) => json!({}),
        ("array", _) => json!([fill(&schema["items"], leaf)]),
        (other, _) => leaf(other),
    }
}

#[test]
fn every_field_of_the_schema_reaches_the_record() {
    let crds = isoline_api::crds();
    let schema = &crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let mut written = Vec::new();
    let spec = fill(schema, &mut |leaf_type| {
        let unique = 10_000 + written.len();
        let value = match leaf_type {
            "boolean" => return json!(true),
            "integer" => json!(unique),
            _ => json!(format!("text{unique}")),
        };
        written.push(value.to_string());
        value
    });
    let proxy = proxy(spec.clone());
    assert_eq!(proxy.spec.unpack(), serde_json::from_value(spec).unwrap());
    assert_eq!(faults(&proxy), [""; 0]);
    let held = format!("{:?}", proxy.spec);
    assert!(written.len() > 150 && written.iter().all(|value| held.contains(value)));
    assert!(!held.contains("false") && !held.contains("None"));
}

#[test]
fn a_plain_host_is_packed_into_little_more_than_its_text() {
    let proxy = proxy(json!({
        "virtualhost": {"fqdn": "shop.example.com"},
        "routes": [{"conditions": [{"prefix": "/"}], "services": [{"name": "web", "port": 80}]}],
    }));
    assert_eq!(proxy.spec.size() - "shop.example.com/web".len(), 50);
    // With an `Arc`'s two counts, 64 bytes just fill one of the allocator's size classes.
    assert_eq!((size_of::<HttpProxy>(), size_of::<Record>()), (64, 88));
}

#[test]
fn absent_and_null_fields_take_the_defaults_of_the_schema() {
    let absent = proxy(json!({"routes": [{
        "retryPolicy": {},
        "requestRedirectPolicy": {},
        "services": [{"slowStartPolicy": {"minWeightPercent": 0}}],
    }]}));
    let null = proxy(json!({"includes": null, "routes": [{
        "retryPolicy": {"count": null, "retryOn": null},
        "requestRedirectPolicy": {"statusCode": null, "path": null},
        "services": [{"slowStartPolicy": {"minWeightPercent": 0, "aggression": null}}],
        "permitInsecure": null,
    }]}));
    assert_eq!(absent, null);
    let route = &absent.spec.unpack().routes[0];
    assert_eq!(route.retry_policy.as_ref().unwrap().count, 1);
    assert_eq!(route.request_redirect_policy.as_ref().unwrap().status_code, 302);
    let slow_start = route.services[0].slow_start_policy.as_ref().unwrap();
    assert_eq!((&*slow_start.aggression, slow_start.min_weight_percent), ("1.0", 0));
}

#[test]
fn each_bad_field_is_named_and_the_rest_is_kept() {
    let broken = proxy(json!({
        "virtualhost": {"fqdn": "shop.test", "tls": {"minimumProtocolVersion": 1.2}},
        "routes": [
            "stray",
            {
                "conditions": [{"prefix": "/admin"}],
                "ipAlowPolicy": [],
                "services": [{"name": "web", "port": "80"}],
                "authPolicy": {"context": {"kept": "yes", "dropped": 1}},
            },
        ],
    }));
    assert_eq!(
        faults(&broken),
        [
            "spec.routes[0]: must be an object, not a string",
            "spec.routes[1].authPolicy.context.dropped: must be a string, not 1",
            "spec.routes[1].ipAlowPolicy: unknown field",
            "spec.routes[1].services[0].port: must be an integer, not a string",
            "spec.virtualhost.tls.minimumProtocolVersion: must be a string, not 1.2",
        ]
    );
    let rest = proxy(json!({
        "virtualhost": {"fqdn": "shop.test", "tls": {}},
        "routes": [{
            "conditions": [{"prefix": "/admin"}],
            "services": [{"name": "web"}],
            "authPolicy": {"context": {"kept": "yes"}},
        }],
    }));
    assert_eq!(broken.spec, rest.spec);
}

#[test]
fn a_list_is_not_taken_for_an_object() {
    let proxy = proxy(json!({"virtualhost": ["shop.test"]}));
    assert_eq!(faults(&proxy), ["spec.virtualhost: must be an object, not a list"]);
}

#[test]
fn a_specification_is_required() {
    assert_eq!(faults(&proxy(Value::Null)), ["spec: is required"]);
    assert_eq!(fault(Kind::Delegation, json!({})), "spec: is required");
}

#[test]
fn a_delegation_becomes_grants_or_is_malformed() {
    let spec = |entry| json!({"spec": {"delegations": [entry]}});
    let grant = Grant { secret: "cert".into(), namespaces: ["*".into()].into() };
    assert_eq!(
        record(Kind::Delegation, spec(json!({"secretName": "cert", "targetNamespaces": ["*"]}))),
        Record::Delegation(Delegation { grants: [grant].into() })
    );
    assert_eq!(
        fault(Kind::Delegation, spec(json!({"secretName": "cert", "targetNamespace": ["*"]}))),
        "spec.delegations[0].targetNamespace: unknown field"
    );
}

#[test]
fn the_parts_that_every_proxy_has_stay_small() {
    assert!(size_of::<HttpProxy>() <= 96);
    assert!(size_of::<httpproxy::VirtualHost>() <= 88);
    assert!(size_of::<httpproxy::Route>() <= 192);
    assert!(size_of::<httpproxy::Condition>() <= 40);
    assert!(size_of::<httpproxy::Service>() <= 96);
}
