//! What is routed where, in terms of neither Kubernetes nor Envoy.
//!
//! ```text
//! gateway ◀─ Listener ◀─ Contribution ─▶ Route ─▶ Backend ─▶ Cluster ─▶ ServicePort ◀─ Endpoints
//!                             │           └─▶ RouteAccess       └─▶ ClusterPolicy
//!                             ├─▶ HostPolicy
//!                             ├─▶ Role ─▶ Section ─▶ Certificate
//!                             └─▶ HostTls ─▶ Certificate, ChainPolicy ─▶ Extension ◀─ GatewayPolicy
//! ```
//!
//! There is no value that holds the whole model. It exists as a set of [`Contribution`]s, and
//! moves between crates as a [`Delta`] of that set. Every value here has been validated: Envoy
//! accepts whatever is rendered from it.

mod access;
mod backend;
mod conditions;
mod diagnostic;
mod fleet;
mod gateway;
mod host;
mod host_policy;
mod matching;
mod policy;
mod route;
mod section;
mod upstream;

pub use access::*;
pub use backend::*;
pub use conditions::*;
pub use diagnostic::*;
pub use fleet::*;
pub use gateway::*;
pub use host::*;
pub use host_policy::*;
pub use matching::*;
pub use policy::*;
pub use route::*;
pub use section::*;
pub use upstream::*;
