//! Namespace.

use std::collections::BTreeMap;

use isoline_base::Kind;
use serde::Deserialize;

use super::json::{Map, Text, read_with_path};
use super::metadata::Identity;
use super::{DecodeError, Decoded};
use crate::Record;
use crate::record::{FieldFault, Namespace};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Object<'a> {
    metadata: Map<Labelled<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Labelled<'a> {
    labels: Option<BTreeMap<String, Text<'a>>>,
}

pub fn read(json: &[u8]) -> Result<Decoded, DecodeError> {
    let identity = Identity::salvage(json)?;
    let record = read_with_path(json).and_then(|Object { metadata }| {
        let labels = metadata.labels.iter().flatten().map(|(key, value)| (&**key, &**value));
        let is_plain = |text: &str| !text.contains(|it: char| it == '=' || it.is_control());
        match labels.clone().find(|(key, value)| !is_plain(key) || !is_plain(value)) {
            Some((key, _)) => Err(FieldFault::new(
                format!("metadata.labels.{}", key.escape_debug()),
                "may not hold = or a control character",
            )),
            None => Ok(Record::Namespace(Namespace::new(labels))),
        }
    });
    Ok(identity.with(record.unwrap_or_else(|fault| Record::Malformed(Kind::Namespace, fault))))
}
