//! Which file defines which object, and what the pipeline has yet to hear.

mod entry;
mod outbox;
mod shelf;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind, ObjectRef};

use self::entry::{Definition, Digest, Entry, Name};
use self::outbox::{BATCH, BATCH_SECRET_BYTES, Outbox, secret_bytes};
use self::shelf::Shelf;
use crate::disk;
use crate::location::Location;
use crate::manifest::{self, Object, ParseError};
use crate::metrics::Metrics;

/// An object about which the pipeline may be out of date.
struct Debt {
    /// What the pipeline has.
    sent: Option<Digest>,
    /// Whether it has asked for that again.
    fetch: bool,
}

type Debts = BTreeMap<ObjectRef, Debt>;

pub struct Catalog {
    shelf: Shelf,
    debts: Debts,
    /// The records parsed since the last events.
    at_hand: HashMap<Digest, Record>,
    /// How many objects have been parsed since the start last sent some.
    unsent: usize,
    /// The Secret data that the start has come across.
    secret_bytes: usize,
    /// The objects that have gained a second definition since the last warnings.
    contested: BTreeSet<ObjectRef>,
    outbox: Outbox,
    metrics: Metrics,
}

impl Catalog {
    pub fn new(sink: Arc<dyn Sink>, metrics: Metrics) -> Self {
        Self {
            shelf: Shelf::default(),
            debts: BTreeMap::new(),
            at_hand: HashMap::new(),
            unsent: 0,
            secret_bytes: 0,
            contested: BTreeSet::new(),
            outbox: Outbox::new(sink),
            metrics,
        }
    }

    pub fn files_within(&self, location: &Location) -> impl Iterator<Item = &Location> {
        self.shelf.files_within(location)
    }

    /// Takes `bytes` as the content of `file`, unless they are broken.
    pub fn load(&mut self, file: &Location, bytes: Vec<u8>) -> Result<(), ParseError> {
        let entries = self.summarize(file, &manifest::text(&bytes)?)?;
        drop(bytes);
        self.compare(file, &entries);
        self.shelf.put(file, entries);
        // The pipeline compiles these while the next files are read.
        if self.outbox.is_starting() && self.unsent >= BATCH {
            self.settle_all_but_secrets();
        }
        Ok(())
    }

    pub fn remove(&mut self, file: &Location) {
        self.compare(file, &[]);
        self.shelf.remove(file);
    }

    /// Parses the documents of `text` that `file` did not have before.
    fn summarize(&mut self, file: &Location, text: &str) -> Result<Box<[Entry]>, ParseError> {
        let former = self.shelf.entries(file);
        let known: HashMap<_, _> = entry::documents(former).collect();
        let (mut entries, mut warnings) = (Vec::with_capacity(former.len()), Vec::new());
        for document in manifest::documents(text) {
            let text = document.digest();
            if let Some(same) = known.get(&entry::tag(text)) {
                entries.extend_from_slice(same);
                continue;
            }
            self.metrics.documents.inc();
            let mut parsed = document.read()?;
            warnings.append(&mut parsed.warnings);
            let definitions =
                parsed.objects.into_iter().map(|Object { key, record, digest, .. }| {
                    let object = ObjectRef::new(record.kind(), key);
                    if !self.outbox.sink.admits(&object.key, &record) {
                        return Definition::Refused(object.kind, Name::of(&object), digest);
                    }
                    // Secrets wait for the end of the start. Past a few, they are then read again.
                    let waits = self.outbox.is_starting() && object.kind == Kind::Secret;
                    self.secret_bytes += if waits { secret_bytes(&record) } else { 0 };
                    if !waits || self.secret_bytes <= BATCH_SECRET_BYTES {
                        self.at_hand.insert(digest, record);
                    }
                    self.unsent += 1;
                    Definition::Admitted(object, digest)
                });
            entry::append(&mut entries, text, definitions);
        }
        for warning in warnings {
            tracing::warn!("{file}, {warning}");
        }
        Ok(entries.into())
    }

    /// Notes the debts that arise if `file` comes to have the `current` entries.
    fn compare(&mut self, file: &Location, current: &[Entry]) {
        fn named(entries: &[Entry]) -> impl DoubleEndedIterator<Item = (Name, &Definition)> {
            entries.iter().filter_map(|it| Some((it.definition.name()?, &it.definition)))
        }
        let Self { shelf, debts, contested, outbox, .. } = self;
        // A refused definition has no name to give, but matters only beside one that has.
        let object_of = |name, definition: &Definition| {
            let rival = || shelf.definitions(name).find_map(|(_, other)| other.admitted());
            definition.admitted().or_else(rival).map(|(object, _)| object.clone())
        };
        let mut former: HashMap<_, _> = named(shelf.entries(file)).collect();
        let mut seen = HashSet::with_capacity(current.len());
        for (name, definition) in named(current).rev() {
            if !seen.insert(name) {
                if let Some(object) = object_of(name, definition) {
                    tracing::warn!("{file} defines {object} more than once; the last is used");
                }
            } else if former.remove(&name) != Some(definition) {
                if let Definition::Refused(kind, ..) = definition {
                    outbox.sink.count_refusal(*kind);
                }
                let Some(object) = object_of(name, definition) else { continue };
                // Manifests commonly repeat the Namespace that they need.
                let is_rival = |(other, rival): (&Location, &Definition)| {
                    other.path() != file.path()
                        && (object.kind != Kind::Namespace || rival != definition)
                };
                if shelf.definitions(name).any(is_rival) {
                    contested.insert(object.clone());
                }
                owe(debts, shelf, object);
            }
        }
        for object in former.into_iter().filter_map(|(name, it)| object_of(name, it)) {
            owe(debts, shelf, object);
        }
    }

    /// A file that `is_leaving` has probably just been renamed, and does not count.
    pub fn warn_of_duplicates(&mut self, is_leaving: impl Fn(&Location) -> bool) {
        for object in mem::take(&mut self.contested) {
            let files = self.shelf.definitions(Name::of(&object)).map(|(file, _)| file);
            let mut files: Vec<_> = files.filter(|file| !is_leaving(file)).collect();
            files.sort();
            let Some((winner, losers)) = files.split_last() else { continue };
            for loser in losers {
                tracing::warn!("{object} is defined in both {loser} and {winner}, which is used");
            }
        }
    }

    /// Sends what is owed, the Secrets last, and the answers for `secrets`. The first time that
    /// nothing is left, it adds [`Event::Synced`]. True from then on.
    pub fn send(&mut self, secrets: impl IntoIterator<Item = Key>) -> bool {
        for key in secrets {
            owe(&mut self.debts, &self.shelf, ObjectRef::new(Kind::Secret, key)).fetch = true;
        }
        self.settle_all_but_secrets();
        let secrets = self.debts.split_off(&first_secret());
        self.settle(secrets);
        self.at_hand = HashMap::new();
        if self.outbox.is_starting() && self.debts.is_empty() {
            self.outbox.push(Event::Synced);
        }
        self.outbox.flush();
        !self.outbox.is_starting()
    }

    /// Whether something is owed that its file did not yield.
    pub fn is_in_debt(&self) -> bool {
        !self.debts.is_empty()
    }

    fn settle_all_but_secrets(&mut self) {
        let secrets = self.debts.split_off(&first_secret());
        let others = mem::replace(&mut self.debts, secrets);
        self.settle(others);
        self.unsent = 0;
    }

    fn settle(&mut self, debts: Debts) {
        let mut missing: BTreeMap<Location, HashMap<Digest, _>> = BTreeMap::new();
        for (object, debt) in debts {
            let Some((file, digest)) = served(&self.shelf, &object) else {
                if debt.sent.is_some() {
                    self.outbox.push(Event::Delete(object));
                }
                continue;
            };
            if debt.sent == Some(digest) && !debt.fetch {
                continue;
            }
            match self.at_hand.remove(&digest) {
                Some(record) => self.pay(object.key, &debt, digest, record),
                None => _ = missing.entry(file.clone()).or_default().insert(digest, (object, debt)),
            }
        }
        for (file, mut wanted) in missing {
            self.read_again(&file, &mut wanted);
            // Their documents are broken or changing; a later read settles them.
            self.debts.extend(wanted.into_values());
        }
    }

    fn pay(&mut self, key: Key, debt: &Debt, digest: Digest, record: Record) {
        let fetched = match &record {
            Record::Secret(secret) if debt.fetch => Some(secret.clone()),
            _ => None,
        };
        if debt.sent != Some(digest) {
            self.outbox.push(Event::Apply(key.clone(), record));
        }
        if let Some(secret) = fetched {
            self.outbox.push(Event::Fetched(key, secret));
        }
    }

    /// Parses again the documents of Secrets, and of objects whose rivals have gone.
    ///
    /// A document is recognised by its digest, so the rest of its file may be in any state.
    fn read_again(&mut self, file: &Location, wanted: &mut HashMap<Digest, (ObjectRef, Debt)>) {
        let is_wanted = |entry: &Entry| {
            entry.definition.admitted().is_some_and(|(_, digest)| wanted.contains_key(&digest))
        };
        let texts: HashSet<_> = entry::documents(self.shelf.entries(file))
            .filter_map(|(text, entries)| entries.iter().any(is_wanted).then_some(text))
            .collect();
        self.metrics.reads.inc();
        // The tree reports what is wrong with a file.
        let Ok(bytes) = disk::read(&file.path()) else { return };
        let Ok(text) = manifest::text(&bytes) else { return };
        for document in manifest::documents(&text) {
            if !texts.contains(&entry::tag(document.digest())) {
                continue;
            }
            self.metrics.documents.inc();
            for Object { record, digest, .. } in document.read().unwrap_or_default().objects {
                if let Some((object, debt)) = wanted.remove(&digest) {
                    self.pay(object.key, &debt, digest, record);
                }
            }
        }
    }
}

/// Notes what the pipeline has of `object`, before its definitions change.
fn owe<'a>(debts: &'a mut Debts, shelf: &Shelf, object: ObjectRef) -> &'a mut Debt {
    let sent = served(shelf, &object).map(|(_, digest)| digest);
    debts.entry(object).or_insert(Debt { sent, fetch: false })
}

/// The definition that the pipeline should have, if any.
fn served<'a>(shelf: &'a Shelf, object: &ObjectRef) -> Option<(&'a Location, Digest)> {
    let (file, definition) = shelf.winner(Name::of(object))?;
    Some((file, definition.admitted()?.1))
}

/// Sorts after every other kind of object, and before every Secret.
fn first_secret() -> ObjectRef {
    ObjectRef::new(Kind::Secret, Key::new("", ""))
}
