//! Encoded messages as JSON, for people.

use std::sync::LazyLock;

use prost_reflect::{DescriptorError, DescriptorPool, DynamicMessage, SerializeOptions};
use serde_json::Value;

static POOL: LazyLock<Result<DescriptorPool, DescriptorError>> = LazyLock::new(|| {
    DescriptorPool::decode(include_bytes!("generated/descriptors.bin").as_slice())
});

/// Why a message cannot be shown.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    /// The descriptors in the binary are damaged.
    #[error("cannot load the message descriptors: {0}")]
    Descriptors(&'static DescriptorError),
    /// Isoline does not use this type.
    #[error("unknown message type {0}")]
    UnknownType(String),
    /// The bytes are not a message of this type.
    #[error("cannot decode the message: {0}")]
    Decode(#[from] prost::DecodeError),
    /// A value has no JSON form, such as an `Any` of an unknown type.
    #[error("cannot write the message as JSON: {0}")]
    Serialize(#[from] serde_json::Error),
}

/// The message in protobuf's JSON form, with the field names that Envoy's documentation uses.
///
/// Keys are sorted, every `Any` is expanded and every private key is redacted.
pub fn to_json(type_url: &str, bytes: &[u8]) -> Result<Value, JsonError> {
    let pool = POOL.as_ref().map_err(JsonError::Descriptors)?;
    let name = type_url.rsplit_once('/').map_or(type_url, |(_, name)| name);
    let descriptor =
        pool.get_message_by_name(name).ok_or_else(|| JsonError::UnknownType(type_url.into()))?;
    let options = SerializeOptions::new().use_proto_field_name(true);
    let mut json = DynamicMessage::decode(descriptor, bytes)?
        .serialize_with_options(serde_json::value::Serializer, &options)?;
    redact(&mut json);
    json.sort_all_objects();
    Ok(json)
}

fn redact(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(redact),
        Value::Object(fields) => {
            if let Some(key) = fields.get_mut("private_key") {
                *key = serde_json::json!({"inline_string": "[redacted]"});
            }
            fields.values_mut().for_each(redact);
        }
        _ => {}
    }
}
