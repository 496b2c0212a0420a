//! Compiles records into the model, incrementally. No I/O, no async, no Envoy.
//!
//! ```text
//! Event ─▶ store ─▶ changed inputs ─▶ the units that read them ─▶ Delta and Reports
//!   └────▶ EndpointIndex ─▶ Endpoints
//! ```
//!
//! A unit is one route object's contribution to a host. It is a pure function of what it reads
//! through a `Context`, which records each read, so nobody writes invalidation by hand.
//! EndpointSlices never enter the store: an endpoint change cannot recompile a route.

mod endpoints;
mod engine;
mod extension;
mod gateway;
mod gateway_policy;
mod globals;
mod httpproxy;
mod ingress;
mod parameters;
mod policy;
mod settings;
mod store;
mod unit;

pub use endpoints::EndpointIndex;
pub use engine::{Compiler, Output};
pub use globals::{GlobalRateLimits, GlobalTracing, Globals, SettingsError};
pub use settings::{GatewaySettings, Settings};
