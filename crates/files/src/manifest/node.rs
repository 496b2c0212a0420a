//! One object's values, with the lines that they came from.

use std::borrow::Cow;
use std::rc::Rc;

use serde::{Serialize, Serializer};

pub type Field<'a> = (Cow<'a, str>, Node<'a>);

#[derive(Clone)]
pub struct Node<'a> {
    /// For a field, the line of its key.
    pub line: usize,
    /// The same place, in bytes from the start of the manifest.
    pub offset: usize,
    pub value: Value<'a>,
}

/// Collections are shared, so that an alias costs little.
#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    List(Rc<[Node<'a>]>),
    /// Sorted by key.
    Map(Rc<[Field<'a>]>),
}

impl<'a> Node<'a> {
    /// Empty unless this is a mapping.
    pub fn fields(&self) -> &[Field<'a>] {
        if let Value::Map(fields) = &self.value { fields } else { &[] }
    }

    /// Empty unless this is a list.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.fields().iter().find(|(name, _)| name == key).map(|(_, field)| field)
    }

    /// The field called `key`, if it is a string and not empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        match &self.get(key)?.value {
            Value::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// A copy whose fields are what `keep` makes of them.
    pub fn filter_fields(&self, keep: impl Fn(&str, &Self) -> Option<Self>) -> Self {
        let Value::Map(fields) = &self.value else { return self.clone() };
        let kept = fields.iter().filter_map(|(key, field)| Some((key.clone(), keep(key, field)?)));
        Self { value: Value::Map(kept.collect()), ..*self }
    }

    /// The line of the field at a path such as `spec.ports[0].name`, or of the nearest around it.
    pub fn line_of(&self, path: &str) -> usize {
        let step = match path.strip_prefix('[').and_then(|path| path.split_once(']')) {
            Some((index, rest)) => {
                index.parse().ok().and_then(|index: usize| Some((self.items().get(index)?, rest)))
            }
            // Keys may hold dots themselves, so the longest that fits is taken.
            None => self.fields().iter().rev().find_map(|(key, field)| {
                let rest = path.trim_start_matches('.').strip_prefix(&**key)?;
                (rest.is_empty() || rest.starts_with(['.', '['])).then_some((field, rest))
            }),
        };
        step.map_or(self.line, |(node, rest)| node.line_of(rest))
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => output.serialize_unit(),
            Value::Bool(flag) => output.serialize_bool(*flag),
            Value::Integer(number) => output.serialize_i64(*number),
            Value::Float(number) => output.serialize_f64(*number),
            Value::Text(text) => output.serialize_str(text),
            Value::List(items) => output.collect_seq(items.iter()),
            Value::Map(fields) => output.collect_map(fields.iter().map(|(key, node)| (key, node))),
        }
    }
}
