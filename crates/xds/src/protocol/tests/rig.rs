//! A hub driven by short texts. A name's first letter gives its type: `c1` is a cluster, and
//! `k1`, for its key, a scope.

use std::collections::VecDeque;
use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

use isoline_base::Str;
use isoline_resource::{Change, Resource, ResourceId, ResourceType};

pub use isoline_resource::ResourceType::{Cluster, Endpoints, Listener, Routes, Scopes, Secret};

use crate::protocol::{Hub, PeerId, Prepared, Request, Response, Shape, StreamId};

pub const DELTA_ADS: Shape = Shape { delta: true, only: None };
pub const SOTW_ADS: Shape = Shape { delta: false, only: None };
pub const NOTHING: [&str; 0] = [];

pub fn id(name: &str) -> ResourceId {
    let kind = match name.as_bytes()[0] {
        b'c' => Cluster,
        b'e' => Endpoints,
        b'l' => Listener,
        b'r' => Routes,
        b'k' => Scopes,
        _ => Secret,
    };
    ResourceId { kind, name: name.into() }
}

/// `name[=body][:need need]`. The whole text is the body.
pub fn resource(text: &str) -> Resource {
    let (head, needs) = text.split_once(':').unwrap_or((text, ""));
    let name = head.split('=').next().unwrap();
    let needs = needs.split_whitespace().map(id).collect();
    Resource { id: id(name), body: Vec::from(text).into(), needs, vary: None }
}

/// Resources, and `-name` for a removal, separated by commas.
pub fn changes(text: &str) -> Vec<Change> {
    let change = |text: &str| match text.strip_prefix('-') {
        Some(name) => Change::Remove(id(name)),
        None => Change::Put(resource(text)),
    };
    text.split(',').map(str::trim).map(change).collect()
}

/// A cluster and an assignment for each of `numbers`, and one table and listener for them all.
pub fn hosts(numbers: Range<usize>) -> Vec<Change> {
    let host = |n| changes(&format!("e-team/service-{n}, c-team/service-{n}:e-team/service-{n}"));
    let clusters: String = numbers.clone().map(|n| format!("c-team/service-{n} ")).collect();
    numbers.flat_map(host).chain(changes(&format!("r1:{clusters}, l1:r1"))).collect()
}

pub fn summary(response: &Response) -> String {
    let items = response.items.iter().map(|item| item.name().to_string());
    let mut words: Vec<_> = items.chain(response.absent.iter().map(|n| format!("-{n}"))).collect();
    words.sort();
    format!("{} {}", response.kind, words.join(" ")).trim_end().to_owned()
}

fn names(text: &str) -> Vec<Str> {
    text.split_whitespace().map(Str::new).collect()
}

pub struct Rig {
    pub hub: Hub,
    pub connection: PeerId,
    /// The stream that the other methods use.
    pub stream: StreamId,
    pub unanswered: VecDeque<(StreamId, Response)>,
    now: Duration,
}

impl Rig {
    pub fn new(shape: Shape, resources: &str) -> Self {
        let mut hub = Hub::new(1000);
        let connection = hub.connect();
        let stream = hub.open(connection, shape);
        let mut rig =
            Self { hub, connection, stream, unanswered: VecDeque::new(), now: Duration::ZERO };
        rig.publish(resources);
        rig
    }

    /// An Envoy that has loaded one listener with one route to one cluster.
    pub fn loaded(shape: Shape) -> Self {
        let mut rig = Self::new(shape, "e1, c1:e1, r1:c1, l1:r1");
        for (kind, names) in [(Cluster, ""), (Endpoints, "e1"), (Listener, ""), (Routes, "r1")] {
            rig.ask(kind, names);
            assert_eq!(rig.poll().len(), 1);
            rig.ack(kind);
        }
        assert_eq!(rig.poll(), NOTHING);
        rig
    }

    pub fn open(&mut self, delta: bool, only: Option<ResourceType>) -> StreamId {
        self.stream = self.hub.open(self.connection, Shape { delta, only });
        self.stream
    }

    pub fn on(&mut self, stream: StreamId) -> &mut Self {
        self.stream = stream;
        self
    }

    pub fn publish(&mut self, text: &str) {
        self.apply(changes(text));
    }

    pub fn apply(&mut self, changes: Vec<Change>) {
        self.hub.publish(changes.into_iter().map(Prepared::from).collect(), None);
    }

    pub fn request(&mut self, request: Request) {
        self.hub.request(self.stream, &request, 100_000).unwrap();
    }

    pub fn ask(&mut self, kind: ResourceType, list: &str) {
        self.request(Request { names: Some(names(list)), ..Request::new(kind) });
    }

    pub fn unsubscribe(&mut self, kind: ResourceType, list: &str) {
        self.request(Request { unsubscribe: names(list), ..Request::new(kind) });
    }

    /// The first request of an Envoy that holds these resources of one type.
    pub fn resume(&mut self, held: &str) {
        let versions = changes(held).into_iter().map(|change| match change.into() {
            Prepared::Put(resource, version, _) => (resource.id.name, Some(version)),
            Prepared::Remove(id) => (id.name, None),
        });
        let versions: Vec<_> = versions.collect();
        let kind = id(&versions[0].0).kind;
        let named = versions.iter().filter(|_| !matches!(kind, Cluster | Listener | Scopes));
        let names = Some(named.map(|(name, _)| name.clone()).collect());
        self.request(Request { names, versions, resumed: true, ..Request::new(kind) });
    }

    pub fn poll(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        // A step may wake its own stream.
        for _ in 0..2 {
            for response in self.hub.poll(self.stream, Waker::noop()) {
                all.push(summary(&response));
                self.unanswered.push_back((self.stream, response));
            }
        }
        all
    }

    pub fn last_body(&self) -> String {
        let items = &self.unanswered.back().unwrap().1.items;
        let bodies: Vec<_> =
            items.iter().map(|item| String::from_utf8(item.body().to_vec()).unwrap()).collect();
        bodies.join(", ")
    }

    /// Accepts the oldest unanswered response of `kind`.
    pub fn ack(&mut self, kind: ResourceType) {
        self.answer(kind, None);
    }

    pub fn nack(&mut self, kind: ResourceType, message: &str) {
        self.answer(kind, Some(message.into()));
    }

    fn answer(&mut self, kind: ResourceType, error: Option<String>) {
        let is_it = |(stream, r): &(StreamId, Response)| *stream == self.stream && r.kind == kind;
        let at = self.unanswered.iter().position(is_it).unwrap();
        let nonce = self.unanswered.remove(at).map(|(_, response)| response.nonce);
        self.request(Request { nonce, error, ..Request::new(kind) });
    }

    /// Lets time pass, and counts the stuck clusters.
    pub fn wait(&mut self, seconds: u64) -> usize {
        let ticks = (0..seconds).map(|_| {
            self.now += Duration::from_secs(1);
            self.hub.tick(self.now)
        });
        ticks.fold(0, |_, stuck| stuck)
    }

    pub fn rejected(&self) -> Vec<String> {
        self.hub.rejections().iter().map(|r| format!("{}: {}", r.id.name, r.message)).collect()
    }
}
