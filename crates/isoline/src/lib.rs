//! The command line, and the wiring between Isoline's crates.
//!
//! ```text
//! source ─▶ Intake ─┬─▶ inbox ─▶ Pipeline (one thread) ─┬─▶ cache ─▶ xDS server
//!                   │                                   └─▶ status writer
//!                   └─▶ endpoint lane (the source's own thread) ─▶ cache
//! ```

mod admin;
mod bootstrap;
mod certgen;
mod cli;
mod envoy;
mod logging;
pub mod pipeline;
mod serve;
mod watch;

pub use cli::main;
