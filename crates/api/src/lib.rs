//! Kubernetes wire types, the slim records made from them, and CRD schemas.
//!
//! A source turns each object into a [`Record`] on arrival and passes it to a [`Sink`].

mod event;
pub mod httpproxy;
pub mod record;
mod wire;

pub use event::{Event, Sink};
pub use record::Record;
