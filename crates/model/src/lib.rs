//! What is routed where, in terms of neither Kubernetes nor Envoy.
//!
//! ```text
//! gateway ◀─ Listener ◀─ Contribution ─▶ Route ─▶ Backend ─▶ Cluster ─▶ ServicePort ◀─ Endpoints
//!                             └─▶ HostTls ─▶ Certificate
//! ```
//!
//! There is no value that holds the whole model. It exists as a set of [`Contribution`]s, and
//! moves between crates as a [`Delta`] of that set. Every value here has been validated: Envoy
//! accepts whatever is rendered from it.

mod backend;
mod diagnostic;
mod host;
mod matching;
mod policy;
mod route;

pub use backend::*;
pub use diagnostic::*;
pub use host::*;
pub use matching::*;
pub use policy::*;
pub use route::*;
