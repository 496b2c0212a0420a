//! Reads faultless JSON several times faster than the YAML parser does, but knows no lines.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::Parsed;
use super::compose::MAX_DEPTH;
use super::node::{Node, Value};
use super::object::{self, Items};

/// The objects in `text`, if that is one JSON value and there is nothing to say about it.
pub fn read(text: &str) -> Option<Parsed> {
    let mut input = serde_json::Deserializer::from_str(text.strip_prefix("---\n").unwrap_or(text));
    let mut items = None;
    let root = Seed { depth: 0, items: Some(&mut items) }.deserialize(&mut input).ok()?;
    input.end().ok()?;
    let mut parsed = Parsed::default();
    object::read_document(&root, items, &mut parsed).ok()?;
    parsed.warnings.is_empty().then_some(parsed)
}

/// Fails on whatever needs a decision, such as a fraction or a repeated key.
struct Seed<'s, 'a> {
    depth: usize,
    /// Where the root's `items` go, one by one, since a list can be of any length.
    items: Option<&'s mut Option<Items<'a>>>,
}

impl<'s, 'a> Seed<'s, 'a> {
    fn inner(&self) -> Seed<'s, 'a> {
        Seed { depth: self.depth + 1, items: None }
    }
}

impl<'a> DeserializeSeed<'a> for Seed<'_, 'a> {
    type Value = Node<'a>;

    fn deserialize<D: Deserializer<'a>>(self, input: D) -> Result<Node<'a>, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(Error::custom("too deep"));
        }
        Ok(Node { line: 0, offset: 0, value: input.deserialize_any(self)? })
    }
}

impl<'a> Visitor<'a> for Seed<'_, 'a> {
    type Value = Value<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plain value")
    }

    fn visit_unit<E>(self) -> Result<Value<'a>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value<'a>, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Value<'a>, E> {
        number.try_into().map(Value::Integer).map_err(E::custom)
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Value<'a>, E> {
        Ok(Value::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'a>, E> {
        Ok(Value::Text(Cow::Owned(text.into())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut input: A) -> Result<Value<'a>, A::Error> {
        let mut list = Vec::new();
        let mut items = Items::default();
        let is_items = self.depth == 1 && self.items.is_some();
        while let Some(item) = input.next_element_seed(self.inner())? {
            if is_items { items.push(item) } else { list.push(item) }
        }
        match self.items {
            Some(place) if is_items => *place = Some(items),
            _ => return Ok(Value::List(list.into())),
        }
        Ok(Value::Null)
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut input: A) -> Result<Value<'a>, A::Error> {
        let mut fields = Vec::new();
        while let Some(key) = input.next_key_seed(self.inner())? {
            let Value::Text(key) = key.value else { return Err(Error::custom("not a key")) };
            let depth = self.depth + 1;
            let items = self.items.as_deref_mut().filter(|_| depth == 1 && key == "items");
            fields.push((key, input.next_value_seed(Seed { depth, items })?));
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        if fields.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::custom("a repeated key"));
        }
        Ok(Value::Map(fields.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVICE: &str = r#"{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a",
        "labels": {"<<": "\u00e9\n", "items": "no"}}, "spec": {"ports": [{"port": 80}],
        "selector": null, "publishNotReadyAddresses": true}}"#;

    fn list(items: &str) -> String {
        format!(r#"{{"items": {items}, "kind": "List"}}"#)
    }

    #[test]
    fn it_finds_what_the_yaml_parser_finds() {
        let pair = format!("[{SERVICE}, {}]", SERVICE.replace("80", "81"));
        for text in [SERVICE.into(), format!("---\n{SERVICE}\n"), list(&pair), list("null")] {
            let mut expected = crate::parse(text.as_bytes()).unwrap();
            expected.objects.iter_mut().for_each(|object| (object.line, object.offset) = (0, 0));
            assert_eq!(read(&text), Some(expected), "{text}");
        }
    }

    #[test]
    fn it_leaves_to_the_yaml_parser_whatever_is_in_doubt() {
        let deep = "[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH);
        let edits = [
            ("80", "80.0"),
            ("80", "\"80\""),
            ("80", "80, \"port\": 80"),
            ("selector", "selectors"),
            ("Service", "Servise"),
            ("null", &deep),
            ("true}}", "true}} # comment"),
        ];
        for (old, new) in edits {
            let text = SERVICE.replace(old, new);
            assert_eq!((read(&text), read(&list(&format!("[{text}]")))), (None, None), "{new}");
        }
        assert_eq!(read(&list(&format!(r#"{{"items": [{SERVICE}]}}"#))), None);
    }
}
