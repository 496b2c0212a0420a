//! Every object that was read, as it was written.

use std::collections::BTreeMap;

use isoline_api::Record;
use isoline_api::httpproxy::Spec;
use isoline_api::record::{FieldFault, Secret};
use isoline_base::{Key, Kind, ObjectRef, Str};
use isoline_compile::Settings;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::world::{Sighting, Source};

/// Where an object starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// An index into the world's files.
    pub file: usize,
    pub offset: usize,
}

pub struct Entry {
    /// As much of it as can be read. A Secret from a cluster has no data.
    pub record: Record,
    /// Its fields that are unknown or cannot be read.
    pub faults: Vec<FieldFault>,
    /// The paths of unknown fields that do no harm.
    pub ignored: Vec<String>,
    /// Whether faults keep `record` from the compiler.
    pub is_salvaged: bool,
    pub is_admitted: bool,
    /// Set if it is from a file.
    pub origin: Option<Origin>,
    /// Set if it is from a cluster, and of a kind that gets a verdict.
    pub stored: Option<Box<Stored>>,
}

/// What a cluster holds of an object, beyond its record.
pub struct Stored {
    /// An object with only its `spec`, to find fields in.
    pub json: String,
    /// `status.currentStatus`, unless that is of an earlier generation.
    pub standing: Option<Str>,
}

pub struct Inventory {
    settings: Settings,
    entries: BTreeMap<ObjectRef, Entry>,
    /// Definitions that a later and different one has overridden.
    pub overridden: Vec<(ObjectRef, Origin)>,
}

impl Inventory {
    pub fn new(settings: Settings) -> Self {
        Self { settings, entries: BTreeMap::new(), overridden: Vec::new() }
    }

    pub fn note(&mut self, sighting: &Sighting<'_>) {
        let &Sighting { key, record, source, written, .. } = sighting;
        let salvaged = written.and_then(|it| it.salvaged.as_deref());
        let (record, more) = salvaged.map_or((record, &[][..]), |(record, all)| (record, all));
        let mut entry = Entry {
            record: record.clone(),
            faults: [more, record.faults()].concat(),
            ignored: written.map(|it| it.ignored.clone()).unwrap_or_default(),
            is_salvaged: salvaged.is_some(),
            is_admitted: self.settings.admits(key, record),
            origin: None,
            stored: None,
        };
        match (source, &mut entry.record) {
            (Source::File(place), _) => {
                entry.origin = written.map(|it| Origin { file: place.file, offset: it.offset });
            }
            (Source::Cluster(_), Record::Secret(secret)) => *secret = Secret::default(),
            (Source::Cluster(json), _) if entry.is_admitted && record.kind() < Kind::Namespace => {
                entry.stored = Stored::read(json).map(Box::new);
            }
            (Source::Cluster(_), _) => {}
        }
        let object = ObjectRef::new(record.kind(), key.clone());
        let earlier = self.entries.insert(object.clone(), entry);
        let lost = earlier.filter(|earlier| earlier.record != *record).and_then(|it| it.origin);
        self.overridden.extend(lost.map(|origin| (object, origin)));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, object: &ObjectRef) -> Option<&Entry> {
        self.entries.get(object)
    }

    pub fn record(&self, kind: Kind, key: &Key) -> Option<&Record> {
        self.get(&ObjectRef::new(kind, key.clone())).map(|entry| &entry.record)
    }

    pub fn all(&self) -> impl Iterator<Item = (&ObjectRef, &Entry)> {
        self.entries.iter()
    }

    /// Those that the settings do not make count as absent.
    pub fn admitted(&self) -> impl Iterator<Item = (&ObjectRef, &Entry)> {
        self.all().filter(|(_, entry)| entry.is_admitted)
    }

    /// The admitted HTTPProxies, unpacked one by one.
    pub fn proxies(&self) -> impl Iterator<Item = (&ObjectRef, Spec)> {
        self.admitted().filter_map(|(object, entry)| Some((object, entry.proxy()?)))
    }

    /// The names of the objects of `kind` in `namespace`, sorted.
    pub fn names<'a>(&'a self, kind: Kind, namespace: &'a Str) -> impl Iterator<Item = &'a str> {
        let first = ObjectRef::new(kind, Key::new(namespace.clone(), ""));
        self.entries.range(first..).map_while(move |(object, _)| {
            (object.kind == kind && object.key.namespace == *namespace).then_some(&*object.key.name)
        })
    }
}

impl Entry {
    pub fn proxy(&self) -> Option<Spec> {
        if let Record::HttpProxy(proxy) = &self.record { Some(proxy.spec.unpack()) } else { None }
    }
}

impl Stored {
    fn read(json: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Object<'a> {
            metadata: Generation,
            #[serde(borrow)]
            spec: &'a RawValue,
            #[serde(default)]
            status: Status,
        }

        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Status {
            current_status: Option<Str>,
            conditions: Vec<Generation>,
        }

        #[derive(Deserialize, PartialEq)]
        struct Generation {
            #[serde(alias = "observedGeneration")]
            generation: Option<i64>,
        }

        let Object { metadata, spec, status } = serde_json::from_slice(json).ok()?;
        let is_current = status.conditions.contains(&metadata);
        let standing = status.current_status.filter(|_| is_current);
        Some(Self { json: format!(r#"{{"spec":{spec}}}"#), standing })
    }
}
