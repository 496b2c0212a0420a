//! Something to tell the user, before its place in the files is known.

use std::fmt::Display;

use isoline_base::ObjectRef;
use isoline_model::Diagnostic;

use super::inventory::Origin;
use super::lack::Lack;

/// The code of input that cannot be read.
pub const UNREADABLE: &str = "Unreadable";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// Something is not served as it is written.
    Error,
    /// All is served, but perhaps not as it is meant, or not for long.
    Warning,
    /// What was assumed or left out.
    Note,
}

pub struct Finding {
    pub severity: Severity,
    /// For programs. That of a status, where there is one.
    pub code: String,
    pub message: String,
    pub help: Option<String>,
    pub spot: Spot,
    /// Other places that have a part in it, each with a label.
    pub related: Vec<(&'static str, Spot)>,
}

pub enum Spot {
    Nowhere,
    /// A file by its index, and perhaps a line that belongs to no known object.
    File(usize, Option<usize>),
    Within(ObjectRef, Clue),
    /// A definition that a later one overrides.
    Overridden(ObjectRef, Origin),
}

/// What leads to a field of an object.
pub enum Clue {
    /// Such as `spec.routes[0]`.
    Path(String),
    /// One of an Ingress's paths, counted through all its rules.
    IngressPath(usize),
    /// Whichever field gives its ingress class.
    Class,
    /// The field that the compiler's message is about.
    Message(Diagnostic),
    /// The references to what is lacking, within the field at this path.
    Reference(String, Lack),
}

impl Spot {
    pub fn field(object: &ObjectRef, path: impl Into<String>) -> Self {
        Self::Within(object.clone(), Clue::Path(path.into()))
    }

    pub fn object(&self) -> Option<&ObjectRef> {
        match self {
            Self::Within(object, _) | Self::Overridden(object, _) => Some(object),
            Self::Nowhere | Self::File(..) => None,
        }
    }
}

impl Finding {
    pub fn new(severity: Severity, code: impl Display, spot: Spot, message: impl Display) -> Self {
        let (code, message) = (code.to_string(), message.to_string());
        Self { severity, code, message, help: None, spot, related: Vec::new() }
    }

    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    pub fn related(mut self, label: &'static str, spot: Spot) -> Self {
        self.related.push((label, spot));
        self
    }
}
