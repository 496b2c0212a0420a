//! Manifest files as a source of objects.
//!
//! ```text
//! inotify ─▶ watches ─▶ tree ─▶ manifest ─▶ catalog ─▶ sink
//!            which      what is  what it     what
//!            paths      there    says        differs
//! ```
//!
//! No record is kept, only digests: whatever is needed again is read again.

mod catalog;
mod disk;
mod error;
mod location;
mod manifest;
mod metrics;
mod once;
mod source;
mod tree;
mod wait;
mod watches;

pub use error::{Error, FileError};
pub use manifest::{
    Field, Object, Outline, ParseError, Parsed, Reason, Warning, document_ranges, known_fields,
    outlines, parse,
};
pub use once::{Manifest, read_once};
pub use source::FileSource;
