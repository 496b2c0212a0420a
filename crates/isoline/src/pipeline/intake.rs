//! Where a source's events enter: endpoints are published at once, and the rest is queued.

mod foreign;

use std::sync::Arc;
use std::time::Instant;

use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_compile::Settings;
use isoline_xds::Gateways;

use super::followers::{self, Followers};
use super::inbox::Inbox;
use super::lane::Lane;
use super::metrics::Metrics;

pub(super) struct Intake {
    pub settings: Settings,
    pub lane: Lane,
    pub inbox: Arc<Inbox>,
    pub metrics: Metrics,
    pub gateways: Gateways,
    pub followers: Arc<Followers>,
}

impl Sink for Intake {
    fn send(&self, mut events: Vec<Event>) {
        let arrived = Instant::now();
        events.iter_mut().for_each(|event| self.screen(event));
        self.publish_endpoints(&events, arrived);
        foreign::note(&events);
        events.retain(|event| {
            let kind = match event {
                Event::Apply(key, Record::Malformed(kind, fault)) => {
                    tracing::warn!(object = %format_args!("{kind} {key}"), "cannot be read, and counts as absent: {fault}");
                    *kind
                }
                Event::Apply(_, record) => record.kind(),
                Event::Delete(object) => object.kind,
                Event::Fetched(..) | Event::Synced => return true,
            };
            self.metrics.count_event(kind);
            kind != Kind::EndpointSlice
        });
        if !events.is_empty() {
            self.inbox.push(events, arrived);
        }
    }

    fn admits(&self, key: &Key, record: &Record) -> bool {
        self.settings.admits(key, record)
    }

    fn count_refusal(&self, kind: Kind) {
        self.metrics.count_dropped(kind, 1);
    }

    fn has_room_for_secrets(&self) -> bool {
        self.inbox.has_room_for_secrets()
    }
}

impl Intake {
    fn publish_endpoints(&self, events: &[Event], arrived: Instant) {
        let service_of = |slice: &Key| self.lane.read(|index| index.service_of(slice));
        let trails = self.followers.receive(events, arrived, &service_of);
        if trails.is_empty() {
            return self.lane.apply(events, arrived);
        }
        let mut caches = self.gateways.provisioned();
        caches.push(self.gateways.default_cache().clone());
        followers::trace(&trails, &caches, arrived, || self.lane.apply(events, arrived));
    }

    /// A source need not ask first. What is not admitted is a deletion, as it may have been ours.
    fn screen(&self, event: &mut Event) {
        if let Event::Apply(key, record) = event
            && !self.admits(key, record)
        {
            self.count_refusal(record.kind());
            *event = Event::Delete(ObjectRef::new(record.kind(), key.clone()));
        }
    }
}
