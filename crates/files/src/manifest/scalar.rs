//! What a scalar means. This is YAML 1.1, as kubectl reads it.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

use super::node::Value;

/// None if `text` is not what its tag says.
pub fn resolve<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Option<Value<'a>> {
    let Some(tag) = tag else {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        return Some(if is_plain { plain(text) } else { Value::Text(text) });
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("null" | "bool" | "int" | "float") => {
            Some(plain(text)).filter(|value| !matches!(value, Value::Text(_)))
        }
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace([' ', '\n'], "")).ok()?;
            Some(Value::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
        }
        _ => Some(Value::Text(text)),
    }
}

fn plain(text: Cow<'_, str>) -> Value<'_> {
    match &*text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            Value::Bool(true)
        }
        "false" | "False" | "FALSE" | "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Value::Bool(false)
        }
        other => number(other).unwrap_or(Value::Text(text)),
    }
}

fn number(text: &str) -> Option<Value<'static>> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let text = if text.contains('_') { text.replace('_', "").into() } else { Cow::Borrowed(text) };
    if let Some(integer) = integer(&text) {
        return Some(Value::Integer(integer));
    }
    let float = text.parse().ok().filter(|float: &f64| float.is_finite())?;
    // On its way through JSON, `80.0` becomes an integer.
    let whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    Some(if whole { Value::Integer(float as i64) } else { Value::Float(float) })
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i64::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}
