//! No setting is accepted and then dropped.

use serde_json::{Value, json};

use crate::{command, effect, with_file, with_object};

/// Every setting must take two of these, and tell them apart.
const TEXTS: &[&str] = &[
    "x",
    "y",
    "",
    "10.0.0.1",
    "10.0.0.2",
    "3s",
    "4s",
    "1.2",
    "1.3",
    "0.01",
    "0.02",
    "7",
    "9",
    "a\n",
    "b\n",
    "method",
    "path",
    "envoy",
    "json",
    "info",
    "error",
    "gzip",
    "zstd",
    "v4",
    "v6",
    "exact",
    "overwrite",
    "pass_through",
    "HTTP/1.1",
    "HTTP/2",
    "AES128-SHA",
    "AES256-SHA",
    "standard",
    "sharded",
    "extensionservices",
    "true",
    "false",
    "0",
];

const DESCRIPTORS: &str = "
    descriptors: [{entries: [
      {genericKey: {value: v}},
      {requestHeader: {headerName: h, descriptorKey: k}},
      {requestHeaderValueMatch: {value: v, headers: [
        {name: h, exact: v}, {name: h, contains: v}, {name: h, notexact: v},
        {name: h, notcontains: v}, {name: h, regex: v}, {name: h, present: true},
        {name: h, notpresent: true}, {name: h, present: true, notpresent: true}]}},
      {remoteAddress: {}}]}]";

/// What other settings need beside them.
const FILE: &str = "
tls:
  fallback-certificate: {namespace: a, name: b}
  envoy-client-certificate: {namespace: a, name: b}
metrics:
  contour: {port: 1, server-certificate-path: c, server-key-path: k}
  envoy: {port: 2, server-certificate-path: c, server-key-path: k}
omEnforcedHealthListener: {port: 3}
timeouts: {max-connection-duration: 1h}
globalExtAuth: {extensionService: a/b}
tracing:
  extensionService: a/b
  customTags: [{tagName: a, literal: b}, {tagName: c, requestHeaderName: d}]
rateLimitService:
  extensionService: a/b
  defaultGlobalRateLimitPolicy:";

const OBJECT: &str = "
httpproxy: {fallbackCertificate: {namespace: a, name: b}}
metrics: {port: 1, tls: {certFile: c, keyFile: k}}
envoy:
  clientCertificate: {namespace: a, name: b}
  metrics: {port: 2, tls: {certFile: c, keyFile: k}}
  omEnforcedHealth: {port: 3}
  timeouts: {maxConnectionDuration: 1h}
globalExtAuth: {extensionRef: {namespace: a, name: b}}
tracing:
  extensionService: {namespace: a, name: b}
  customTags: [{tagName: a, literal: b}, {tagName: c, requestHeaderName: d}]
rateLimitService:
  extensionService: {namespace: a, name: b}
  defaultGlobalRateLimitPolicy:";

/// The path of each leaf, in which `[]` is any item and `x-any` any key.
fn leaves(schema: &Value, path: &[&str], found: &mut Vec<Vec<String>>) {
    let mut descend = |step, schema| leaves(schema, &[path, &[step]].concat(), found);
    if let Some(fields) = schema["properties"].as_object() {
        fields.iter().for_each(|(name, field)| descend(name, field));
    } else if let Some(item) = schema.get("items") {
        descend("[]", item);
    } else if let Some(value) = schema.get("additionalProperties") {
        descend("x-any", value);
    } else {
        found.push(path.iter().map(|step| (*step).into()).collect());
    }
}

/// `base` with `value` at `path`, once for each item of the lists on the way.
fn variants(base: &Value, path: &[String], value: &Value) -> Vec<Value> {
    let Some((step, rest)) = path.split_first() else { return vec![value.clone()] };
    let mut all = Vec::new();
    if step == "[]" {
        let items = base.as_array().cloned().unwrap_or(vec![Value::Null]);
        for (index, item) in items.iter().enumerate() {
            for changed in variants(item, rest, value) {
                let mut items = items.clone();
                items[index] = changed;
                all.push(items.into());
            }
        }
    } else {
        for changed in variants(&base[step], rest, value) {
            let mut whole = base.clone();
            whole[step] = changed;
            all.push(whole);
        }
    }
    all
}

/// The leaves of `schema` for which no two values give different configurations.
fn idle_leaves(
    schema: &Value,
    bases: &[Value],
    resolve: impl Fn(&Value) -> Option<String>,
) -> Vec<String> {
    let mut paths = Vec::new();
    leaves(schema, &[], &mut paths);
    let values: Vec<_> = TEXTS.iter().map(|text| json!(text)).collect();
    let has_effect = |path: &[String], base: &Value| {
        (0..variants(base, path, &Value::Null).len()).any(|place| {
            let mut effects =
                values.iter().filter_map(|it| resolve(&variants(base, path, it)[place]));
            effects.next().is_some_and(|first| effects.any(|other| other != first))
        })
    };
    paths.retain(|path| !bases.iter().any(|base| has_effect(path, base)));
    paths.iter().map(|path| path.join(".")).collect()
}

fn base(yaml: &str) -> Value {
    serde_saphyr::from_str(&format!("{yaml}{DESCRIPTORS}")).unwrap()
}

/// An object with no fields, which the test cannot vary.
const REMOTE_ADDRESS: &str =
    "rateLimitService.defaultGlobalRateLimitPolicy.descriptors.[].entries.[].remoteAddress";

#[test]
fn every_key_of_the_file_has_an_effect() {
    let (base, resolve) = (base(FILE), |file: &Value| with_file(file.to_string(), ""));
    assert!(effect(resolve(&base).unwrap()).contains("remote_address: Some"));
    let bases = [base, json!({"accesslog-format": "json"})];
    let idle =
        idle_leaves(&isoline_config::file_schema(), &bases, |it| resolve(it).ok().map(effect));
    let [name, namespace] = ["gateway.gatewayRef.name", "gateway.gatewayRef.namespace"];
    assert_eq!(sorted(idle), ["featureFlags.[]", name, namespace, REMOTE_ADDRESS, "server"]);
}

#[test]
fn every_field_of_a_contour_configuration_has_an_effect() {
    let crd = isoline_config::crd();
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let base = base(OBJECT);
    assert!(effect(with_object(&base, "").unwrap()).contains("remote_address: Some"));
    let bases = [base, json!({"envoy": {"logging": {"accessLogFormat": "json"}}})];
    let idle = idle_leaves(schema, &bases, |spec| with_object(spec, "").ok().map(effect));
    let [name, namespace] = ["gateway.gatewayRef.name", "gateway.gatewayRef.namespace"];
    let only_one_value = "globalExtAuth.extensionRef.apiVersion";
    assert_eq!(sorted(idle), ["featureFlags.[]", name, namespace, only_one_value, REMOTE_ADDRESS]);
}

#[test]
fn every_flag_has_an_effect() {
    let file = "{omEnforcedHealthListener: {port: 3}, timeouts: {max-connection-duration: 1h}}";
    let usual = effect(with_file(file, "").unwrap());
    for flag in command().get_arguments().filter_map(|flag| flag.get_long()) {
        let changes = |text: &&str| {
            let takes_it = command().try_get_matches_from([format!("--{flag}={text}")]).is_ok();
            let config = || with_file(file, &format!("--{flag}={text}"));
            takes_it && config().is_ok_and(|config| effect(config) != usual)
        };
        let chooses_the_source = ["config-path", "contour-config-name"].contains(&flag);
        assert!(chooses_the_source || TEXTS.iter().any(changes), "--{flag} changes nothing");
    }
}

fn sorted(mut paths: Vec<String>) -> Vec<String> {
    paths.sort();
    paths
}
