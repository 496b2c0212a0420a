//! The file is read as Contour's parser reads it.

use isoline_model::TlsVersion;

use crate::{effect, with_file};

fn same(file: impl AsRef<[u8]>, as_this: &str) {
    let shown = String::from_utf8_lossy(file.as_ref()).into_owned();
    assert_eq!(
        with_file(file, "").map(effect),
        Ok(effect(with_file(as_this, "").unwrap())),
        "{shown}"
    );
}

#[test]
fn an_empty_file_and_null_values_set_nothing() {
    for file in
        ["", "\n", "# none\n", "---\n", "null", "{}", "tls:\nserver:\ndebug: ~\njson-fields:"]
    {
        same(file, "debug: false");
    }
    same("tls:\n  fallback-certificate:\n    name: ''\n    namespace:\n", "");
}

#[test]
fn a_scalar_keeps_its_spelling_where_text_is_wanted() {
    let file = "tls: {minimum-protocol-version: 1.3}\n\
                policy: {request-headers: {set: {a: 1.10, b: yes, c: 007, d: 'null', 5: true}}}";
    let config = with_file(file, "").unwrap();
    assert_eq!(config.envoy.tls.min_version, TlsVersion::V1_3);
    let set = config.compile.globals.request_headers.set;
    let set: Vec<_> = set.iter().map(|it| format!("{}={}", it.name, it.value)).collect();
    assert_eq!(set, ["5=true", "a=1.10", "b=yes", "c=007", "d=null"]);
}

#[test]
fn numbers_and_flags_may_be_spelt_in_any_of_yamls_ways() {
    let limit = |text| format!("listener: {{per-connection-buffer-limit-bytes: {text}}}");
    for text in ["0x100000", "04000000", "0o4000000", "1_048_576", "1.048576e+06", "+1048576"] {
        same(limit(text), &limit("1048576"));
    }
    for text in ["True", "yes", "on", "Y"] {
        same(format!("debug: {text}"), "debug: true");
    }
}

#[test]
fn anchors_markers_and_encodings_are_understood() {
    let plain = "tls: {cipher-suites: [AES128-SHA]}\n\
                 cluster: {upstream-tls: {cipher-suites: [AES128-SHA]}}\n";
    same("tls: &t {cipher-suites: [AES128-SHA]}\ncluster: {upstream-tls: {<<: *t}}", plain);
    same(format!("---\n{plain}...\n"), plain);
    same(format!("{plain}---\n"), plain);
    same(format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain);
    let utf16 =
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    same(utf16, plain);
}

#[test]
fn a_header_match_has_the_keys_and_the_default_of_contours_file() {
    let file = "rateLimitService:\n  extensionService: limits\n  defaultGlobalRateLimitPolicy:\n    \
                descriptors: [{entries: [{requestHeaderValueMatch: {value: v, headers: \
                [{name: h, exact: v, ignorecase: true}]}}]}]";
    let service = with_file(file, "").unwrap().compile.globals.rate_limit_service.unwrap();
    assert_eq!(service.extension.to_string(), "default/limits");
    let policy = service.default_policy.unwrap();
    let entry = policy.descriptors[0].entries[0].request_header_value_match.as_ref().unwrap();
    assert!(entry.headers[0].ignore_case && !entry.expect_match);
}
