//! Certificates for the xDS connection.
//!
//! [`certgen`] makes a CA and a pair for each end. [`ServerTls`] serves with them, or with any
//! others, and follows their rotation.

pub mod certgen;
mod server;

pub use server::{Error, ServerTls};
