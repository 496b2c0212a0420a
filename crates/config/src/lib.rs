//! Flags, the configuration file and ContourConfiguration, as one typed configuration.
//!
//! ```text
//! flags ────────────────┐
//! file ─────────────────┼─▶ Given ─▶ resolve ─▶ Config
//! ContourConfiguration ─┘
//! ```
//!
//! [`Given`] has the shape of a ContourConfiguration, into which two tables map the flags and the
//! file's keys. Each value in it is still text, and knows where it was written. So there is one
//! check for each setting, and its error names the flag, or the key and the line.

mod config;
mod error;
mod given;
mod resolve;
mod spec;

pub use config::{Balance, Config, Metrics, TlsFiles, Xds};
pub use error::Error;
pub use given::{FILE_SCHEMA, Flags, Given, switch};
pub use resolve::{CIPHERS, check_log_format, log_operators};
pub use spec::{crd, object_path};
