//! Real handshakes in memory, against files in a temporary folder.
#![cfg(test)]

mod certgen;
mod gateway;
mod renewal;
mod server;
mod support;
