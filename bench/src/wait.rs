//! Bounded waiting.

use std::time::Duration;

use anyhow::{Context, Result};

/// The longest that one step may take, where its cost does not grow with the cluster.
pub const STEP: Duration = Duration::from_secs(30);
/// The longest that anything may take to load a whole cluster.
pub const LOAD: Duration = Duration::from_secs(300);

/// Runs `work`, for `limit` at most.
pub async fn within<T>(
    limit: Duration,
    what: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let outcome = tokio::time::timeout(limit, work).await;
    let outcome = outcome.with_context(|| format!("gave up after {} s", limit.as_secs()));
    outcome.flatten().with_context(|| format!("waiting for {what}"))
}

/// Asks `done` after each `pause` until it says yes, for `limit` at most.
pub async fn until(
    limit: Duration,
    pause: Duration,
    what: &str,
    mut done: impl AsyncFnMut() -> Result<bool>,
) -> Result<()> {
    within(limit, what, async {
        while !done().await? {
            tokio::time::sleep(pause).await;
        }
        Ok(())
    })
    .await
}

/// Waits until `count` has stood still for a whole `window`.
pub async fn quiet(window: Duration, what: &str, count: impl Fn() -> u64) -> Result<()> {
    let mut last = None;
    until(LOAD, window, what, async || {
        let now = Some(count());
        Ok(std::mem::replace(&mut last, now) == now)
    })
    .await
}
