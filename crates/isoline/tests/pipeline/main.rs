//! The pipeline from events to the cache, with no cluster and no Envoy.
#![cfg(test)]

mod admission;
mod fixtures;
mod generator;
mod harness;
mod hints;
mod incremental;
mod proportional;
mod secrets;
