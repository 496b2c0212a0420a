//! No setting is accepted and then dropped.

use serde_json::{Value, json};

use crate::{command, effect, with_file, with_object};

/// Every setting must tell apart the first two of these that it takes. Those that most take come first.
const TEXTS: &str = "7 9 true false 3s 4s 10.0.0.1 10.0.0.2 1.2 1.3 0.01 0.02 a\n b\n method path \
    envoy json info error gzip zstd v4 v6 exact overwrite pass_through HTTP/1.1 HTTP/2 AES128-SHA \
    AES256-SHA standard sharded extensionservices a.b/c a.b/d ";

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
  http: {address: '::'}
  https: {address: '::'}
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

/// The leaves of `schema` for which two valid values give the same configuration, on each of `bases`.
fn idle_leaves(
    schema: &Value,
    bases: &[Value],
    resolve: impl Fn(&str) -> Option<String>,
) -> Vec<String> {
    let mut paths = Vec::new();
    leaves(schema, &[], &mut paths);
    let has_effect = |path: &[String], base: &Value| {
        // Descriptors are slow to read, and no other setting needs them.
        let mut base = base.clone();
        base.as_object_mut().unwrap().retain(|key, _| key != "rateLimitService" || *key == path[0]);
        variants(&base, path, &json!("BLANK")).iter().map(Value::to_string).any(|form| {
            let filled = TEXTS
                .split(' ')
                .map(|text| form.replace("BLANK", &text.escape_debug().to_string()));
            let mut effects = filled.filter_map(|document| resolve(&document));
            effects.next().zip(effects.next()).is_some_and(|(one, other)| one != other)
        })
    };
    paths.retain(|path| !bases.iter().any(|base| has_effect(path, base)));
    let mut idle: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
    idle.sort();
    idle
}

fn base(yaml: &str) -> Value {
    serde_saphyr::from_str(&format!("{yaml}{DESCRIPTORS}")).unwrap()
}

/// Apart from the other bases, since it leaves the settings of provisioned Envoys idle.
fn bound() -> Value {
    json!({"gateway": {"gatewayRef": {"namespace": "a", "name": "b"}}})
}

/// An object with no fields, which the test cannot vary.
const REMOTE_ADDRESS: &str =
    "rateLimitService.defaultGlobalRateLimitPolicy.descriptors.[].entries.[].remoteAddress";

#[test]
fn every_key_of_the_file_has_an_effect() {
    let (base, resolve) = (base(FILE), |file: &str| {
        with_file(file, "--envoy-service-http-address=:: --envoy-service-https-address=::")
    });
    assert!(effect(resolve(&base.to_string()).unwrap()).contains("remote_address: Some"));
    let bases = [base, json!({"accesslog-format": "json"}), bound()];
    let idle = idle_leaves(&isoline_config::FILE_SCHEMA, &bases, |it| resolve(it).ok().map(effect));
    assert_eq!(idle, ["featureFlags.[]", REMOTE_ADDRESS, "server"]);
}

#[test]
fn every_field_of_a_contour_configuration_has_an_effect() {
    let crd = isoline_config::crd();
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let base = base(OBJECT);
    assert!(effect(with_object(&base, "").unwrap()).contains("remote_address: Some"));
    let bases = [base, json!({"envoy": {"logging": {"accessLogFormat": "json"}}}), bound()];
    let idle = idle_leaves(schema, &bases, |spec| {
        with_object(&spec.parse().unwrap(), "").ok().map(effect)
    });
    let only_one_value = "globalExtAuth.extensionRef.apiVersion";
    assert_eq!(idle, ["featureFlags.[]", only_one_value, REMOTE_ADDRESS]);
}

#[test]
fn every_flag_has_an_effect() {
    let file = "{omEnforcedHealthListener: {port: 3}, timeouts: {max-connection-duration: 1h}}";
    let usual = effect(with_file(file, "").unwrap());
    for flag in command().get_arguments().filter_map(|flag| flag.get_long()) {
        let changes = |text: &str| {
            let takes_it = command().try_get_matches_from([format!("--{flag}={text}")]).is_ok();
            let config = || with_file(file, &format!("--{flag}={text}"));
            takes_it && config().is_ok_and(|config| effect(config) != usual)
        };
        let chooses_the_source = ["config-path", "contour-config-name"].contains(&flag);
        assert!(chooses_the_source || TEXTS.split(' ').any(changes), "--{flag} changes nothing");
    }
}
