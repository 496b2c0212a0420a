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
//!
//! Each gateway has a cache of its own in [`Gateways`], and a connection sees exactly one.

mod cache;
mod gateways;
mod protocol;
mod server;
mod wire;

pub use cache::{Cache, Holding, Tracing};
pub use gateways::Gateways;
pub use protocol::{Rejection, Version, Witness};
pub use server::{
    Client, EnvoyState, Fleet, GatewayTls, Limits, Options, Period, Propagation, Requirements,
    Server, TlsSource, ZoneSource,
};
pub use wire::{Deframer, WireError, check_requests};
