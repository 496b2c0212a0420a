//! The specifications of Gateway API v1.6, standard and experimental, with its defaults applied.
//!
//! An empty string stands for a field that is not set. What the CRDs would refuse is a
//! [fault](crate::record::FieldFault) of the record: the field is then absent if its type cannot
//! hold it, and as written otherwise. Items of lists keep their indexes whatever is wrong with them.

mod filter;
mod listener;
mod policy;
mod reference;
mod route;

pub use filter::*;
pub use listener::*;
pub use policy::*;
pub use reference::*;
pub use route::*;

/// The API group of every kind here.
pub const GROUP: &str = "gateway.networking.k8s.io";
