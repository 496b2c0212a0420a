//! Tells a CRD that is not installed from one that a starting API server has not loaded, and a
//! permission that is missing from one whose role it has not loaded.
//!
//! Each pair gives the same answer, and mistaking the second for the first would remove every route.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use crate::api::{Api, Fault, Resource};

/// Spans several rounds, since each request may reach another API server.
const BRIEF: Duration = Duration::from_secs(1);
/// Deleting a CRD deletes its objects first, so one that vanishes with objects is suspect.
const LONG: Duration = Duration::from_secs(30);
const BETWEEN_ROUNDS: Duration = Duration::from_millis(400);
/// How many times faster all of that goes for [`Need::Unlikely`].
const HASTE: u32 = 10;

/// How much routing depends on a kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// Contour requires it, so its CRD is expected and its permission is waited for.
    Always,
    /// Its permission is waited for only if its CRD is installed.
    IfInstalled,
    /// Routing does without it if it is forbidden.
    Optional,
    /// Optional, and so often missing that finding that out must not slow the start.
    Unlikely,
}

impl Need {
    pub(super) fn is_optional(self) -> bool {
        matches!(self, Self::Optional | Self::Unlikely)
    }

    pub(super) fn between_rounds(self) -> Duration {
        self.scale(BETWEEN_ROUNDS)
    }

    fn scale(self, time: Duration) -> Duration {
        if self == Self::Unlikely { time / HASTE } else { time }
    }
}

/// An unbroken run of signs that a resource cannot be had.
#[derive(Default)]
pub(super) struct Evidence {
    since: Option<Instant>,
}

impl Evidence {
    /// Adds a round, after a list was refused. True once the signs have lasted long enough.
    pub(super) async fn confirms(
        &mut self,
        api: &Api,
        need: Need,
        holds_objects: bool,
    ) -> Result<bool, Fault> {
        let known_ready = match api.get("/readyz").await {
            Ok(_) => true,
            // Some clusters hide it. Time must then stand in for it.
            Err(Fault::Forbidden(_) | Fault::NotServed) => false,
            Err(fault) => return Err(fault),
        };
        let enough = match (holds_objects, known_ready) {
            (true, _) => LONG,
            (false, true) => need.scale(BRIEF),
            (false, false) => need.scale(LONG),
        };
        Ok(self.since.get_or_insert_with(Instant::now).elapsed() >= enough)
    }
}

/// Whether discovery shows any of these `versions` of a resource.
pub(super) async fn is_discovered(api: &Api, versions: &[Resource]) -> Result<bool, Fault> {
    #[derive(Deserialize)]
    struct Discovery {
        resources: Vec<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    for version in versions {
        let json = match api.get(&version.discovery()).await {
            Err(Fault::NotServed) => continue,
            outcome => outcome?,
        };
        let found: Discovery = serde_json::from_slice(&json)
            .map_err(|_| Fault::Garbled("an unreadable discovery document"))?;
        if found.resources.iter().any(|known| known.name == version.plural) {
            return Ok(true);
        }
    }
    Ok(false)
}
