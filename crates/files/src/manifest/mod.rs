//! From the bytes of a manifest to its objects. No I/O.

mod compose;
mod fields;
mod json;
mod names;
mod node;
mod object;
mod outline;
mod scalar;
mod split;

use std::fmt;

use isoline_api::record::FieldFault;
use isoline_api::{DecodeError, Record};
use isoline_base::Key;

pub use self::fields::known_fields;
pub use self::outline::{Field, Outline, outlines};
pub use self::split::document_ranges;
pub(crate) use self::split::{documents, text};

/// What a manifest holds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parsed {
    /// Its objects of the kinds that Isoline reads, in order, broken ones included.
    pub objects: Vec<Object>,
    /// What its author should hear of: each fault of an object, and whatever was passed over.
    pub warnings: Vec<Warning>,
}

/// An object in a manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// Its namespace and name.
    pub key: Key,
    /// Its content.
    pub record: Record,
    /// Where it starts, from 1.
    pub line: usize,
    /// The same place, in bytes from the start of the text.
    pub offset: usize,
    /// False if its namespace is only the default.
    pub names_namespace: bool,
    /// The paths of its unknown fields that do no harm.
    pub ignored: Vec<String>,
    /// If faults make its record [`Record::Malformed`]: the record that it would have had, and all
    /// those faults.
    pub salvaged: Option<Box<(Record, Vec<FieldFault>)>>,
    /// A hash of its kind and all its fields, however they are laid out.
    pub(crate) digest: u64,
}

/// A mistake that does not stop the rest of a manifest from being used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// Where it is, from 1.
    pub line: usize,
    /// What it is.
    pub message: String,
    /// Whether it only repeats what an [`Object`] holds.
    pub is_of_object: bool,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// A mistake that leaves it unclear which objects a manifest holds. Quotes none of its values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct ParseError {
    /// Where it is, from 1.
    pub line: usize,
    /// What it is.
    pub reason: Reason,
}

/// What is wrong with a manifest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    /// It is not text.
    #[error("the text is neither UTF-8 nor UTF-16; save the file as UTF-8")]
    Encoding,
    /// It is neither YAML nor JSON.
    #[error("{0}")]
    Syntax(String),
    /// A mapping has this key twice.
    #[error("the key `{0}` appears twice; if another object starts here, put `---` before it")]
    DuplicateKey(String),
    /// It is nested past the limit.
    #[error("values are nested more than {} deep", compose::MAX_DEPTH)]
    TooDeep,
    /// Its aliases expand past the limit.
    #[error(
        "aliases make the document more than {} times as large, or add more than {} MiB to it",
        compose::MAX_EXPANSION,
        compose::MAX_ALIASED >> 20
    )]
    TooManyAliases,
    /// A document, or an item of a list, does not say what it is.
    #[error("expected a Kubernetes object, with `apiVersion`, `kind` and `metadata`")]
    NotAnObject,
    /// This `kind` is nearly one that Isoline reads, or could not be any.
    #[error("there is no kind {0:?}; check its spelling and capitals")]
    UnknownKind(String),
    /// A list has no items, not even an empty list of them.
    #[error("expected `items`, with a list of objects")]
    NoItems,
    /// An object's name cannot be read.
    #[error("{0}")]
    Unnamed(DecodeError),
}

impl Reason {
    fn at(self, line: usize) -> ParseError {
        ParseError { line, reason: self }
    }
}

/// Reads a manifest: YAML documents or JSON values, each an object or a list of objects.
pub fn parse(bytes: &[u8]) -> Result<Parsed, ParseError> {
    let mut parsed = Parsed::default();
    documents(&text(bytes)?).try_for_each(|document| document.parse(&mut parsed))?;
    Ok(parsed)
}
