//! Writing: verdicts and load-balancer addresses become `status`.
//!
//! Every replica keeps a [`Board`] of what each status is and should be, as digests. Only the
//! leader queues the differences and runs a [`Writer`].

mod address;
mod board;
mod entry;
mod fleet;
mod gateway;
mod queue;
mod shape;
mod writer;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU64;

pub(crate) use self::address::{Addresses, EnvoyService};
pub(crate) use self::board::Board;
pub(crate) use self::fleet::{Down, FleetStatus};
pub(crate) use self::writer::Writer;

/// Stands for a value in comparisons within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Digest(NonZeroU64);

impl Digest {
    fn of(value: &impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(NonZeroU64::MIN | hasher.finish())
    }
}
