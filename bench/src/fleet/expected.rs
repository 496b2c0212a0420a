//! The changes that the fleet is waiting for.

use std::time::Instant;

use hashbrown::HashMap;
use tokio::sync::oneshot;

use super::Type;
use super::catalog::{Edition, Name};

/// A change that is on its way to the Envoys.
pub struct Ticket(pub(super) oneshot::Receiver<Instant>);

#[derive(Default)]
pub struct Expected {
    /// Without a name, any resource of the type may carry the change.
    by_carrier: HashMap<(Type, Option<Name>), Vec<Change>>,
}

struct Change {
    text: String,
    /// The last edition found to hold the text, which need not be searched for each Envoy.
    found_in: Option<Edition>,
    /// By Envoy.
    awaited: Vec<bool>,
    remaining: usize,
    arrival: oneshot::Sender<Instant>,
}

impl Expected {
    pub fn add(&mut self, kind: Type, name: Option<Name>, text: &str, envoys: usize) -> Ticket {
        let (arrival, ticket) = oneshot::channel();
        let (text, awaited) = (text.into(), vec![true; envoys]);
        let change = Change { text, found_in: None, awaited, remaining: envoys, arrival };
        self.by_carrier.entry((kind, name)).or_default().push(change);
        Ticket(ticket)
    }

    pub fn is_empty(&self) -> bool {
        self.by_carrier.is_empty()
    }

    /// Notes that an Envoy has read an edition that it did not hold.
    pub fn notice(
        &mut self,
        envoy: usize,
        (kind, name): (Type, Name),
        (edition, body): (Edition, &[u8]),
        now: Instant,
    ) {
        for carrier in [(kind, Some(name)), (kind, None)] {
            let Some(changes) = self.by_carrier.get_mut(&carrier) else { continue };
            for change in changes.extract_if(.., |change| change.completes(envoy, edition, body)) {
                // Nobody may be waiting any more.
                let _ = change.arrival.send(now);
            }
            if changes.is_empty() {
                self.by_carrier.remove(&carrier);
            }
        }
    }
}

impl Change {
    fn completes(&mut self, envoy: usize, edition: Edition, body: &[u8]) -> bool {
        let holds_text = || {
            self.found_in == Some(edition)
                || memchr::memmem::find(body, self.text.as_bytes()).is_some()
        };
        if self.awaited.get(envoy) == Some(&true) && holds_text() {
            (self.found_in, self.awaited[envoy]) = (Some(edition), false);
            self.remaining -= 1;
        }
        self.remaining == 0
    }
}
