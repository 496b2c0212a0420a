//! Certificates for the xDS connection, and for metrics.
//!
//! [`certgen`] makes a CA and a pair for each end. [`ServerTls`] serves with them, or with any
//! others, and follows their rotation. [`gateway`] has the identities of Gateways' own Envoys.

pub mod certgen;
mod client;
mod files;
pub mod gateway;
mod server;

pub use client::client_tls;
pub use files::Error;
pub use server::ServerTls;
