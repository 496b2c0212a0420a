//! Turning away the Envoys that cannot use what is served.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::protocol::{Build, Shape};

/// A refused Envoy tries again and again, on each of its streams.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// What the resources need of an Envoy. A client that reports no version is let in.
#[derive(Clone, Debug, Default)]
pub struct Requirements {
    /// The oldest major and minor version that will do.
    pub oldest_envoy: Option<(u32, u32)>,
    /// Secrets must be answered as removed, which state-of-the-world ADS cannot do.
    pub removable_secrets: bool,
    /// Ends the message of a refusal: what needs all this, and the way out.
    pub reason: String,
}

impl Requirements {
    /// Why an Envoy of this `build` is refused on a stream of this `shape`, if it is.
    pub(super) fn objection(&self, build: Build, shape: Shape) -> Option<String> {
        let Build { major, minor, patch } = build;
        let is_too_old = self.oldest_envoy.is_some_and(|oldest| (major, minor) < oldest);
        let keeps_secrets = self.removable_secrets && shape.is_aggregated() && !shape.delta;
        if !is_too_old && !keeps_secrets {
            return None;
        }
        let version = self.oldest_envoy.map(|(major, minor)| format!(" {major}.{minor} or later"));
        let (has, needs) =
            if keeps_secrets { (" on state-of-the-world ADS", " on delta ADS") } else { ("", "") };
        Some(format!(
            "this is Envoy {major}.{minor}.{patch}{has}, and Envoy{}{needs} is needed: {}",
            version.unwrap_or_default(),
            self.reason
        ))
    }
}

/// Lets a log line through now and then.
#[derive(Default)]
pub(super) struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    pub fn admits(&self, now: Instant) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| now >= last + LOG_INTERVAL);
        if is_due {
            *last = Some(now);
        }
        is_due
    }
}
