//! Lets EndpointSlice events through one at a time, and notes when.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::task::coop::unconstrained;

use super::Body;
use crate::generator::{SPARE_LENGTH, SPARE_START};

/// What happens to events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gate {
    #[default]
    Open,
    /// They queue in the relay.
    Held,
    /// One passes in each such interval.
    Paced(Duration),
}

#[derive(Default)]
pub struct Events {
    gate: watch::Sender<Gate>,
    next_turn: Mutex<Option<Instant>>,
    passed: Mutex<Vec<(Instant, Bytes)>>,
}

/// When each replacement pod was first named to the replica.
pub struct EventTimes(HashMap<Bytes, Instant>);

impl Events {
    pub fn set(&self, gate: Gate) {
        *self.next_turn.lock() = None;
        self.gate.send_replace(gate);
    }

    /// The times of the events since the last call.
    pub fn take_times(&self) -> EventTimes {
        let mut times = HashMap::new();
        for (time, event) in std::mem::take(&mut *self.passed.lock()) {
            for start in memchr::memmem::find_iter(&event, SPARE_START) {
                times
                    .entry(event.slice(start..event.len().min(start + SPARE_LENGTH)))
                    .or_insert(time);
            }
        }
        EventTimes(times)
    }

    pub(super) fn pass(self: Arc<Self>, watch: Body, is_json: bool) -> Body {
        // The API server hangs up on a watcher that does not read, so this one always does.
        let (sender, queue) = mpsc::unbounded_channel();
        let mut reader = JoinSet::new();
        reader.spawn(split(watch, is_json, sender));
        let state = (self, queue, reader);
        let events = stream::unfold(state, async |(events, mut queue, mut reader)| {
            let event: Bytes = queue.recv().await?;
            let gate = tokio::select! {
                biased;
                gate = events.release() => gate,
                // The next watch gets all the held events again, so they still pass together.
                _ = reader.join_next() => return None,
            };
            events.turn(gate).await;
            events.passed.lock().push((Instant::now(), event.clone()));
            Some((Ok(Frame::data(event)), (events, queue, reader)))
        });
        StreamBody::new(events).boxed_unsync()
    }

    async fn release(&self) -> Gate {
        let mut gate = self.gate.subscribe();
        // Unconstrained, or a busy task would take an open gate for a held one.
        let released = unconstrained(gate.wait_for(|gate| *gate != Gate::Held)).await;
        released.map_or(Gate::Open, |gate| *gate)
    }

    async fn turn(&self, gate: Gate) {
        if let Gate::Paced(interval) = gate {
            let turn = {
                let mut next = self.next_turn.lock();
                let turn = next.unwrap_or_else(Instant::now);
                *next = Some(turn + interval);
                turn
            };
            tokio::time::sleep_until(turn.into()).await;
        }
    }
}

impl EventTimes {
    pub fn of(&self, address: &str) -> Result<Instant> {
        let time = self.0.get(address.as_bytes()).copied();
        time.with_context(|| format!("the relay saw no watch event with {address}"))
    }

    /// The time from the event that told of `address` until it had `arrived` at the last Envoy.
    pub fn until(&self, address: &str, arrived: Instant) -> Result<Duration> {
        let time = arrived.checked_duration_since(self.of(address)?);
        time.with_context(|| format!("{address} reached Envoy before its watch event"))
    }
}

async fn split(mut watch: Body, is_json: bool, events: mpsc::UnboundedSender<Bytes>) -> Option<()> {
    let mut unread = BytesMut::new();
    loop {
        unread.extend_from_slice(watch.frame().await?.ok()?.data_ref()?);
        while let Some(length) = first_event(&unread, is_json) {
            events.send(unread.split_to(length).freeze()).ok()?;
        }
    }
}

/// The length of the first event, if it is whole: a line of JSON, or protobuf after its length.
fn first_event(bytes: &[u8], is_json: bool) -> Option<usize> {
    if is_json {
        return Some(memchr::memchr(b'\n', bytes)? + 1);
    }
    let length = 4 + u32::from_be_bytes(*bytes.first_chunk()?) as usize;
    (length <= bytes.len()).then_some(length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_event_is_passed_on() {
        assert_eq!(first_event(b"{}\n{", true), Some(3));
        assert_eq!(first_event(b"{}", true), None);
        assert_eq!(first_event(b"\0\0\0\x02a\nb", false), Some(6));
        assert_eq!(first_event(b"\0\0\0\x02a", false), None);
    }

    fn watch_of(events: &Arc<Events>, text: &'static str) -> Body {
        let whole = http_body_util::Full::new(Bytes::from(text)).map_err(|never| match never {});
        events.clone().pass(whole.boxed_unsync(), true)
    }

    #[tokio::test]
    async fn a_watch_that_ends_loses_its_events_only_while_they_are_held() {
        let events = Arc::<Events>::default();
        let passed = async || watch_of(&events, "1\n2\n").collect().await.unwrap().to_bytes();
        assert_eq!(passed().await, "1\n2\n");
        events.set(Gate::Held);
        assert_eq!(passed().await, "");
        events.set(Gate::Paced(Duration::from_millis(1)));
        assert_eq!(passed().await, "1\n2\n");
    }

    #[test]
    fn a_pod_is_timed_by_the_first_event_that_names_it() {
        let (events, first) = (Events::default(), Instant::now());
        let second = first + Duration::from_secs(1);
        events.passed.lock().push((first, r#"["10.244.200.101"]"#.into()));
        events.passed.lock().push((second, r#"["10.244.200.101","10.244.200.102"]"#.into()));
        let times = events.take_times();
        assert_eq!(times.of("10.244.200.101").unwrap(), first);
        assert_eq!(times.of("10.244.200.102").unwrap(), second);
        assert!(times.of("10.244.200.103").is_err());
        assert!(times.until("10.244.200.102", first).is_err());
    }
}
