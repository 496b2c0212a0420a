//! A private CA with one pair for the control plane and one for Envoy, under Contour's names.
//!
//! The CA's key is thrown away, so the three can only be replaced together. The types that hold
//! keys have no `Debug`.

mod files;
mod issue;
mod secret;

use std::io;
use std::path::PathBuf;

pub use files::{File, write};
pub use issue::{Certificates, Pair};
pub use secret::{Format, Secret};

/// Why certificates were not made or not written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The namespace is not a DNS label.
    #[error("{0:?} is not a namespace: use up to 63 lower-case letters, digits and inner hyphens")]
    Namespace(String),
    /// The suffix makes a Secret's name invalid.
    #[error("{0:?} cannot name a Secret: use lower-case letters, digits, inner hyphens and dots")]
    SecretName(String),
    /// X.509 cannot express the end of the lifetime.
    #[error("a lifetime of {0} days ends after the year 9999")]
    Lifetime(u32),
    /// Making a key failed.
    #[error("cannot make an RSA key: {0}")]
    Key(#[from] rsa::Error),
    /// Signing a certificate failed.
    #[error("cannot sign a certificate: {0}")]
    Sign(#[from] rcgen::Error),
    /// A file is in the way.
    #[error("{0} already exists: pass --overwrite to replace it")]
    Exists(PathBuf),
    /// A file or its folder cannot be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}
