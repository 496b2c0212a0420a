//! Says what Envoy does with a request, and why. No I/O.

mod answer;

pub use answer::*;
