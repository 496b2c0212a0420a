//! Decides which Envoys a replica sends elsewhere. It does no I/O and reads no clock.
//!
//! A replica cannot choose where an Envoy goes. It can only end the connection, after which the
//! Service picks a replica: at random, or within the Envoy's zone, and perhaps the same one.
//!
//! ```text
//! shared text ─▶ Roster ─▶ Peers ─▶ Balancer ─▶ aims: whom to shed ─▶ Effort: how many, or none
//!      ▲                               │
//!      └──────────── Report ───────────┘
//! ```
//!
//! Every `now` is the time on this replica's monotonic clock, from any fixed start.

mod aims;
mod balancer;
mod effort;
mod envoy;
mod peers;
mod roster;

pub use balancer::{Balancer, Decision, LAGGING, Local, Neighbour, Standing, State};
pub use envoy::{Chance, Envoy, Handover, Reason};
