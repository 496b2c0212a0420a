//! The list-and-watch protocol.

use std::convert::Infallible;
use std::time::Duration;

use isoline_base::{Key, Kind, Str};
use tokio::time::{Instant, sleep};

use super::absence::Evidence;
use super::list::{Filter, Reader, Selection};
use super::pace::Pace;
use super::split::Lines;
use super::stream::{Change, UNREADABLE, WatchEvent};
use super::{Identity, is_before};
use crate::api::{Api, Fault, Resource, escape};
use crate::backoff::{self, Backoff};
use crate::metrics::Freshness;

/// How long the server is asked to keep a watch open. HTTP/1 has no pings, so a watch that does
/// not end on time is the only sign of a dead connection.
const WATCH_SECONDS: std::ops::RangeInclusive<u64> = 15..=20;
/// How long a watch may be silent past its time.
const GRACE: Duration = Duration::from_secs(5);
/// A watch that ends sooner with nothing said shows nothing, and is not repeated at once.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);
const BETWEEN_CONFIRMATIONS: Duration = Duration::from_millis(400);

/// Takes what a [`Watcher`] reads, as JSON.
pub(crate) trait Consumer: Reader {
    /// The list is complete: whatever it lacked is gone.
    fn end_list(&mut self);
    /// Gives the object's resourceVersion, if it came across it.
    fn changed(&mut self, json: &[u8]) -> Option<String>;
    fn deleted(&mut self, key: Key);
    /// Nothing more has arrived for now.
    fn flush(&mut self);
    fn holds_objects(&self) -> bool;
    /// A list or watch was forbidden before any watch had opened. True to stop asking, and say nothing.
    fn does_without(&mut self) -> bool {
        false
    }
}

enum State {
    /// Everything must be read.
    Listing,
    /// A list of custom resources gave 404. Nothing is concluded yet.
    Doubting(Evidence),
    /// The CRD is not installed, so there are no objects.
    Absent,
    /// Everything up to this resourceVersion has been consumed.
    Watching(String),
    /// A watch failed at this resourceVersion. If the cluster was meanwhile restored from a
    /// backup, a new watch would wait in silence for the cluster to reach it.
    Resuming(String),
}

/// Keeps one [`Consumer`] in step with the cluster.
pub(crate) struct Watcher<C> {
    api: Api,
    selection: Selection,
    consumer: C,
    freshness: Freshness,
    backoff: Backoff,
    /// Whether a watch has been refused as too old, and none has worked since.
    expired: bool,
    /// Once a watch has opened, a 403 more likely comes from an API server that is restarting.
    has_watched: bool,
}

impl<C: Consumer> Watcher<C> {
    /// Follows all objects of `kind` in `namespace`, or in every namespace.
    pub(crate) fn all(api: &Api, kind: Kind, namespace: Option<Str>, consumer: C) -> Self {
        let selection = Selection { resource: Resource::of(kind, namespace), filter: Filter::None };
        Self::new(api.clone(), selection, consumer, api.metrics.freshness(kind))
    }

    /// Follows one object, and stays out of the age metric.
    pub(crate) fn one(api: &Api, kind: Kind, key: Key, consumer: C) -> Self {
        let resource = Resource::of(kind, Some(key.namespace));
        let selection = Selection { resource, filter: Filter::Name(key.name) };
        Self::new(api.clone(), selection, consumer, Freshness::default())
    }

    /// Follows the objects that match a label selector, and stays out of the age metric. One that
    /// stops matching counts as deleted.
    pub(crate) fn labelled(api: &Api, resource: Resource, selector: &str, consumer: C) -> Self {
        let selection = Selection { resource, filter: Filter::Labels(selector.into()) };
        Self::new(api.clone(), selection, consumer, Freshness::default())
    }

    /// Follows the metadata of Nodes, and stays out of the age metric.
    pub(crate) fn nodes(api: &Api, consumer: C) -> Self {
        let selection = Selection { resource: Resource::nodes(), filter: Filter::None };
        Self::new(api.clone(), selection, consumer, Freshness::default())
    }

    fn new(api: Api, selection: Selection, consumer: C, freshness: Freshness) -> Self {
        let backoff = Backoff::default();
        Self { api, selection, consumer, freshness, backoff, expired: false, has_watched: false }
    }

    pub(crate) async fn run(mut self) -> Infallible {
        let mut state = State::Listing;
        loop {
            state = self.step(state).await;
        }
    }

    async fn step(&mut self, state: State) -> State {
        match state {
            State::Watching(mut version) => match self.watch(&mut version).await {
                Ok(()) => State::Watching(version),
                Err(Fault::Forbidden(_)) if self.gives_up() => std::future::pending().await,
                Err(fault) => self.recover("watch", &fault, version).await,
            },
            State::Resuming(version) => match self.selection.present_version(&self.api).await {
                Ok(present) if is_before(&present, &version) => State::Listing,
                Ok(_) => State::Watching(version),
                Err(fault) => self.recover("list", &fault, version).await,
            },
            State::Listing | State::Doubting(_) | State::Absent => match self.list().await {
                Ok(version) => {
                    if matches!(state, State::Absent) {
                        tracing::info!("now reading {}", self.selection.resource);
                    }
                    State::Watching(version)
                }
                Err(Fault::NotServed) if self.selection.resource.is_custom() => {
                    self.weigh_absence(state).await
                }
                Err(Fault::Forbidden(_)) if self.gives_up() => std::future::pending().await,
                Err(fault) => {
                    self.pause("list", &fault).await;
                    if matches!(state, State::Absent) { state } else { State::Listing }
                }
            },
        }
    }

    fn gives_up(&mut self) -> bool {
        !self.has_watched && self.consumer.does_without()
    }

    async fn list(&mut self) -> Result<String, Fault> {
        let outcome = self.selection.list(&self.api, &mut self.consumer).await;
        self.consumer.flush();
        if outcome.is_ok() {
            self.consumer.end_list();
            self.freshness.touch();
        }
        outcome
    }

    /// Follows a list that gave 404.
    async fn weigh_absence(&mut self, state: State) -> State {
        let mut evidence = match state {
            State::Absent => {
                self.freshness.touch();
                sleep(backoff::delay(u8::MAX)).await;
                return State::Absent;
            }
            State::Doubting(evidence) => evidence,
            _ => Evidence::default(),
        };
        let resource = &self.selection.resource;
        match evidence.confirms(&self.api, resource, self.consumer.holds_objects()).await {
            Ok(true) => {
                self.api.note_absent(resource);
                self.consumer.begin_list();
                self.consumer.end_list();
                State::Absent
            }
            Ok(false) => {
                sleep(BETWEEN_CONFIRMATIONS).await;
                State::Doubting(evidence)
            }
            Err(fault) => {
                self.pause("list", &fault).await;
                State::Listing
            }
        }
    }

    /// Reads one watch to its end, moving `version` along.
    async fn watch(&mut self, version: &mut String) -> Result<(), Fault> {
        let seconds = fastrand::u64(WATCH_SECONDS);
        let path = self.selection.path(format_args!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            escape(version)
        ));
        let began = Instant::now();
        let due = began + Duration::from_secs(seconds);
        let accept = self.selection.resource.media_type(true);
        let mut body = self.api.open(&path, accept, due + GRACE).await?;
        self.has_watched = true;
        let (mut lines, mut pace) = (Lines::default(), Pace::default());
        let mut events = 0;
        let excuse = |fault| match fault {
            Fault::Unreachable(_) if began.elapsed() >= SHORTEST_WATCH => Fault::Interrupted,
            other => other,
        };
        while let Some(chunk) = body.next(due.max(Instant::now()) + GRACE).await.map_err(excuse)? {
            let mut input = &chunk[..];
            while let Some(line) = lines.next(&mut input)? {
                self.consume(line, version)?;
                events += 1;
                if pace.ends_turn(line) {
                    self.consumer.flush();
                    Pace::rest(&mut self.consumer).await;
                }
            }
            self.consumer.flush();
        }
        if began.elapsed() >= SHORTEST_WATCH {
            self.note_current();
        } else if events == 0 {
            return Err(Fault::Unreachable("it closed a watch at once".into()));
        }
        Ok(())
    }

    fn consume(&mut self, line: &[u8], version: &mut String) -> Result<(), Fault> {
        let event = WatchEvent::read(line)?;
        let json = event.json();
        let read_version = || Identity::read(json).map(|identity| identity.resource_version);
        let reached = match event.change {
            Change::Added | Change::Modified => self.consumer.changed(json).or_else(read_version),
            Change::Deleted => {
                let identity = Identity::read(json).ok_or(UNREADABLE)?;
                self.consumer.deleted(identity.key());
                Some(identity.resource_version)
            }
            Change::Bookmark => read_version(),
            Change::Error => return Err(Fault::from_event(json)),
        };
        if let Some(reached) = reached.filter(|reached| !reached.is_empty()) {
            *version = reached;
        }
        self.note_current();
        Ok(())
    }

    /// Only a working watch ends a backoff: otherwise a refused one would cause lists without rest.
    fn note_current(&mut self) {
        self.freshness.touch();
        self.backoff.reset();
        self.expired = false;
    }

    async fn recover(&mut self, verb: &'static str, fault: &Fault, version: String) -> State {
        self.consumer.flush();
        if *fault == Fault::NotServed && self.selection.resource.is_custom() {
            sleep(self.backoff.after(fault)).await;
            return State::Listing;
        }
        // This is how most outages end, so the list must not wait out the outage's backoff.
        if *fault == Fault::Expired && !std::mem::replace(&mut self.expired, true) {
            self.backoff.reset();
        }
        self.pause(verb, fault).await;
        match fault {
            // After an unreadable event, only a list can tell what was missed.
            Fault::Expired | Fault::Garbled(_) => State::Listing,
            _ => State::Resuming(version),
        }
    }

    async fn pause(&mut self, verb: &'static str, fault: &Fault) {
        self.api.complain(verb, &self.selection.resource, fault);
        sleep(self.backoff.after(fault)).await;
    }
}
