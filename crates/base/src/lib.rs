//! Strings, object names and durations that every crate shares.

pub mod duration;
mod object;
mod text;

pub use object::{Key, Kind, ObjectRef, Revision};
pub use text::Str;
