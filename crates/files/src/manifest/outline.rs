//! Where each field of an object is written, for messages that point at one.

use std::collections::BTreeMap;
use std::ops::Range;

use super::compose::{self, Consumer};
use super::node::{Node, Value};
use super::{ParseError, documents};

/// Longer than the path of any field that Isoline reads.
const LONGEST_PATH: usize = 400;
/// Longer than any name.
const LONGEST_VALUE: usize = 1024;
/// Fields whose insides no message is about.
const CLOSED: [&str; 2] = ["status", "metadata.managedFields"];

/// The fields of one object.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The object itself, with an empty path, and then each field before those within it.
    pub fields: Vec<Field>,
    /// The bytes that are this object's and no other's. A field that an alias brings in may lie
    /// outside them.
    pub bytes: Range<usize>,
}

/// A field of an object, or an item of a list.
#[derive(Clone, Debug)]
pub struct Field {
    /// Such as `spec.routes[0].services`.
    pub path: String,
    /// Set for a short string or an integer, but never for an entry of `data` or `stringData`.
    pub value: Option<String>,
    /// The line of its key, from 1.
    pub line: usize,
    /// The same place, in bytes from the start of the text.
    pub offset: usize,
    /// The index in [`Outline::fields`] past the last field within it.
    pub end: usize,
}

/// The outlines of the objects of `text` that start at the sorted `offsets`, by offset. Only their
/// documents are parsed.
pub fn outlines(text: &str, offsets: &[usize]) -> BTreeMap<usize, Outline> {
    let mut tracer = Tracer { offsets, found: BTreeMap::new() };
    for document in documents(text) {
        let range = document.range();
        let next = offsets.get(offsets.partition_point(|offset| *offset < range.start));
        if next.is_some_and(|offset| range.contains(offset)) {
            // Whoever found the objects has heard of any mistake.
            _ = compose::read(&document, &mut tracer);
        }
    }
    tracer.found
}

struct Tracer<'o> {
    offsets: &'o [usize],
    found: BTreeMap<usize, Outline>,
}

impl Tracer<'_> {
    fn trace(&mut self, node: &Node, end: usize) {
        if self.offsets.binary_search(&node.offset).is_ok() {
            let mut fields = Vec::new();
            add(node, String::new(), &mut fields);
            self.found.insert(node.offset, Outline { fields, bytes: node.offset..end });
        }
        // Where the items of a list within a list end is not known, so none of the text is theirs.
        for item in node.get("items").map_or(&[][..], Node::items) {
            self.trace(item, item.offset);
        }
    }
}

impl<'a> Consumer<'a> for Tracer<'_> {
    fn item(&mut self, item: Node<'a>, end: usize) {
        self.trace(&item, end);
    }

    fn root(&mut self, root: Node<'a>, end: usize) -> Result<(), ParseError> {
        self.trace(&root, end);
        Ok(())
    }
}

fn add(node: &Node, path: String, fields: &mut Vec<Field>) {
    let value = match &node.value {
        _ if path.starts_with("data") || path.starts_with("stringData") => None,
        Value::Text(text) if text.len() <= LONGEST_VALUE => Some(text.to_string()),
        Value::Integer(number) => Some(number.to_string()),
        _ => None,
    };
    let (index, &Node { line, offset, .. }) = (fields.len(), node);
    fields.push(Field { path: path.clone(), value, line, offset, end: 0 });
    if !CLOSED.contains(&path.as_str()) {
        for (number, item) in node.items().iter().enumerate() {
            add(item, format!("{path}[{number}]"), fields);
        }
        let dot = if path.is_empty() { "" } else { "." };
        let short = node.fields().iter().filter(|(key, _)| path.len() + key.len() <= LONGEST_PATH);
        short.for_each(|(key, field)| add(field, format!("{path}{dot}{key}"), fields));
    }
    fields[index].end = fields.len();
}
