//! Strings, object names, places and durations that every crate shares.

pub mod duration;
mod object;
mod place;
mod text;

pub use object::{Key, Kind, ObjectRef, Revision};
pub use place::{Hints, Place};
pub use text::Str;
