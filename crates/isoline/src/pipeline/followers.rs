//! Tells those who follow an object what becomes of its events. With none, it costs one atomic load.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_model::Verdict;
use isoline_resource::{ResourceId, ResourceType};
use isoline_xds::{Cache, Tracing, Version, Witness};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::status::report::{Sighting, Step, seconds};

const MOST_FOLLOWERS: usize = 16;
const MOST_UNREAD: usize = 4096;

/// Those who follow some object now.
#[derive(Default)]
pub struct Followers {
    all: Mutex<Vec<Follower>>,
    is_any: AtomicBool,
}

struct Follower {
    key: Key,
    reader: Arc<Reader>,
    /// When each kind's latest event came.
    arrivals: BTreeMap<Kind, Instant>,
}

/// Its locks are taken last, under any other.
struct Reader {
    sender: mpsc::Sender<Sighting>,
    lost: AtomicUsize,
    /// When the event came that last changed each resource. An answer is to that event, and not to
    /// an earlier one that it replaced.
    causes: Mutex<BTreeMap<ResourceId, Instant>>,
    /// The Secrets without which each kind's object cannot be finished.
    awaited: Mutex<BTreeMap<Kind, Vec<Key>>>,
}

/// One event, as one follower sees it.
pub(super) struct Trail {
    object: ObjectRef,
    arrived: Instant,
    reader: Arc<Reader>,
    /// Set for an EndpointSlice, which can change only this Service's assignments.
    service: Option<Key>,
    /// Whether it has published something, or may yet.
    has_effect: AtomicBool,
}

/// Gives the name of the Service that a slice has belonged to until now.
type Owners<'a> = &'a dyn Fn(&Key) -> Option<Str>;

impl Followers {
    /// The steps of every object called `key`, and of that Service's EndpointSlices. `None` if too
    /// many follow already.
    pub fn add(&self, key: Key) -> Option<mpsc::Receiver<Sighting>> {
        let mut all = self.all.lock();
        all.retain(|follower| !follower.reader.sender.is_closed());
        if all.len() >= MOST_FOLLOWERS {
            return None;
        }
        let (sender, receiver) = mpsc::channel(MOST_UNREAD);
        let (lost, causes, awaited) = Default::default();
        let reader = Arc::new(Reader { sender, lost, causes, awaited });
        let object = key.to_string();
        reader.tell(Sighting { object, elapsed_seconds: 0.0, step: Step::Watching });
        all.push(Follower { key, reader, arrivals: BTreeMap::new() });
        self.is_any.store(true, Ordering::Relaxed);
        Some(receiver)
    }

    /// Tells of the events that are followed, and returns the trails of the EndpointSlices.
    pub(super) fn receive(
        &self,
        events: &[Event],
        arrived: Instant,
        owners: Owners<'_>,
    ) -> Vec<Arc<Trail>> {
        let mut trails = Vec::new();
        self.each(|follower| {
            trails.extend(events.iter().filter_map(|it| follower.receive(it, arrived, owners)));
        });
        trails
    }

    /// Adds the trails that go on with an event which is about to be compiled.
    pub(super) fn resume(&self, event: &Event, trails: &mut Vec<Arc<Trail>>) {
        self.each(|follower| {
            let Some(ObjectRef { kind, key }) = object_of(event) else { return };
            let mut awaited = follower.reader.awaited.lock();
            for (&own, &arrived) in &follower.arrivals {
                let secrets = awaited.get_mut(&own).filter(|_| kind == Kind::Secret);
                let was_awaited =
                    secrets.is_some_and(|all| all.extract_if(.., |it| *it == key).count() > 0);
                let is_open = |it: &Arc<Trail>| {
                    it.object.kind == own && Arc::ptr_eq(&it.reader, &follower.reader)
                };
                if (was_awaited || (own == kind && key == follower.key))
                    && !trails.iter().any(is_open)
                {
                    trails.push(Arc::new(
                        follower.trail(ObjectRef::new(own, follower.key.clone()), arrived),
                    ));
                }
            }
        });
    }

    fn each(&self, visit: impl FnMut(&mut Follower)) {
        if self.is_any.load(Ordering::Relaxed) {
            let mut all = self.all.lock();
            all.retain(|follower| !follower.reader.sender.is_closed());
            self.is_any.store(!all.is_empty(), Ordering::Relaxed);
            all.iter_mut().for_each(visit);
        }
    }
}

fn object_of(event: &Event) -> Option<ObjectRef> {
    match event {
        Event::Apply(key, record) => Some(ObjectRef::new(record.kind(), key.clone())),
        Event::Delete(object) => Some(object.clone()),
        Event::Fetched(key, _) => Some(ObjectRef::new(Kind::Secret, key.clone())),
        Event::Synced => None,
    }
}

impl Follower {
    fn receive(
        &mut self,
        event: &Event,
        arrived: Instant,
        owners: Owners<'_>,
    ) -> Option<Arc<Trail>> {
        let object = object_of(event).filter(|it| it.key.namespace == self.key.namespace)?;
        let received = Step::Received { deleted: matches!(event, Event::Delete(_)) };
        if object.kind != Kind::EndpointSlice {
            if object.key == self.key && !matches!(event, Event::Fetched(..)) {
                self.arrivals.insert(object.kind, arrived);
                self.trail(object, arrived).tell(received);
            }
            return None;
        }
        let owner = match event {
            Event::Apply(_, Record::EndpointSlice(slice)) => slice.service.clone(),
            _ => owners(&object.key),
        };
        let owner = owner.filter(|owner| object.key == self.key || *owner == self.key.name)?;
        let service = Some(Key::new(self.key.namespace.clone(), owner));
        let trail = Trail { service, ..self.trail(object, arrived) };
        trail.tell(received);
        Some(Arc::new(trail))
    }

    fn trail(&self, object: ObjectRef, arrived: Instant) -> Trail {
        let (service, has_effect) = Default::default();
        Trail { object, arrived, reader: self.reader.clone(), service, has_effect }
    }
}

impl Reader {
    fn tell(&self, sighting: Sighting) {
        let lost = self.lost.swap(0, Ordering::Relaxed);
        let notice = |count| Sighting { step: Step::Lost { count }, ..sighting.clone() };
        if lost > 0 && self.sender.try_send(notice(lost)).is_err() {
            self.lost.fetch_add(lost + 1, Ordering::Relaxed);
        } else if self.sender.try_send(sighting).is_err() {
            self.lost.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// Runs `publish`, and has `trails` follow what it puts into `caches` with this `since`.
pub(super) fn trace(
    trails: &[Arc<Trail>],
    caches: &[Cache],
    since: Instant,
    publish: impl FnOnce(),
) {
    let pairs = trails.iter().flat_map(|trail| caches.iter().map(move |cache| (cache, trail)));
    let open: Vec<Tracing> =
        pairs.map(|(cache, trail)| cache.trace(since, trail.clone())).collect();
    publish();
    drop(open);
    let idle = trails.iter().filter(|trail| !trail.has_effect.load(Ordering::Relaxed));
    idle.for_each(|trail| trail.tell(Step::Unchanged));
}

impl Trail {
    pub fn object(&self) -> &ObjectRef {
        &self.object
    }

    /// `fetch` has the Secrets that its batch asks for.
    pub fn compiled(&self, others: usize, verdict: Option<Verdict>, fetch: &[Key]) {
        let found = verdict.into_iter().flat_map(|verdict| verdict.diagnostics);
        let faults = found.map(|it| format!("{}: {}", it.reason, it.message)).collect();
        self.tell(Step::Compiled { others, faults });
        let mut awaited = self.reader.awaited.lock();
        let secrets = awaited.entry(self.object.kind).or_default();
        secrets.extend(fetch.iter().take(MOST_UNREAD - secrets.len()).cloned());
        if !secrets.is_empty() {
            self.has_effect.store(true, Ordering::Relaxed);
            self.tell(Step::Waiting { secrets: secrets.iter().map(Key::to_string).collect() });
        }
    }

    fn tell(&self, step: Step) {
        let elapsed_seconds = seconds(self.arrived.elapsed());
        self.reader.tell(Sighting { object: self.object.to_string(), elapsed_seconds, step });
    }
}

impl Witness for Trail {
    fn concerns(&self, resource: &ResourceId) -> bool {
        self.service.as_ref().is_none_or(|service| {
            let mut parts = resource.name.split('/');
            resource.kind == ResourceType::Endpoints
                && [&service.namespace, &service.name].iter().all(|it| parts.next() == Some(it))
        })
    }

    fn published(&self, changes: &[(ResourceId, Option<Version>)]) {
        self.has_effect.store(true, Ordering::Relaxed);
        let mut causes = self.reader.causes.lock();
        if causes.len() > MOST_UNREAD {
            causes.clear();
        }
        causes.extend(changes.iter().map(|(id, _)| (id.clone(), self.arrived)));
        let named = |is_present| {
            let chosen = changes.iter().filter(|(_, version)| version.is_some() == is_present);
            chosen.map(|(id, _)| id.to_string()).collect()
        };
        self.tell(Step::Published { resources: named(true), removed: named(false) });
    }

    fn answered(&self, envoy: &Str, resources: &[ResourceId], objection: Option<&str>) {
        let causes = self.reader.causes.lock();
        let own = resources.iter().filter(|id| causes.get(id) == Some(&self.arrived));
        let (envoy, resources) = (envoy.to_string(), Vec::from_iter(own.map(ToString::to_string)));
        if resources.is_empty() {
            return;
        }
        self.tell(match objection {
            Some(message) => Step::Rejected { envoy, resources, message: message.into() },
            None => Step::Accepted { envoy, resources },
        });
    }

    fn is_present(&self) -> bool {
        !self.reader.sender.is_closed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_reader_hears_how_much_it_lost_and_one_that_left_makes_room() {
        let (followers, key) = (Followers::default(), Key::new("shop", "web"));
        let mut readers: Vec<_> = std::iter::from_fn(|| followers.add(key.clone())).collect();
        assert_eq!(readers.len(), MOST_FOLLOWERS);
        readers.truncate(1);
        assert!(followers.add(key.clone()).is_some());

        let deletion = [Event::Delete(ObjectRef::new(Kind::Ingress, key))];
        (0..MOST_UNREAD + 4)
            .for_each(|_| _ = followers.receive(&deletion, Instant::now(), &|_| None));
        assert_eq!(std::iter::from_fn(|| readers[0].try_recv().ok()).count(), MOST_UNREAD);
        followers.receive(&deletion, Instant::now(), &|_| None);
        assert!(matches!(readers[0].try_recv().unwrap().step, Step::Lost { count: 5 }));
        assert!(matches!(readers[0].try_recv().unwrap().step, Step::Received { deleted: true }));
    }
}
