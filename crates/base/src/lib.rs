//! Strings, object names, places, durations and the map that every crate shares.

pub mod duration;
mod object;
mod place;
mod table;
mod text;

pub use object::{Key, Kind, ObjectRef, Revision};
pub use place::{Hints, Place};
pub use table::Table;
pub use text::Str;
