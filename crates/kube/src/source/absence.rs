//! Tells a CRD that is not installed from one that a starting API server has not loaded.
//!
//! Both answer 404, and mistaking the second for the first would remove every route.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use crate::api::{Api, Fault, Resource};

/// Spans several rounds, since each request may reach another API server.
const BRIEF: Duration = Duration::from_secs(1);
/// Deleting a CRD deletes its objects first, so one that vanishes with objects is suspect.
const LONG: Duration = Duration::from_secs(30);

/// An unbroken run of signs that a CRD is absent.
#[derive(Default)]
pub(super) struct Evidence {
    since: Option<Instant>,
}

impl Evidence {
    /// Looks for the other signs after a list gave 404. True once they have lasted long enough.
    pub(super) async fn confirms(
        &mut self,
        api: &Api,
        resource: &Resource,
        holds_objects: bool,
    ) -> Result<bool, Fault> {
        let since = self.since.take();
        let known_ready = match api.get("/readyz").await {
            Ok(_) => true,
            // Some clusters hide it. Time must then stand in for it.
            Err(Fault::Forbidden(_) | Fault::NotServed) => false,
            Err(fault) => return Err(fault),
        };
        if is_discovered(api, resource).await? {
            return Err(Fault::NotServed);
        }
        let since = *self.since.insert(since.unwrap_or_else(Instant::now));
        Ok(since.elapsed() >= if known_ready && !holds_objects { BRIEF } else { LONG })
    }
}

async fn is_discovered(api: &Api, resource: &Resource) -> Result<bool, Fault> {
    #[derive(Deserialize)]
    struct Discovery {
        resources: Vec<Named>,
    }
    #[derive(Deserialize)]
    struct Named {
        name: String,
    }
    match api.get(&resource.discovery()).await {
        Ok(json) => serde_json::from_slice::<Discovery>(&json)
            .map(|found| found.resources.iter().any(|known| known.name == resource.plural))
            .map_err(|_| Fault::Garbled("an unreadable discovery document")),
        Err(Fault::NotServed) => Ok(false),
        Err(fault) => Err(fault),
    }
}
