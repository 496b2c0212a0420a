//! Schemas in the structural form that Kubernetes requires.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// The structural schema of `T`.
pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    make_structural(&mut schema);
    schema
}

fn make_structural(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    schema.remove("title");
    // The API server itself drops nulls and unknown fields, so neither is declared.
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".into(), only);
    }
    if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.remove("additionalProperties");
    }
    // These stand for absence in Rust, and must not be written into stored objects.
    let absent = [Value::Null, json!(""), json!(0), json!(false), json!([]), json!({})];
    if schema.get("default").is_some_and(|default| absent.contains(default)) {
        schema.remove("default");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(make_structural);
    }
    for child in ["items", "additionalProperties"] {
        schema.get_mut(child).into_iter().for_each(make_structural);
    }
}
