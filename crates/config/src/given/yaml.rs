//! Reads YAML as Contour's parser does: the schema says what a scalar is, and null is absence.
//!
//! A field's schema may also say that it is an `aliasOf` another, or what it is `whenAbsent`.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Error::{MultipleDocuments, Unexpected};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::node::Node;
use crate::Error;
use crate::error::{letters, nearest};

/// What is being read.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A file of this name.
    File(&'a str),
    /// The `spec` of the object of this name, whose lines nobody has seen.
    Object(&'a str),
}

pub fn read(bytes: &[u8], schema: &Value, origin: Origin<'_>) -> Result<Node, Error> {
    let mut reader = Reader { origin, root: schema, unknown: None, misshapen: None };
    let mut first = None;
    let read = serde_saphyr::with_deserializer_from_reader(bytes, |input| {
        first = Seed { reader: &mut reader, schema, path: String::new(), line: 1 }
            .deserialize(input)?;
        Ok(())
    });
    match read.as_ref().map_err(serde_saphyr::Error::without_snippet) {
        // Templates often end with `---`.
        Err(MultipleDocuments { .. }) if full_documents(bytes) == usize::from(first.is_some()) => {}
        Err(error) => return Err(reader.explain(error, bytes)),
        Ok(()) => {}
    }
    Ok(first.unwrap_or_default())
}

/// How many documents are not empty, up to two.
fn full_documents(mut bytes: &[u8]) -> usize {
    let documents = serde_saphyr::read::<_, Option<de::IgnoredAny>>(&mut bytes);
    documents.filter(|document| !matches!(document, Ok(None))).take(2).count()
}

struct Reader<'a> {
    origin: Origin<'a>,
    root: &'a Value,
    unknown: Option<Error>,
    /// The innermost value that could not be read, in case its shape was the reason.
    misshapen: Option<Error>,
}

impl Reader<'_> {
    fn place(&self, path: &str, line: u64) -> String {
        match self.origin {
            Origin::File(name) if path.is_empty() => format!("{name}, line {line}"),
            Origin::File(name) => format!("{name}, line {line}: {path}"),
            Origin::Object(name) => format!("{name}: spec.{path}"),
        }
    }

    fn explain(self, error: &serde_saphyr::Error, bytes: &[u8]) -> Error {
        let line = error.location().map_or(1, |location| location.line());
        let (place, text) = (self.place("", line), String::from_utf8_lossy(bytes));
        let is_pasted = (1..).zip(text.lines()).any(|it| it.0 == line && it.1.contains('\u{a0}'));
        let problem = match (self.unknown, self.misshapen, error) {
            _ if is_pasted => "replace the no-break space (U+00A0) with an ordinary one".into(),
            (Some(error), ..) | (_, Some(error), Unexpected { .. }) => return error,
            (.., MultipleDocuments { .. }) => "a second document starts here; join the two".into(),
            _ => error.render_with_formatter(&UserMessageFormatter).replace('\n', " "),
        };
        Error::Syntax { place, problem }
    }
}

struct Seed<'r, 'a> {
    reader: &'r mut Reader<'a>,
    schema: &'a Value,
    path: String,
    line: u64,
}

impl<'a> Seed<'_, 'a> {
    fn node(&self) -> Node {
        Node { place: self.reader.place(&self.path, self.line), ..Node::default() }
    }

    fn child(&mut self, schema: &'a Value, path: String, line: u64) -> Seed<'_, 'a> {
        Seed { reader: self.reader, schema, path, line }
    }

    /// A key of this mapping that is spelt like `key`, or the path of one elsewhere that is `key`.
    fn nearest_key(&self, key: &str) -> Option<String> {
        let here = nearest(key, properties(self.schema).map(|(name, _)| name));
        let is_a_typo = |name: &&str| strsim::osa_distance(&letters(name), &letters(key)) <= 2;
        let elsewhere = || path_of(&letters(key), self.reader.root);
        here.filter(is_a_typo).map(Into::into).or_else(elsewhere).or(here.map(Into::into))
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, it)| (name.as_str(), it))
}

fn path_of(key: &str, schema: &Value) -> Option<String> {
    let own = properties(schema).find(|(name, _)| letters(name) == key);
    own.map(|(name, _)| name.into()).or_else(|| {
        properties(schema).find_map(|(name, it)| Some(format!("{name}.{}", path_of(key, it)?)))
    })
}

impl<'de> DeserializeSeed<'de> for Seed<'_, '_> {
    type Value = Option<Node>;

    fn deserialize<D: Deserializer<'de>>(mut self, input: D) -> Result<Self::Value, D::Error> {
        let read = input.deserialize_option(&mut self);
        if read.is_err() && self.reader.misshapen.is_none() {
            let problem = format!("expected {}", &&mut self as &dyn de::Expected);
            self.reader.misshapen = Some(Error::Syntax { place: self.node().place, problem });
        }
        read
    }
}

impl<'de> Visitor<'de> for &mut Seed<'_, '_> {
    type Value = Option<Node>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.schema["type"].as_str() {
            Some("object") => "keys with their values",
            Some("array") => "a list",
            _ => "a single value",
        })
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        match self.schema["type"].as_str() {
            Some("object") => input.deserialize_map(self),
            Some("array") => input.deserialize_seq(self),
            _ => {
                let Spanned { value, referenced, .. } = Spanned::<String>::deserialize(input)?;
                // An item of a list has no key to take its line from.
                let line = if self.path.ends_with(']') { referenced.line() } else { self.line };
                Ok(Some(Node::text(self.reader.place(&self.path, line), value)))
            }
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (mut node, schema) = (self.node(), &self.schema["items"]);
        for index in 0.. {
            let path = format!("{}[{index}]", self.path);
            let Some(item) = items.next_element_seed(self.child(schema, path, self.line))? else {
                break;
            };
            node.items.extend(item);
        }
        Ok(Some(node))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let (mut node, schema) = (self.node(), self.schema);
        while let Some(Spanned { value: key, referenced, .. }) =
            fields.next_key::<Spanned<String>>()?
        {
            let dot = if self.path.is_empty() { "" } else { "." };
            let path = format!("{}{dot}{}", self.path, key.escape_debug());
            let line = referenced.line();
            if node.fields.is_empty() && self.path.ends_with(']') {
                node.place = self.reader.place(&self.path, line);
            }
            let Some(field) = schema["properties"].get(&key).or(schema.get("additionalProperties"))
            else {
                let (place, nearest) = (self.reader.place(&path, line), self.nearest_key(&key));
                self.reader.unknown = Some(Error::UnknownKey { place, nearest });
                return Err(de::Error::custom("unknown key"));
            };
            let place = self.reader.place(&path, line);
            let value = fields.next_value_seed(self.child(field, path, line))?;
            // A free key, such as a header's name, says something even without a value.
            let is_free = schema.get("additionalProperties").is_some();
            if let Some(value) = value.or_else(|| is_free.then(|| Node::text(place, ""))) {
                node.fields.insert(field["aliasOf"].as_str().map_or(key, Into::into), value);
            }
        }
        for (key, field) in properties(schema) {
            if let Some(text) = field["whenAbsent"].as_str() {
                node.fields.entry(key.into()).or_insert_with(|| Node::text(&node.place, text));
            }
        }
        Ok(Some(node))
    }
}
