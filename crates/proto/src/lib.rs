//! The Envoy messages that Isoline uses, with only the fields that it uses.
//!
//! Modules follow the protobuf packages, as in [`envoy::config::cluster::v3::Cluster`]. To add a
//! message or a field, edit `messages.txt` and run `cargo run -p isoline-protogen`.
//!
//! Every map is ordered, so equal values encode to equal bytes.

mod json;
mod opaque;
#[cfg(test)]
mod tests;

#[allow(missing_docs, clippy::all)]
mod generated {
    include!("generated/packages.rs");
}

pub use generated::{envoy, google, xds};
pub use json::{JsonError, to_json};
