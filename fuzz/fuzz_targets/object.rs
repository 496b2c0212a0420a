//! An object's record ignores layout and whatever routing does not read, and shows no key.
//!
//! The input is one byte that picks the kind, then JSON.
#![no_main]

use isoline_api::record::Route;
use isoline_api::{Record, decode};
use isoline_base::Kind;
use serde_json::{Value, json};
use strum::VariantArray;

/// Valid base64, and the text that it stands for.
const CANARY: [&str; 2] = ["Y2FuYXJ5LWtleS0x", "canary-key-1"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, json)) = bytes.split_first() else { return };
    let kind = Kind::VARIANTS[usize::from(choice) % Kind::VARIANTS.len()];
    let Ok(decoded) = decode(kind, json) else { return };
    assert_eq!(decoded.record.kind(), kind);
    assert!(!decoded.key.name.is_empty());
    assert_eq!(decoded.key.namespace.is_empty(), kind.is_cluster_scoped());
    if kind == Kind::HttpProxy || kind == Kind::Gateway || kind.is_route() {
        assert!(!matches!(decoded.record, Record::Malformed(..)));
    }
    if let Record::Route(route) = &decoded.record {
        check_route(route);
    }

    // Going through `Value` drops duplicate keys, so the comparison starts afresh from there.
    let Ok(mut value @ Value::Object(_)) = serde_json::from_slice(json) else { return };
    let read = |value: &Value| decode(kind, value.to_string().as_bytes()).ok();
    let compact = read(&value);
    assert_eq!(decode(kind, format!("{value:#}").as_bytes()).ok(), compact);

    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("managedFields".into(), json!([{"manager": "a", "fieldsV1": {}}]));
        assert_eq!(read(&value), compact);
    }
    if kind == Kind::Secret {
        for data in [json!(CANARY[0]), json!({"tls.key": CANARY[0]}), json!({"tls.key": CANARY[1]})]
        {
            value["data"] = data;
            let shown = format!("{:?}", read(&value));
            let quoted = |canary: &&str| String::from_utf8_lossy(json).contains(canary);
            assert!(CANARY.iter().all(|canary| quoted(canary) || !shown.contains(canary)));
        }
    }
});

/// The compiler finds a fault's rule by its index, and trusts a rule that has no fault.
fn check_route(route: &Route) {
    let rules = route.rules.unpack();
    // Serde's own complaint would mean that the schema lets through what the types cannot hold.
    assert!(
        route.faults.iter().all(|it| &*it.path != "spec" || !it.message.contains(", expected"))
    );
    for (index, rule) in rules.iter().enumerate() {
        if route.faults.iter().all(|fault| fault.index_in("spec.rules") != Some(index)) {
            let mut filters = rule.filters.iter();
            assert!(filters.all(|filter| !filter.r#type.as_str().is_empty()));
            assert!(rule.backend_refs.iter().all(|backend| !backend.name.is_empty()));
        }
    }
}
