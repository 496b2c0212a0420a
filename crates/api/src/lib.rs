//! Kubernetes wire types, the slim records made from them, and CRD schemas.
//!
//! A source turns each object into a [`Record`] on arrival, with [`decode()`], and passes it to a
//! [`Sink`].

mod crd;
mod decode;
mod delegation;
mod event;
pub mod extension;
pub mod gateway;
pub mod httpproxy;
mod names;
mod packed;
pub mod parameters;
pub mod record;
mod schema;
pub mod status;
mod wire;

pub use crd::crds;
pub use decode::{DecodeError, Decoded, decode, spec_fields};
pub use event::{Event, Sink};
pub use names::{group, group_version, group_versions, plural};
pub use packed::Packed;
pub use record::Record;
pub use schema::of as structural_schema;
