//! The identities of Gateways' Envoys, from a CA that signs nothing else.
//!
//! An [`Authority`] is the CA as it is stored, and the steps of its rotation. It issues an
//! [`Identity`] for each Gateway, which is good only for a client. Every replica keeps a
//! [`GatewayTrust`] current with it. Nothing here reads a clock but [`GatewayTrust::current`], and
//! the types that hold keys have no `Debug`.
//!
//! The default gateway can have such a CA too, a separate one: see [`ends`].

mod authority;
pub mod ends;
mod identity;
mod trust;

use std::time::Duration;

pub use authority::Authority;
pub use identity::{Identity, uid_of};
pub use trust::GatewayTrust;

/// The name that a Gateway's Envoys send, and expect in the server's certificate.
pub const SERVER_NAME: &str = "gateways.isoline.internal";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Why a CA cannot be read or used. Never quotes a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An entry of the stored form is missing or unusable.
    #[error("its entry {0} is missing or damaged")]
    Damaged(&'static str),
    /// A certificate cannot name the UID.
    #[error("{0:?} is not a UID: it must be up to 63 lower-case letters, digits and inner hyphens")]
    Uid(String),
    /// Making a key or signing failed.
    #[error("cannot make a certificate: {0}")]
    Sign(#[from] rcgen::Error),
    /// rustls refuses what was made.
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}
