//! Every xDS variant as one state machine, with no I/O and no clock.
//!
//! The [`Hub`] owns the store, the streams and the peers. A stream has a watch for each type that
//! it asks for; a watch records in sets of slots what its Envoy holds and what it is owed. A peer
//! is one Envoy: it orders the watches of one ADS stream, or the separate streams of a connection.
//! State-of-the-world is the delta machine with other framing, plus `whole` for the types in
//! which leaving a resource out removes it.

mod answer;
mod hub;
mod message;
mod needs;
mod offer;
mod peer;
mod pins;
mod rejections;
mod resume;
mod scopes;
mod send;
mod slab;
mod slot_map;
mod slots;
mod store;
mod subscribe;
mod traces;
mod underway;
mod variants;
mod warming;
mod watch;
mod whole;

pub(crate) use hub::{Event, Hub, PeerId, Progress, StreamId, TooManyNames};
pub(crate) use message::{Build, Request, Response, Shape};
pub(crate) use needs::Ledger;
pub use rejections::Rejection;
pub(crate) use slab::Slab;
#[cfg(test)]
pub(crate) use store::Prepared;
pub use store::Version;
pub(crate) use store::{Stamp, Tally};
pub use traces::Witness;
pub(crate) use variants::Item;

#[cfg(test)]
pub(crate) mod tests;
