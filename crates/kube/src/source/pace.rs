//! Keeps a long response from holding a thread, or outrunning whoever takes its objects.

use std::time::Duration;

use super::Reader;

/// What is handled before other tasks get the thread: a fraction of a millisecond's work.
const TURN_OBJECTS: usize = 8;
const TURN_BYTES: usize = 128 << 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(2);

/// What has been handled in this turn.
#[derive(Default)]
pub(super) struct Pace {
    objects: usize,
    bytes: usize,
}

impl Pace {
    /// Counts an object. True if it is time to [`rest`](Self::rest).
    pub(super) fn ends_turn(&mut self, json: &[u8]) -> bool {
        self.objects += 1;
        self.bytes += json.len();
        let over = self.objects >= TURN_OBJECTS || self.bytes >= TURN_BYTES;
        if over {
            *self = Self::default();
        }
        over
    }

    /// Lets other tasks run, for as long as `reader` has no room. TCP holds the server back.
    pub(super) async fn rest(reader: &mut impl Reader) {
        tokio::task::yield_now().await;
        while !reader.has_room() {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }
}
