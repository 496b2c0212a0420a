//! Builds values from the YAML parser's events, one object at a time. JSON is YAML too.

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashMap;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, StrInput};

use super::node::{Field, Node, Value};
use super::split::Document;
use super::{ParseError, Reason, scalar};

pub const MAX_DEPTH: usize = 64;
pub const MAX_EXPANSION: usize = 100;
/// Without this, a large document could grow to gigabytes.
pub const MAX_ALIASED: usize = 64 << 20;
/// What a value counts for besides its text, about as many bytes as it takes to write one.
const VALUE_SIZE: usize = 4;

/// Takes values, each with the offset at which it ends.
pub trait Consumer<'a> {
    /// One of the root's `items`. They come singly, since a list can be of any length.
    fn item(&mut self, item: Node<'a>, end: usize);

    /// The root, after its items.
    fn root(&mut self, root: Node<'a>, end: usize) -> Result<(), ParseError>;
}

/// Passes the values in `document` to `consumer`.
pub fn read<'a>(
    document: &Document<'a>,
    consumer: &mut dyn Consumer<'a>,
) -> Result<(), ParseError> {
    let &Document { text, lines_before, bytes_before } = document;
    let options = granit_parser::options! { emit_comments: false };
    let mut composer = Composer {
        events: Parser::new_from_str_with_options(text, options),
        lines_before,
        bytes_before,
        line: lines_before + 1,
        span: bytes_before..bytes_before,
        anchors: HashMap::new(),
        size: 0,
        max_size: text.len().saturating_mul(MAX_EXPANSION),
        aliased: 0,
        deepest: 0,
        consumer,
    };
    loop {
        match composer.next()? {
            Event::StreamEnd { .. } => return Ok(()),
            Event::DocumentStart { .. } => {
                let event = composer.next()?;
                let root = composer.node(event, 0)?;
                composer.consumer.root(root, composer.span.end)?;
            }
            _ => {}
        }
    }
}

struct Anchored<'a> {
    node: Node<'a>,
    size: usize,
    height: usize,
}

struct Composer<'c, 'a> {
    events: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    bytes_before: usize,
    /// The line of the latest event.
    line: usize,
    /// Its bytes in the manifest.
    span: Range<usize>,
    anchors: HashMap<usize, Anchored<'a>>,
    /// The size of the values so far, with aliases expanded.
    size: usize,
    max_size: usize,
    /// The part of `size` that aliases have added.
    aliased: usize,
    /// The greatest depth within the node being built, with aliases expanded.
    deepest: usize,
    consumer: &'c mut dyn Consumer<'a>,
}

impl<'a> Composer<'_, 'a> {
    fn next(&mut self) -> Result<Event<'a>, ParseError> {
        match self.events.next_event() {
            Some(Ok((event, span))) => {
                self.line = self.lines_before + span.start.line();
                let [start, end] = [span.start, span.end].map(|it| it.byte_offset().unwrap_or(0));
                self.span = self.bytes_before + start..self.bytes_before + end;
                Ok(event)
            }
            Some(Err(error)) => {
                // The parser looks ahead through brackets, and so may meet its own limit first.
                let reason = match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Reason::TooDeep,
                    _ => Reason::Syntax(error.info()),
                };
                Err(reason.at(self.lines_before + error.marker().line()))
            }
            None => Err(self.syntax("the document ends too soon")),
        }
    }

    fn syntax(&self, message: &str) -> ParseError {
        Reason::Syntax(message.into()).at(self.line)
    }

    /// Counts a value of `size` that reaches down to `depth` against the limits.
    fn count(&mut self, size: usize, depth: usize) -> Result<(), ParseError> {
        self.size += size;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            Err(Reason::TooDeep.at(self.line))
        } else if self.size > self.max_size || self.aliased > MAX_ALIASED {
            Err(Reason::TooManyAliases.at(self.line))
        } else {
            Ok(())
        }
    }

    /// The node that starts with `event`.
    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node<'a>, ParseError> {
        let (line, offset) = (self.line, self.span.start);
        let (anchor, size_before) = (event.anchor_id(), self.size);
        let deepest_before = std::mem::take(&mut self.deepest);
        self.count(VALUE_SIZE, depth)?;
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.count(value.len(), depth)?;
                scalar::resolve(value, style, tag.as_deref())
                    .ok_or_else(|| self.syntax("the value is not of the type that its tag names"))?
            }
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                self.each_item(depth, |_, item| items.push(item))?;
                Value::List(items.into())
            }
            Event::MappingStart { .. } => Value::Map(self.fields(depth)?.into()),
            Event::Alias { anchor_id, .. } => {
                let Some(Anchored { node, size, height }) = self.anchors.get(&anchor_id) else {
                    return Err(self.syntax("the alias refers to a value that contains it"));
                };
                let value = node.value.clone();
                self.aliased += size;
                self.count(*size, depth + height)?;
                value
            }
            _ => return Err(self.syntax("expected a value")),
        };
        let node = Node { line, offset, value };
        if let Some(anchor) = anchor {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn each_item(
        &mut self,
        depth: usize,
        mut take: impl FnMut(&mut Self, Node<'a>),
    ) -> Result<(), ParseError> {
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(()),
                event => {
                    let item = self.node(event, depth + 1)?;
                    take(self, item);
                }
            }
        }
    }

    /// The fields of the mapping that has just started, sorted.
    fn fields(&mut self, depth: usize) -> Result<Vec<Field<'a>>, ParseError> {
        let mut fields = Vec::new();
        let mut merged = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break;
            }
            let (line, offset) = (self.line, self.span.start);
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = self.key(event, depth)?;
            let event = self.next()?;
            let is_list = matches!(event, Event::SequenceStart { anchor_id: 0, .. });
            let value = if depth == 0 && key == "items" && is_list {
                self.each_item(depth + 1, |it, item| it.consumer.item(item, it.span.end))?;
                Value::Null
            } else {
                self.node(event, depth + 1)?.value
            };
            if merges {
                merge(&Node { line, offset, value }, &mut merged)?;
            } else {
                fields.push((key, Node { line, offset, value }));
            }
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some([_, (key, node)]) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Reason::DuplicateKey(key.escape_debug().collect()).at(node.line));
        }
        if !merged.is_empty() {
            // The sort is stable, so a mapping's own fields win, and then the earlier merges.
            fields.append(&mut merged);
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            fields.dedup_by(|later, earlier| later.0 == earlier.0);
        }
        Ok(fields)
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<Cow<'a, str>, ParseError> {
        if let Event::Scalar { value, anchor_id: 0, .. } = event {
            self.count(value.len(), depth)?;
            return Ok(value);
        }
        match self.node(event, depth + 1)?.value {
            Value::Text(key) => Ok(key),
            _ => {
                Err(self.syntax("a key must be a string; is this a template, yet to be filled in?"))
            }
        }
    }
}

/// Collects the fields that `<<: source` brings in.
fn merge<'a>(source: &Node<'a>, merged: &mut Vec<Field<'a>>) -> Result<(), ParseError> {
    let sources = match &source.value {
        Value::List(sources) => sources,
        _ => std::slice::from_ref(source),
    };
    for Node { value, .. } in sources {
        let Value::Map(fields) = value else {
            let message = "`<<` takes a mapping or a list of mappings";
            return Err(Reason::Syntax(message.into()).at(source.line));
        };
        merged.extend_from_slice(fields);
    }
    Ok(())
}
