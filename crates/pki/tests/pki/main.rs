//! Real handshakes in memory, against files in a temporary folder.
#![cfg(test)]

mod certgen;
mod server;
mod support;
