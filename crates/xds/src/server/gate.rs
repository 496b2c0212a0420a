//! Has connections take turns with their large requests.
//!
//! A reconnecting Envoy lists all that it holds, which is megabytes. Read side by side, the requests
//! of a fleet would all be in memory at once.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Sleep, sleep, timeout};

/// Shared by the connections of a gateway.
#[derive(Clone)]
pub struct Gate {
    places: Arc<Semaphore>,
    /// After this a connection reads without a place. It must not miss its pong.
    longest_wait: Duration,
    /// After this it gives its place up and reads on: its Envoy is slow, or busy.
    longest_stay: Duration,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            places: Arc::new(Semaphore::new(4)),
            longest_wait: Duration::from_secs(10),
            longest_stay: Duration::from_millis(100),
        }
    }
}

/// Where one connection stands.
#[derive(Default)]
pub enum Pass {
    #[default]
    Unneeded,
    Awaited(BoxFuture<'static, Option<OwnedSemaphorePermit>>),
    Held {
        _place: OwnedSemaphorePermit,
        until: Pin<Box<Sleep>>,
    },
    Expired,
}

impl Pass {
    /// Whether the connection may read. `is_needed` says that a large request has begun.
    pub fn allows_reading(&mut self, gate: &Gate, is_needed: bool, cx: &mut Context<'_>) -> bool {
        loop {
            *self = match self {
                _ if !is_needed => break *self = Self::Unneeded,
                Self::Unneeded => {
                    let place = timeout(gate.longest_wait, gate.places.clone().acquire_owned());
                    Self::Awaited(place.map(|place| place.ok()?.ok()).boxed())
                }
                Self::Awaited(place) => match place.poll_unpin(cx) {
                    Poll::Pending => return false,
                    Poll::Ready(None) => Self::Expired,
                    Poll::Ready(Some(_place)) => {
                        Self::Held { _place, until: Box::pin(sleep(gate.longest_stay)) }
                    }
                },
                Self::Held { until, .. } => match until.poll_unpin(cx) {
                    Poll::Pending => break,
                    Poll::Ready(()) => Self::Expired,
                },
                Self::Expired => break,
            };
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::task::Waker;

    use super::*;

    const NEVER: Duration = Duration::from_secs(3600);
    const SOON: Duration = Duration::from_millis(1);

    fn gate(longest_wait: Duration, longest_stay: Duration) -> Gate {
        Gate { places: Arc::new(Semaphore::new(1)), longest_wait, longest_stay }
    }

    #[tokio::test]
    async fn a_large_request_waits_for_the_one_before_and_a_small_one_does_not() {
        let (gate, mut passes) = (gate(NEVER, NEVER), <[Pass; 3]>::default());
        let mut cx = Context::from_waker(Waker::noop());
        let steps = [(0, true), (1, true), (2, false), (0, true), (0, false), (1, true), (0, true)];
        let reads = steps.map(|(at, large)| passes[at].allows_reading(&gate, large, &mut cx));
        assert_eq!(reads, [true, false, true, true, true, true, false]);
    }

    #[tokio::test]
    async fn a_request_that_never_ends_holds_nobody_up_for_long() {
        for gate in [gate(SOON, NEVER), gate(NEVER, SOON)] {
            let mut passes = <[Pass; 2]>::default();
            let both_read = poll_fn(|cx| {
                let reads = passes.each_mut().map(|pass| pass.allows_reading(&gate, true, cx));
                if reads == [true; 2] { Poll::Ready(()) } else { Poll::Pending }
            });
            timeout(Duration::from_secs(60), both_read).await.unwrap();
        }
    }
}
