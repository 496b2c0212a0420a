//! A cluster as a source of objects, and what is written back to it.
//!
//! ```text
//!              ┌─▶ source::Watcher ─▶ source::Mirror ─▶ Sink ─▶ (compiler)
//!              │                            │                     │    │
//! API server ──┤                            ▼        report       │    │ fetch
//!              │◀─ status::Writer ◀─ status::Board ◀──────────────┘    │
//!              │◀─ election ─┘                                         │
//!              └─▶ source::Fetcher ◀───────────────────────────────────┘
//! ```
//!
//! Beside these, `source::Zones` knows the zone of each Node, and a [`Note`] is text that replicas
//! share.
//!
//! The `kube` crate supplies configuration, credentials and connections. Responses are read here
//! as raw bytes, because its typed calls buffer whole pages and log those that they cannot parse.

mod api;
mod backoff;
mod cluster;
mod election;
mod error;
mod lease;
mod metrics;
mod note;
mod object;
mod options;
mod pods;
mod provision;
mod rate;
mod secrets;
mod source;
mod status;
#[cfg(test)]
mod tests;

pub use api::REQUEST_LOG;
pub use cluster::{Cluster, Handle};
pub use error::Error;
pub use metrics::Position;
pub use note::{Note, NoteError};
pub use object::{ReadError, read_object};
pub use options::{Access, Election, GatewayOptions, Options, ProvisionOptions};
pub use pods::{PodError, Pods, Tunnel};
pub use secrets::{NewSecret, SecretsError, Stored, store_secrets};
pub use source::{Listed, Visit, VisitError};
