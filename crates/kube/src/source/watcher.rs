//! The list-and-watch protocol.

use std::convert::Infallible;
use std::time::Duration;

use isoline_base::{Key, Kind, Str};
use tokio::time::{Instant, sleep};

use super::absence::{Evidence, Need, is_discovered};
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
/// Each refusal is a line in the cluster's audit log, so a forbidden kind is seldom asked for.
const RESTS_WHILE_DENIED: usize = 12;

/// Takes what a [`Watcher`] reads, as JSON.
pub(crate) trait Consumer: Reader {
    /// The list is complete: whatever it lacked is gone.
    fn end_list(&mut self);
    /// There is no CRD, or the kind is optional and forbidden.
    fn unavailable(&mut self) {
        self.begin_list();
        self.end_list();
    }
    /// A watch ended before its time, as it does when its CRD changes.
    fn cut_short(&mut self) {}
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
    /// A list gave a 404 or a 403 that may be for good. Nothing is concluded yet.
    Doubting(Evidence),
    /// The CRD is not installed, so there are no objects.
    Absent,
    /// The kind is optional, and Isoline may not read it.
    Denied,
    /// Everything up to this resourceVersion has been consumed.
    Watching(String),
    /// A watch failed at this resourceVersion. If the cluster was meanwhile restored from a
    /// backup, a new watch would wait in silence for the cluster to reach it.
    Resuming(String),
}

/// When the server closed a watch.
enum Ending {
    OnTime,
    Early,
}

impl State {
    fn is_lacking(&self) -> bool {
        matches!(self, Self::Absent | Self::Denied)
    }
}

/// Keeps one [`Consumer`] in step with the cluster.
pub(crate) struct Watcher<C> {
    api: Api,
    selection: Selection,
    need: Need,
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
    pub(crate) fn all(
        api: &Api,
        kind: Kind,
        namespace: Option<Str>,
        need: Need,
        consumer: C,
    ) -> Self {
        let freshness = api.metrics.freshness(kind, namespace.as_deref());
        let selection = Selection { resource: Resource::of(kind, namespace), filter: Filter::None };
        Self { need, ..Self::new(api.clone(), selection, consumer, freshness) }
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
        let (need, backoff) = (Need::Always, Backoff::default());
        Self {
            api,
            selection,
            need,
            consumer,
            freshness,
            backoff,
            expired: false,
            has_watched: false,
        }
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
                Ok(Ending::OnTime) => State::Watching(version),
                Ok(Ending::Early) => self.look_for_upgrade(version).await,
                Err(Fault::Forbidden(_)) if self.gives_up() => std::future::pending().await,
                Err(fault) => self.recover("watch", &fault, version).await,
            },
            State::Resuming(version) => match self.selection.present_version(&self.api).await {
                Ok(present) if is_before(&present, &version) => State::Listing,
                Ok(_) => State::Watching(version),
                Err(fault) => self.recover("list", &fault, version).await,
            },
            State::Listing | State::Doubting(_) | State::Absent | State::Denied => {
                match self.list().await {
                    Ok(version) => {
                        if state.is_lacking() {
                            tracing::info!("now reading {}", self.selection.resource);
                        }
                        State::Watching(version)
                    }
                    Err(fault) if self.may_be_for_good(&fault) => self.weigh(state, &fault).await,
                    Err(Fault::Forbidden(_)) if self.gives_up() => std::future::pending().await,
                    Err(fault) => {
                        self.pause("list", &fault).await;
                        if state.is_lacking() { state } else { State::Listing }
                    }
                }
            }
        }
    }

    fn gives_up(&mut self) -> bool {
        !self.has_watched && self.consumer.does_without()
    }

    /// Lists the best version that is served.
    async fn list(&mut self) -> Result<String, Fault> {
        let mut outcome = Err(Fault::NotServed);
        for version in self.selection.resource.versions() {
            self.selection.resource = version;
            outcome = self.selection.list(&self.api, &mut self.consumer).await;
            if outcome != Err(Fault::NotServed) {
                break;
            }
        }
        if outcome.is_ok() {
            self.api.note_served(&self.selection.resource);
        }
        self.consumer.flush();
        if let Ok(version) = &outcome {
            self.consumer.end_list();
            self.freshness.listed(version);
            self.freshness.touch();
        }
        outcome
    }

    /// Whether a list's `fault` could mean that there is nothing to read.
    fn may_be_for_good(&self, fault: &Fault) -> bool {
        match fault {
            Fault::NotServed => self.selection.resource.is_custom(),
            Fault::Forbidden(_) => {
                self.need != Need::Always && !self.has_watched && !self.consumer.holds_objects()
            }
            _ => false,
        }
    }

    /// Follows a list whose `fault` [may be for good](Self::may_be_for_good).
    async fn weigh(&mut self, state: State, fault: &Fault) -> State {
        let denied = *fault != Fault::NotServed && self.need.is_optional();
        let mut evidence = match state {
            State::Denied if denied => return self.rest(state, RESTS_WHILE_DENIED).await,
            State::Absent if *fault == Fault::NotServed => return self.rest(state, 1).await,
            // A 403 hides whether the CRD has been installed since.
            State::Absent if !denied => {
                if let Err(fault) = self.check_undiscovered(fault).await {
                    self.api.complain("list", &self.selection.resource, &fault);
                }
                return self.rest(state, 1).await;
            }
            State::Doubting(evidence) => evidence,
            _ => Evidence::default(),
        };
        let mut confirmed =
            evidence.confirms(&self.api, self.need, self.consumer.holds_objects()).await;
        if !denied && let Ok(lasted) = confirmed {
            confirmed = self.check_undiscovered(fault).await.map(|()| lasted);
        }
        match confirmed {
            Ok(true) => self.conclude(denied),
            Ok(false) => {
                sleep(self.need.between_rounds()).await;
                State::Doubting(evidence)
            }
            Err(fault) => {
                self.pause("list", &fault).await;
                State::Listing
            }
        }
    }

    /// If discovery shows the resource, the list's `fault` is one like any other.
    async fn check_undiscovered(&mut self, fault: &Fault) -> Result<(), Fault> {
        match is_discovered(&self.api, &self.selection.resource.versions()).await? {
            true => Err(fault.clone()),
            false => Ok(()),
        }
    }

    fn conclude(&mut self, denied: bool) -> State {
        let resource = &self.selection.resource;
        if self.api.is_newly_lacking(resource) {
            let plural = resource.plural;
            let line = match denied {
                true => format!(
                    "doing without {resource}, which Isoline's role does not let it list; allow \
                     get, list and watch to use them, with no need for a restart"
                ),
                false => format!(
                    "the cluster has no CRD for {plural}, so there are none to serve; install the \
                     CRD to use them, with no need for a restart"
                ),
            };
            match (self.need, denied) {
                (Need::Always, _) | (Need::Optional, true) => tracing::warn!("{line}"),
                _ => tracing::info!("{line}"),
            }
        }
        self.consumer.unavailable();
        if denied { State::Denied } else { State::Absent }
    }

    /// Waits before looking again for what the cluster lacks, which is as current as it can be.
    async fn rest(&mut self, state: State, times: usize) -> State {
        for _ in 0..times {
            self.freshness.touch();
            sleep(backoff::delay(u8::MAX)).await;
        }
        state
    }

    /// An upgraded CRD ends its watches, and may go on serving the older version too.
    async fn look_for_upgrade(&mut self, version: String) -> State {
        self.consumer.cut_short();
        match is_discovered(&self.api, &self.selection.resource.better_versions()).await {
            Ok(true) => State::Listing,
            Ok(false) | Err(_) => State::Watching(version),
        }
    }

    /// Reads one watch to its end, moving `version` along.
    async fn watch(&mut self, version: &mut String) -> Result<Ending, Fault> {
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
        Ok(if Instant::now() + SHORTEST_WATCH < due { Ending::Early } else { Ending::OnTime })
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
            self.freshness.advance(&reached, !matches!(event.change, Change::Bookmark));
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
        self.consumer.cut_short();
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
