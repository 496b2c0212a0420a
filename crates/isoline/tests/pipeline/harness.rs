//! A pipeline with a source that the test controls.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use isoline::pipeline::{Hearsay, Pipeline, Step};
use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_compile::Settings;
use isoline_lab::Certificate;
use isoline_model::{Fleet, GatewayId, Verdict};
use isoline_xds::{Cache, Gateways};
use prometheus_client::registry::Registry;
use serde_json::Value;

pub static CERTIFICATES: LazyLock<[Certificate; 2]> = LazyLock::new(|| {
    ["one.test", "two.test"].map(|name| Certificate::self_signed(&[name]).unwrap())
});

/// Resources by `type/name`, and those of a provisioned gateway by `uid:type/name`.
pub type Resources<T> = BTreeMap<String, T>;

pub struct Harness {
    pipeline: Pipeline,
    /// What an xDS server would answer from.
    pub gateways: Gateways,
    registry: Registry,
    /// What the source holds.
    pub objects: BTreeMap<ObjectRef, Record>,
    /// What a status writer would hold.
    pub verdicts: BTreeMap<ObjectRef, Verdict>,
    /// What a provisioner would hold.
    pub fleets: BTreeMap<GatewayId, Arc<Fleet>>,
    /// Secrets asked for and not yet answered.
    pub fetches: Vec<Key>,
}

/// What one change cost.
#[derive(Debug, PartialEq)]
pub struct Work {
    pub compiled: usize,
    /// The resources added, changed or removed.
    pub changed: Vec<String>,
}

pub fn events(manifests: &str) -> Vec<Event> {
    let objects = isoline_files::parse(manifests.as_bytes()).unwrap().objects;
    objects.into_iter().map(|object| Event::Apply(object.key, object.record)).collect()
}

pub fn object(kind: Kind, id: &str) -> ObjectRef {
    let (namespace, name) = id.split_once('/').unwrap();
    ObjectRef::new(kind, Key::new(namespace, name))
}

impl Harness {
    /// Before any event.
    pub fn new(settings: Settings) -> Self {
        Self::rendering(settings, Default::default())
    }

    pub fn rendering(settings: Settings, envoy: isoline_envoy::Settings) -> Self {
        let gateways = Gateways::default();
        let mut registry = Registry::default();
        let pipeline = Pipeline::new(settings, envoy, gateways.clone(), &mut registry);
        let (objects, verdicts, fleets, fetches) = Default::default();
        Self { pipeline, gateways, registry, objects, verdicts, fleets, fetches }
    }

    /// After a cold start on `events`.
    pub fn started(settings: Settings, events: Vec<Event>) -> Self {
        Self::new(settings).start(events)
    }

    pub fn start(mut self, events: Vec<Event>) -> Self {
        self.send(events);
        self.send(vec![Event::Synced]);
        self.settle();
        assert!(self.is_published());
        self
    }

    pub fn with(manifests: &str) -> Self {
        Self::started(Settings::default(), events(manifests))
    }

    pub fn send(&mut self, events: Vec<Event>) {
        for event in &events {
            match event.clone() {
                Event::Apply(key, record) => {
                    self.objects.insert(ObjectRef::new(record.kind(), key), record);
                }
                Event::Delete(object) => _ = self.objects.remove(&object),
                Event::Fetched(..) | Event::Synced => {}
            }
        }
        self.pipeline.intake().send(events);
    }

    /// Runs one batch, and returns how many units it compiled.
    pub fn step(&mut self) -> usize {
        let Step { reports, fetch, fleets, compiled } = self.pipeline.step();
        for (id, fleet) in fleets.into_iter().flatten() {
            match fleet {
                Some(fleet) => self.fleets.insert(id, fleet),
                None => self.fleets.remove(&id),
            };
        }
        for report in reports {
            match report.verdict {
                Some(verdict) => self.verdicts.insert(report.object, verdict),
                None => self.verdicts.remove(&report.object),
            };
        }
        self.fetches.extend(fetch);
        compiled
    }

    /// The answers to the fetches so far, as of now. The caller chooses when they arrive.
    pub fn answers(&mut self) -> Vec<Event> {
        let answer = |key: Key| match self.objects.get(&ObjectRef::new(Kind::Secret, key.clone())) {
            Some(Record::Secret(secret)) => Some(Event::Fetched(key, secret.clone())),
            _ => None,
        };
        self.fetches.drain(..).filter_map(answer).collect()
    }

    /// Steps and answers fetches until none is asked, and returns how many units that compiled.
    pub fn settle(&mut self) -> usize {
        let mut compiled = self.step();
        while !self.fetches.is_empty() {
            let answers = self.answers();
            self.send(answers);
            compiled += self.step();
        }
        compiled
    }

    pub fn work(&mut self, events: Vec<Event>) -> Work {
        let before = self.versions();
        self.send(events);
        let compiled = self.settle();
        let after = self.versions();
        let removed = before.keys().filter(|name| !after.contains_key(*name));
        let put = after.keys().filter(|name| before.get(*name) != after.get(*name));
        Work { compiled, changed: put.chain(removed).cloned().collect() }
    }

    pub fn is_published(&self) -> bool {
        self.pipeline.is_published()
    }

    /// Tells it what the Envoys of other replicas reject.
    pub fn hear(&self, hearsay: Hearsay) {
        self.pipeline.hearsay()(hearsay);
    }

    pub fn sink(&self) -> Arc<dyn Sink> {
        self.pipeline.intake()
    }

    /// The series of `metric` for `kind`.
    pub fn count(&self, metric: &str, kind: Kind) -> usize {
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, &self.registry).unwrap();
        let series = format!("{metric}{{kind=\"{kind}\"}} ");
        page.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
    }

    pub fn versions(&self) -> Resources<String> {
        self.resources(|_, version, _| version)
    }

    pub fn bytes(&self) -> Resources<Vec<u8>> {
        self.resources(|_, _, body| body.to_vec())
    }

    pub fn json(&self) -> Resources<Value> {
        self.resources(|type_url, _, body| isoline_proto::to_json(type_url, body).unwrap())
    }

    fn resources<T>(&self, view: impl Fn(&str, String, &[u8]) -> T) -> Resources<T> {
        let of = |cache: &Cache| {
            let prefix = cache.uid().map(|uid| format!("{uid}:")).unwrap_or_default();
            let view = &view;
            cache.snapshot().into_iter().map(move |(id, version, body)| {
                let viewed = view(id.kind.type_url(), version.to_string(), &body.to_vec());
                (format!("{prefix}{}/{}", id.kind, id.name), viewed)
            })
        };
        let provisioned = self.gateways.provisioned();
        provisioned.iter().chain([self.gateways.default_cache()]).flat_map(of).collect()
    }
}
