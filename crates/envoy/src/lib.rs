//! Renders the model as encoded Envoy resources, and writes Envoy's bootstrap. No I/O.
//!
//! ```text
//! Delta ─▶ Renderer ─┬─▶ upstreams ─────▶ clusters, secrets
//!                    └─▶ hosts ─────────▶ route tables, listeners
//! Endpoints ─▶ assignment
//! ```
//!
//! `encode` turns one value into bytes and keeps no state. `hosts` keeps each host's routes sorted
//! and encoded, and decides by the [`Layout`] which table and filter chain it goes into. The bytes
//! depend on the current set of contributions alone, never on the order in which they came.

mod advice;
mod blame;
pub mod bootstrap;
mod encode;
mod hosts;
mod names;
mod pool;
mod renderer;
mod service_clusters;
pub mod settings;
mod shard;
mod transport;
mod upstreams;

pub use advice::Advice;
pub use encode::endpoints::{
    assignment, assignment_id, extension_assignment, extension_assignment_id,
};
pub use hosts::listing::Listing;
pub use hosts::lookup::{Arrival, Destination, Handshake};
pub use renderer::{Output, Renderer};
pub use settings::{Layout, Settings, Turnover};
