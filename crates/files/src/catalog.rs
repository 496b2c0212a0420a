//! Which file defines which object, and what the pipeline has yet to hear.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use hashbrown::{HashMap, HashSet};
use isoline_api::{Event, Record};
use isoline_base::{Key, Kind, ObjectRef};
use smallvec::SmallVec;

use crate::disk;
use crate::location::Location;
use crate::manifest::{self, ParseError, Parsed};
use crate::metrics::Metrics;

/// A hash of a document's text, or of an object's content.
type Digest = u64;

/// What a document was found to define, so that it is not parsed again while it stays the same.
#[derive(Clone)]
struct Summary {
    text: Digest,
    objects: SmallVec<[(ObjectRef, Digest); 1]>,
}

/// An object about which the pipeline may be out of date.
struct Debt {
    /// What the pipeline has.
    sent: Option<Digest>,
    /// Whether it has asked for that again.
    fetch: bool,
}

pub struct Catalog {
    /// The last good content of each file.
    files: BTreeMap<Location, Box<[Summary]>>,
    /// Of the definitions of one object, the last wins. `None` only bounds a search.
    definitions: BTreeMap<(ObjectRef, Option<Location>), Digest>,
    debts: BTreeMap<ObjectRef, Debt>,
    /// The records parsed since the last events.
    at_hand: HashMap<Digest, Record>,
    /// The objects that have gained a second definition since the last warnings.
    contested: BTreeSet<ObjectRef>,
    metrics: Metrics,
}

impl Catalog {
    pub fn new(metrics: Metrics) -> Self {
        Self {
            files: BTreeMap::new(),
            definitions: BTreeMap::new(),
            debts: BTreeMap::new(),
            at_hand: HashMap::new(),
            contested: BTreeSet::new(),
            metrics,
        }
    }

    pub fn has_files_within(&self, location: &Location) -> bool {
        self.files.range(location..).next().is_some_and(|(file, _)| location.contains(file))
    }

    /// Takes `bytes` as the content of `file`, unless they are broken.
    pub fn load(&mut self, file: &Location, bytes: &[u8]) -> Result<(), ParseError> {
        let summaries = self.summarize(file, &manifest::text(bytes)?)?;
        let former = self.files.remove(file).unwrap_or_default();
        self.redefine(file, &former, &summaries);
        self.files.insert(file.clone(), summaries.into());
        Ok(())
    }

    /// Parses the documents of `text` that `file` did not have before.
    fn summarize(&mut self, file: &Location, text: &str) -> Result<Vec<Summary>, ParseError> {
        let known = self.files.get(file).into_iter().flatten();
        let known: HashMap<_, _> = known.map(|summary| (summary.text, summary)).collect();
        let mut summaries = Vec::with_capacity(known.len());
        let mut warnings = Vec::new();
        for document in manifest::documents(text) {
            let text = document.digest();
            if let Some(&summary) = known.get(&text) {
                summaries.push(summary.clone());
                continue;
            }
            self.metrics.documents.inc();
            let mut parsed = Parsed::default();
            document.parse(&mut parsed)?;
            warnings.append(&mut parsed.warnings);
            let objects = parsed.objects.into_iter().map(|object| {
                let name = ObjectRef::new(object.record.kind(), object.key);
                self.at_hand.insert(object.digest, object.record);
                (name, object.digest)
            });
            summaries.push(Summary { text, objects: objects.collect() });
        }
        for warning in warnings {
            tracing::warn!("{file}, {warning}");
        }
        Ok(summaries)
    }

    pub fn remove(&mut self, file: &Location) {
        if let Some(former) = self.files.remove(file) {
            self.redefine(file, &former, &[]);
        }
    }

    fn redefine(&mut self, file: &Location, former: &[Summary], current: &[Summary]) {
        let former = former.iter().flat_map(|summary| &summary.objects);
        let mut former: HashMap<_, _> = former.map(|(object, digest)| (object, *digest)).collect();
        let mut seen = HashSet::with_capacity(current.len());
        for (object, digest) in current.iter().flat_map(|summary| &summary.objects).rev() {
            if !seen.insert(object) {
                tracing::warn!("{file} defines {object} more than once; the last is used");
            } else if former.remove(object) != Some(*digest) {
                if self.definitions_of(object).any(|(other, _)| other.path() != file.path()) {
                    self.contested.insert(object.clone());
                }
                self.owe(object);
                self.definitions.insert((object.clone(), Some(file.clone())), *digest);
            }
        }
        for object in former.into_keys() {
            self.owe(object);
            self.definitions.remove(&(object.clone(), Some(file.clone())));
        }
    }

    fn definitions_of(&self, object: &ObjectRef) -> impl Iterator<Item = (&Location, Digest)> {
        (self.definitions.range((object.clone(), None)..))
            .take_while(move |((defined, _), _)| defined == object)
            .filter_map(|((_, file), digest)| Some((file.as_ref()?, *digest)))
    }

    /// Notes what the pipeline has of `object`, before its definitions change.
    fn owe(&mut self, object: &ObjectRef) -> &mut Debt {
        let sent = self.definitions_of(object).last().map(|(_, digest)| digest);
        self.debts.entry(object.clone()).or_insert(Debt { sent, fetch: false })
    }

    /// A file that `is_leaving` has probably just been renamed, and does not count.
    pub fn warn_of_duplicates(&mut self, is_leaving: impl Fn(&Location) -> bool) {
        for object in mem::take(&mut self.contested) {
            let files = self.definitions_of(&object).map(|(file, _)| file);
            let files: Vec<_> = files.filter(|file| !is_leaving(file)).collect();
            let Some((winner, losers)) = files.split_last() else { continue };
            for loser in losers {
                tracing::warn!("{object} is defined in both {loser} and {winner}, which is used");
            }
        }
    }

    /// Settles the debts, in the order of their kinds: Secrets come last.
    pub fn events(&mut self, secrets: impl IntoIterator<Item = Key>) -> Vec<Event> {
        for key in secrets {
            self.owe(&ObjectRef::new(Kind::Secret, key)).fetch = true;
        }
        self.read_missing_records();
        let mut at_hand = mem::take(&mut self.at_hand);
        let mut events = Vec::with_capacity(self.debts.len());
        for (object, debt) in mem::take(&mut self.debts) {
            let Some((_, digest)) = self.definitions_of(&object).last() else {
                events.extend(debt.sent.map(|_| Event::Delete(object)));
                continue;
            };
            let differs = debt.sent != Some(digest);
            match at_hand.remove(&digest) {
                Some(record) => {
                    let fetched = match &record {
                        Record::Secret(secret) if debt.fetch => Some(secret.clone()),
                        _ => None,
                    };
                    events.extend(differs.then(|| Event::Apply(object.key.clone(), record)));
                    events.extend(fetched.map(|secret| Event::Fetched(object.key, secret)));
                }
                // Its document is broken or changing; the file's next event settles this.
                None if differs || debt.fetch => drop(self.debts.insert(object, debt)),
                None => {}
            }
        }
        events
    }

    /// Parses again the documents of fetched Secrets, and of objects whose rivals have gone.
    ///
    /// A document is recognised by its digest, so the rest of its file may be in any state.
    fn read_missing_records(&mut self) {
        let mut missing: BTreeMap<Location, HashSet<Digest>> = BTreeMap::new();
        for (object, debt) in &self.debts {
            if let Some((file, digest)) = self.definitions_of(object).last()
                && (debt.fetch || debt.sent != Some(digest))
                && !self.at_hand.contains_key(&digest)
            {
                missing.entry(file.clone()).or_default().insert(digest);
            }
        }
        for (file, objects) in missing {
            let texts: HashSet<_> = (self.files.get(&file).into_iter().flatten())
                .filter(|summary| summary.objects.iter().any(|(_, it)| objects.contains(it)))
                .map(|summary| summary.text)
                .collect();
            self.metrics.reads.inc();
            // The tree reports what is wrong with a file.
            let Ok(bytes) = disk::read(file.path()) else { continue };
            let Ok(text) = manifest::text(&bytes) else { continue };
            let mut parsed = Parsed::default();
            for document in manifest::documents(&text).filter(|it| texts.contains(&it.digest())) {
                self.metrics.documents.inc();
                if document.parse(&mut parsed).is_ok() {
                    self.at_hand.extend(parsed.objects.drain(..).map(|it| (it.digest, it.record)));
                }
            }
        }
    }
}
