//! The command line, and the wiring between Isoline's crates.
//!
//! ```text
//! source ─▶ Intake ─┬─▶ inbox ─▶ Pipeline (one thread) ─┬─▶ caches ─▶ xDS server
//!                   │                                   └─▶ status writer, provisioner
//!                   └─▶ endpoint lane (the source's own thread) ─▶ caches
//! ```

mod admin;
mod bootstrap;
mod certgen;
mod check;
mod cli;
mod envoy;
mod explain;
mod logging;
pub mod pipeline;
mod replicas;
mod serve;
mod status;
pub mod terminal;
mod watch;
pub mod world;

pub use cli::main;
