mod objects;
mod routes;

use isoline_api::Record;
use isoline_base::Kind;
use serde_json::{Value, json};

/// The record of an object whose specification is `yaml`.
fn read(kind: Kind, yaml: &str) -> Record {
    let spec: Value = serde_saphyr::from_str(yaml).unwrap();
    crate::record(kind, json!({"spec": spec}))
}

fn faults(kind: Kind, yaml: &str) -> Vec<String> {
    read(kind, yaml).faults().iter().map(ToString::to_string).collect()
}

/// Each line of `cases` is YAML to put in place of `$` in `template`, then ` => `, then how its
/// only fault goes on after `prefix`.
#[track_caller]
fn assert_faults(kind: Kind, template: &str, prefix: &str, cases: &str) {
    for case in cases.trim().lines() {
        let (yaml, expected) = case.trim().split_once(" => ").unwrap();
        let found = faults(kind, &template.replace('$', yaml));
        let expected = format!("{prefix}{expected}");
        assert!(found.len() == 1 && found[0].starts_with(&expected), "{case}\n{found:#?}");
    }
}
