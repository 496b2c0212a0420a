//! Says what Envoy does with a request, and why. No I/O.
//!
//! The renderer knows which chain and host take a request. The rest retraces Envoy's own rules for
//! paths, conditions and redirects, to which `crates/isoline/tests/e2e/explain` holds it.

mod answer;
mod backends;
mod conditions;
mod nearest;
mod path;
mod policies;
mod request;
mod response;
mod subject;
mod tls;
mod trace;

pub use answer::*;
pub use request::{Error, Question, Request};
pub use subject::{Gateway, Pods, Subject};
pub use tls::covers;
pub use trace::explain;
