//! Each folder of `tests/fixtures` shows one feature: its objects, and snapshots of the status and
//! the resources that they make. `common.yaml` and three Secrets are added to each.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use isoline_lab::{Certificate, manifest};
use serde_json::Value;

use crate::harness::{CERTIFICATES, Harness};

/// A value that fits is written on one line.
const LINE_WIDTH: usize = 140;

#[test]
fn every_fixture_gives_its_snapshots() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let [one, two] = &*CERTIFICATES;
    let mismatched = Certificate {
        cert_pem: one.cert_pem.clone(),
        key_pem: two.key_pem.clone(),
        der: Vec::new(),
    };
    let common = [
        fs::read_to_string(root.join("common.yaml")).unwrap(),
        manifest::tls_secret("default/cert", one),
        manifest::tls_secret("certs/shared", two),
        manifest::tls_secret("default/mismatched", &mismatched),
    ]
    .concat();

    let entries = fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let own = fs::read_to_string(folder.join("objects.yaml")).unwrap();
        let harness = Harness::with(&format!("{common}\n---\n{own}"));
        insta::with_settings!({
            snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true,
        }, {
            insta::assert_snapshot!("status", status(&harness));
            insta::assert_snapshot!("resources", resources(&harness));
        });
    }
}

fn status(harness: &Harness) -> String {
    let mut text = String::new();
    for (object, verdict) in &harness.verdicts {
        writeln!(text, "{object}: {}", verdict.standing()).unwrap();
        for diagnostic in &verdict.diagnostics {
            writeln!(text, "  {diagnostic}").unwrap();
        }
    }
    text
}

/// Leaves out what is the same in every fixture, or random; the renderer's own snapshots have it.
fn resources(harness: &Harness) -> String {
    let baseline = Harness::with("").versions();
    let mut text = String::new();
    for (name, mut json) in harness.json() {
        if baseline.contains_key(&name) {
            continue;
        }
        if name.starts_with("sds/") || name == "lds/ingress_http" {
            writeln!(text, "{name}").unwrap();
            continue;
        }
        abridge(&mut json);
        write!(text, "{name}:").unwrap();
        outline(&mut text, &json, 1);
    }
    text
}

fn abridge(json: &mut Value) {
    const CONSTANT: [&str; 13] = [
        "@type",
        "alpn_protocols",
        "cipher_suites",
        "common_lb_config",
        "connect_timeout",
        "eds_config",
        "filters",
        "ignore_port_in_host_matching",
        "listener_filters",
        "metadata",
        "sds_config",
        "socket_options",
        "type",
    ];
    match json {
        Value::Array(items) => items.iter_mut().for_each(abridge),
        Value::Object(fields) => {
            fields.retain(|name, _| !CONSTANT.contains(&name.as_str()));
            if fields.contains_key("virtual_hosts") {
                fields.remove("request_headers_to_add");
            }
            fields.values_mut().for_each(abridge);
        }
        _ => {}
    }
}

fn outline(text: &mut String, json: &Value, depth: usize) {
    let indent = "  ".repeat(depth);
    let line = json.to_string();
    let parts: Vec<_> = match json {
        _ if indent.len() + line.len() <= LINE_WIDTH => Vec::new(),
        Value::Array(items) => items.iter().map(|item| ("-".to_owned(), item)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, each)| (format!("{name}:"), each)).collect()
        }
        _ => Vec::new(),
    };
    if parts.is_empty() {
        write!(text, " {line}").unwrap();
    }
    text.push('\n');
    for (label, part) in parts {
        write!(text, "{indent}{label}").unwrap();
        outline(text, part, depth + 1);
    }
}
