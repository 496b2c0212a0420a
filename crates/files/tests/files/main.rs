//! Tests of parsing manifests, and of following real files.
#![allow(clippy::panic, clippy::unwrap_used)]

mod duplicates;
mod harness;
mod links;
mod objects;
mod scale;
mod secrets;
mod syntax;
mod watching;
