//! The pipeline from events to the cache, with no cluster and no Envoy.
#![cfg(test)]

mod access;
mod admission;
mod backends;
mod compiled;
mod extensions;
mod fixtures;
mod fleets;
mod gateway;
mod generator;
mod harness;
mod hints;
mod incremental;
mod proportional;
mod refusals;
mod secrets;
