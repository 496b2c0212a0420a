//! Cuts a value down to what its schema's types can hold.

use serde_json::Value;

use crate::record::FieldFault;

/// Drops the null, unknown and mistyped fields within `value`, adding all but the nulls to
/// `faults`. Returns false if `value` is itself mistyped.
pub fn prune(value: &mut Value, schema: &Value, path: &str, faults: &mut Vec<FieldFault>) -> bool {
    if let Some(message) = misfit(value, schema) {
        faults.push(FieldFault::new(path, message));
        return false;
    }
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let path = format!("{path}.{name}");
            match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                Some(schema) => !field.is_null() && prune(field, schema, &path, faults),
                None => {
                    faults.push(FieldFault::new(path, "unknown field"));
                    false
                }
            }
        }),
        Value::Array(items) => {
            let mut indexes = 0..;
            items.retain_mut(|item| {
                let path = format!("{path}[{}]", indexes.next().unwrap_or(0));
                prune(item, &schema["items"], &path, faults)
            });
        }
        _ => {}
    }
    true
}

/// What is wrong with the type of `value`, if anything.
pub fn misfit(value: &Value, schema: &Value) -> Option<String> {
    let (fits, expected) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "an object"),
        Some("array") => (value.is_array(), "a list"),
        Some("integer") => (value.is_i64(), "an integer"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ => (value.is_string(), "a string"),
    };
    (!fits).then(|| format!("must be {expected}, not {}", describe(value)))
}

fn describe(value: &Value) -> String {
    match value {
        Value::Object(_) => "an object".into(),
        Value::Array(_) => "a list".into(),
        Value::String(_) => "a string".into(),
        Value::Null | Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
