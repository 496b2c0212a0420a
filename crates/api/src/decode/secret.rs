//! Secret.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use serde::Deserialize;

use super::Wire;
use super::json::{Map, Text};
use super::metadata::Metadata;
use crate::Record;
use crate::record::{self, Bundles, FieldFault};

/// As lenient as the API server's.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Secret<'a> {
    metadata: Map<Metadata<'a>>,
    r#type: Text<'a>,
    data: Map<Entries<'a>>,
    string_data: Map<Entries<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Entries<'a> {
    #[serde(rename = "tls.crt")]
    certificate: Option<Text<'a>>,
    #[serde(rename = "tls.key")]
    private_key: Option<Text<'a>>,
    #[serde(rename = "ca.crt")]
    authorities: Option<Text<'a>>,
    #[serde(rename = "crl.pem")]
    revocations: Option<Text<'a>>,
}

impl<'a> Wire<'a> for Secret<'a> {
    fn metadata(&self) -> &Metadata<'a> {
        &self.metadata
    }

    fn into_record(self) -> Result<Record, FieldFault> {
        let secret_type = self.r#type.intern_if_set().unwrap_or_else(|| "Opaque".into());
        let mut secret = record::Secret { secret_type, ..record::Secret::default() };
        if matches!(&*secret.secret_type, "kubernetes.io/tls" | "Opaque") {
            let (plain, encoded) = (&self.string_data, &self.data);
            secret.certificate = entry("tls.crt", &plain.certificate, &encoded.certificate)?;
            secret.private_key = entry("tls.key", &plain.private_key, &encoded.private_key)?;
            let bundles = Bundles {
                authorities: entry("ca.crt", &plain.authorities, &encoded.authorities)?,
                revocations: entry("crl.pem", &plain.revocations, &encoded.revocations)?,
            };
            secret.bundles = (bundles != Bundles::default()).then(|| Box::new(bundles));
        }
        Ok(Record::Secret(secret))
    }
}

fn entry(
    name: &str,
    plain: &Option<Text>,
    encoded: &Option<Text>,
) -> Result<Option<Bytes>, FieldFault> {
    if let Some(plain) = plain {
        return Ok(Some(Bytes::copy_from_slice(plain.as_bytes())));
    }
    let Some(encoded) = encoded else { return Ok(None) };
    let decoded = from_base64(encoded)
        .ok_or_else(|| FieldFault::new(format!("data.{name}"), "must be base64"))?;
    Ok(Some(decoded.into_boxed_slice().into()))
}

pub fn from_base64(encoded: &str) -> Option<Vec<u8>> {
    // The `base64` command breaks its output into lines, and the API server takes that.
    BASE64.decode(encoded).or_else(|_| BASE64.decode(encoded.replace(['\r', '\n'], ""))).ok()
}

/// `message`, less any value that the parser quoted in it.
pub fn without_value(message: &str) -> Box<str> {
    if message.starts_with("invalid ") { "has the wrong type".into() } else { message.into() }
}
