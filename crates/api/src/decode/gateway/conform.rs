//! Holds a specification to its schema, as the API server would.

use std::fmt::Write;

use serde_json::{Map, Value, json};

use super::{Faults, formats};
use crate::decode::prune::misfit;

/// The most characters of a user's text that a fault quotes.
const MOST_QUOTED: usize = 64;

/// Adds what `schema` refuses to `faults`, and drops what the specification's type cannot hold.
/// Returns false if that is all of it.
pub(super) fn conform(spec: &mut Value, schema: &Value, faults: &mut Faults) -> bool {
    Walk { path: "spec".into(), faults }.value(spec, schema, None)
}

struct Walk<'a> {
    path: String,
    faults: &'a mut Faults,
}

impl Walk<'_> {
    fn fault(&mut self, message: impl Into<Box<str>>) {
        self.faults.add(&self.path, message);
    }

    fn within<T>(&mut self, step: std::fmt::Arguments, visit: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        let _ = self.path.write_fmt(step);
        let result = visit(self);
        self.path.truncate(length);
        result
    }

    /// A list's `format` is that of its items.
    fn value(&mut self, value: &mut Value, schema: &Value, format: Option<&str>) -> bool {
        if value.is_number() && schema["x-kubernetes-int-or-string"] == true {
            return true;
        }
        if let Some(message) = misfit(value, schema) {
            self.fault(message);
            return false;
        }
        let format = format.or(schema["format"].as_str());
        if let Some(listed) = schema["enum"].as_array().filter(|listed| !listed.contains(value)) {
            let listed: Vec<_> = listed.iter().map(Value::to_string).collect();
            let listed = listed.join(", ").replace('"', "");
            self.fault(format!("must be one of {listed}, not {}", quoted(value)));
        }
        match value {
            Value::Object(fields) => self.object(fields, schema),
            Value::Array(items) => self.list(items, schema, format),
            Value::String(text) => self.text(text, schema, format),
            Value::Number(number) => {
                return number.as_i64().is_some_and(|number| self.number(number, schema));
            }
            Value::Null | Value::Bool(_) => {}
        }
        true
    }

    fn object(&mut self, fields: &mut Map<String, Value>, schema: &Value) {
        fields.retain(|_, field| !field.is_null());
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            // The core group is the one thing whose name is empty.
            if fields.get(name).is_none_or(|field| *field == "" && name != "group") {
                self.within(format_args!(".{name}"), |walk| walk.fault("is required"));
            }
        }
        if schema["x-kubernetes-preserve-unknown-fields"] == true {
            return;
        }
        fields.retain(|name, field| {
            self.within(format_args!(".{name}"), |walk| {
                let known = schema["properties"].get(name).or(schema.get("additionalProperties"));
                if known.is_none() {
                    walk.fault(unknown(name));
                }
                known.is_some_and(|schema| walk.value(field, schema, None))
            })
        });
    }

    fn list(&mut self, items: &mut [Value], schema: &Value, format: Option<&str>) {
        self.length(items.len(), &schema["minItems"], &schema["maxItems"], "items");
        let schema = &schema["items"];
        for (index, item) in items.iter_mut().enumerate() {
            // A blank keeps the indexes in faults true of the items that follow.
            if !self.within(format_args!("[{index}]"), |walk| walk.value(item, schema, format)) {
                *item = match schema["type"].as_str() {
                    Some("object") => json!({}),
                    Some("integer") => json!(0),
                    _ => json!(""),
                };
            }
        }
    }

    fn text(&mut self, text: &str, schema: &Value, format: Option<&str>) {
        self.length(text.chars().count(), &schema["minLength"], &schema["maxLength"], "characters");
        if let Some(expected) = format.and_then(|format| formats::expectation(format, text)) {
            self.fault(format!("must be {expected}, not {}", quoted(&text.into())));
        }
    }

    fn length(&mut self, length: usize, least: &Value, most: &Value, unit: &str) {
        if length == 0 && least.as_u64().is_some_and(|least| least > 0) {
            self.fault("may not be empty");
        } else if let Some(most) = most.as_u64().filter(|most| length as u64 > *most) {
            self.fault(format!("may have at most {most} {unit}"));
        }
    }

    fn number(&mut self, number: i64, schema: &Value) -> bool {
        let widest: i64 = match schema["format"].as_str() {
            Some("uint16") => u16::MAX.into(),
            Some("int64") => i64::MAX,
            _ => i32::MAX.into(),
        };
        let least = schema["minimum"].as_i64().unwrap_or(-widest - 1);
        let most = schema["maximum"].as_i64().unwrap_or(widest);
        let fits = (least..=most).contains(&number);
        if !fits {
            self.fault(format!("must be from {least} to {most}, not {number}"));
        }
        fits
    }
}

/// The experimental CRDs had two fields until v1.3 that have since moved.
fn unknown(field: &str) -> &'static str {
    match field {
        "backendTLS" => "unknown field; since Gateway API v1.4 it is spec.tls.backend",
        "frontendValidation" => "unknown field; since Gateway API v1.4 it is spec.tls.frontend",
        _ => "unknown field",
    }
}

fn quoted(value: &Value) -> String {
    let text = value.to_string();
    match text.char_indices().nth(MOST_QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
