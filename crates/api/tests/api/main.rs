//! Tests of decoding and of the CRDs.
#![allow(clippy::panic, clippy::unwrap_used)]

mod built_in;
mod crds;
mod custom;
mod gateway;
mod identity;

use isoline_api::{Record, decode};
use isoline_base::Kind;
use serde_json::{Value, json};

/// The record of an object with `fields`, which is given a name.
fn record(kind: Kind, mut fields: Value) -> Record {
    fields["metadata"]["name"] = json!("web");
    decode(kind, fields.to_string().as_bytes()).unwrap().record
}

/// Why an object with `fields` is malformed.
fn fault(kind: Kind, fields: Value) -> String {
    match record(kind, fields) {
        Record::Malformed(found, fault) if found == kind => fault.to_string(),
        other => panic!("not a malformed {kind}: {other:?}"),
    }
}
