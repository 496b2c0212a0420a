//! The resource cache and the xDS protocol.
//!
//! ```text
//! publish ─▶ Cache ─▶ protocol: store, streams, order ◀─ requests ── wire ◀─▶ server ◀─▶ Envoy
//!                                                     ── responses ─▶
//! ```
//!
//! `protocol` is a state machine with no I/O and no clock. [`Cache`] puts one lock around it.
//! Whatever costs time in proportion to bytes (hashing, parsing, encoding) happens outside that
//! lock.

mod cache;
mod protocol;
mod server;
mod wire;

pub use cache::Cache;
pub use protocol::{Rejection, Version};
pub use server::{Client, Fleet, Limits, Options, Requirements, Server, TlsSource, ZoneSource};
pub use wire::{Deframer, WireError, check_requests};
