//! Renders the model as encoded Envoy resources, and writes Envoy's bootstrap. No I/O.
//!
//! ```text
//! Delta ─▶ Renderer ─┬─▶ pool ──────────▶ clusters, secrets
//!                    └─▶ host ─▶ layout ─▶ route tables, listeners
//! Endpoints ─▶ assignment
//! ```
//!
//! `encode` turns one value into bytes and keeps no state. `host` keeps each host's routes sorted
//! and encoded, and `layout` decides which table and filter chain a host goes into. The bytes
//! depend on the current set of contributions alone, never on the order in which they came.

mod blame;
pub mod bootstrap;
mod encode;
mod host;
mod layout;
mod names;
mod pool;
mod renderer;
mod settings;
mod transport;

pub use encode::endpoints::{assignment, assignment_id};
pub use renderer::{Output, Renderer};
pub use settings::{Settings, Turnover};
