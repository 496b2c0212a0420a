//! Finding a dead peer with HTTP/2 pings.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use h2::{Ping, PingPong};
use tokio::time::{Instant, sleep, timeout_at};

use super::Options;

/// Envoy answers pings on the thread that loads its configuration, at worst about this fast.
const LOADED_PER_SECOND: u64 = 50_000;
/// Less than this is loaded within the ordinary timeout.
const SMALL_LOAD: u64 = 500_000;
const MAX_LOADING: Duration = Duration::from_secs(300);

/// Returns once the peer has missed a ping. `sent` counts the bytes of its responses.
pub async fn until_dead(mut pings: PingPong, sent: &AtomicU64, options: &Options) {
    // A ping overtakes queued responses, so a pong vouches only for those before the last ping.
    let (mut loaded, mut at_last_ping) = (0, 0);
    loop {
        sleep(options.ping_interval).await;
        let (start, at_ping) = (Instant::now(), sent.load(Ordering::Relaxed));
        let deadline =
            || start + options.ping_timeout + loading_time(sent.load(Ordering::Relaxed) - loaded);
        let mut pong = std::pin::pin!(pings.ping(Ping::opaque()));
        loop {
            match timeout_at(deadline(), &mut pong).await {
                Ok(Ok(_)) => break,
                // The connection has ended, and says why itself.
                Ok(Err(_)) => return std::future::pending().await,
                Err(_) if Instant::now() >= deadline() => return,
                Err(_) => {}
            }
        }
        (loaded, at_last_ping) = (at_last_ping, at_ping);
    }
}

/// The extra time that an Envoy gets for `bytes` of responses.
pub fn loading_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes.saturating_sub(SMALL_LOAD) / LOADED_PER_SECOND).min(MAX_LOADING)
}
