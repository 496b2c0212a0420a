//! ConfigMap.

use isoline_base::Str;
use serde::Deserialize;

use super::json::{Map, Text};
use super::metadata::Metadata;
use super::{Wire, secret};
use crate::Record;
use crate::record::{self, FieldFault};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct ConfigMap<'a> {
    metadata: Map<Metadata<'a>>,
    data: Map<Entries<'a>>,
    binary_data: Map<Entries<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Entries<'a> {
    #[serde(rename = "ca.crt")]
    authorities: Option<Text<'a>>,
}

impl<'a> Wire<'a> for ConfigMap<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        let authorities = match (&self.data.authorities, &self.binary_data.authorities) {
            (Some(text), _) => Some(text.intern()),
            (None, Some(encoded)) => {
                let bytes = secret::from_base64(encoded)
                    .ok_or_else(|| FieldFault::new("binaryData.ca.crt", "must be base64"))?;
                Some(Str::new(&String::from_utf8_lossy(&bytes)))
            }
            (None, None) => None,
        };
        Ok(Record::ConfigMap(record::ConfigMap { authorities }))
    }
}
