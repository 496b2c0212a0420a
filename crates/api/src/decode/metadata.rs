//! The `metadata` of any object.

use std::fmt;

use isoline_base::{Key, Revision, Str};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json::{Map, Text};
use super::{DecodeError, Decoded};
use crate::Record;
use crate::record::{Annotations, FieldFault, ForeignAnnotation, ForeignAnnotations};

/// The annotations that some kind keeps start with one of these.
const ANNOTATION_PREFIXES: [&str; 4] =
    [CONTOUR_PREFIX, "ingress.kubernetes.io/", "kubernetes.io/ingress.", TOPOLOGY_PREFIX];
/// Starts `topology-mode` and its older name, `topology-aware-hints`.
pub const TOPOLOGY_PREFIX: &str = "service.kubernetes.io/topology-";
pub const CONTOUR_PREFIX: &str = "projectcontour.io/";
/// In order of precedence.
const CLASS_ANNOTATIONS: [&str; 2] =
    ["projectcontour.io/ingress.class", "kubernetes.io/ingress.class"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
pub struct Metadata<'a> {
    name: Text<'a>,
    namespace: Text<'a>,
    pub uid: Text<'a>,
    resource_version: Text<'a>,
    generation: Option<i64>,
    creation_timestamp: Text<'a>,
    pub deletion_timestamp: Option<IgnoredAny>,
    pub labels: Map<Labels<'a>>,
    annotations: Map<KnownAnnotations<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Labels<'a> {
    #[serde(rename = "kubernetes.io/service-name")]
    pub service_name: Text<'a>,
}

impl Metadata<'_> {
    /// None if the object has no name.
    pub fn identity(&self) -> Option<Identity> {
        let namespace = if self.namespace.is_empty() { "default" } else { &self.namespace };
        Some(Identity {
            key: Key::new(namespace, self.name.intern_if_set()?),
            resource_version: self.resource_version.to_owned(),
            revision: self.revision(),
        })
    }

    pub fn revision(&self) -> Revision {
        let incarnation = match &*self.uid {
            "" => 0,
            uid => xxhash_rust::xxh3::xxh3_64(uid.as_bytes()),
        };
        Revision { incarnation, generation: self.generation.unwrap_or(0) }
    }

    /// In Unix seconds; 0 if it does not say.
    pub fn created(&self) -> Result<i64, FieldFault> {
        if self.creation_timestamp.is_empty() {
            return Ok(0);
        }
        self.creation_timestamp.parse().map(jiff::Timestamp::as_second).map_err(|_| {
            let message = "must be a time such as 2026-01-31T12:00:00Z";
            FieldFault::new("metadata.creationTimestamp", message)
        })
    }

    /// The ingress class of an object whose specification names `specified`.
    pub fn class(&self, specified: &str) -> Option<Str> {
        let find =
            |wanted: &&str| self.annotations.ours.iter().find(|(name, _)| **name == **wanted);
        // As in Contour, an empty first annotation hides the second but not the specification.
        let annotated = CLASS_ANNOTATIONS.iter().find_map(find);
        let annotated = annotated.and_then(|(_, class)| class.intern_if_set());
        annotated.or_else(|| (!specified.is_empty()).then(|| Str::new(specified)))
    }

    /// The known annotations whose names start with `prefix`.
    pub fn annotations(&self, prefix: &str) -> Annotations {
        let mut kept: Box<[_]> = (self.annotations.ours.iter())
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(name, value)| (name.intern(), value.intern()))
            .collect();
        kept.sort();
        Annotations(kept)
    }

    pub fn foreign(&self) -> ForeignAnnotations {
        ForeignAnnotations::new(self.annotations.foreign.iter().map(|name| &**name))
    }
}

/// Skips the others unread: one of them is often a copy of the whole object.
#[derive(Default)]
struct KnownAnnotations<'a> {
    ours: Vec<(Text<'a>, Text<'a>)>,
    /// The names of those for other controllers.
    foreign: Vec<Text<'a>>,
}

impl<'de: 'a, 'a> Deserialize<'de> for KnownAnnotations<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for KnownAnnotations<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(name) = entries.next_key::<Text>()? {
            if ForeignAnnotation::named(&name).is_some() {
                entries.next_value::<IgnoredAny>()?;
                self.foreign.push(name);
            } else if ANNOTATION_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                self.ours.push((name, entries.next_value()?));
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

/// All of a [`Decoded`] but the record.
pub struct Identity {
    key: Key,
    resource_version: String,
    pub revision: Revision,
}

impl Identity {
    /// Reads the identity of an object whatever else is wrong with it.
    pub fn salvage(json: &[u8]) -> Result<Self, DecodeError> {
        #[derive(Default, Deserialize)]
        #[serde(default, bound = "'de: 'a")]
        struct Object<'a> {
            metadata: Map<Fields<'a>>,
        }

        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
        struct Fields<'a> {
            name: Option<&'a RawValue>,
            namespace: Option<&'a RawValue>,
            uid: Option<&'a RawValue>,
            resource_version: Option<&'a RawValue>,
            generation: Option<&'a RawValue>,
        }

        fn read<'a, T: Deserialize<'a>>(field: Option<&'a RawValue>) -> Option<T> {
            serde_json::from_str(field.map_or("null", RawValue::get)).ok()
        }

        let Map::<Object>(Object { metadata: fields }) =
            serde_json::from_slice(json).map_err(|error| match error.is_data() {
                true => DecodeError::Name,
                false => DecodeError::Syntax { line: error.line(), column: error.column() },
            })?;
        let metadata = Metadata {
            name: read(fields.name).unwrap_or_default(),
            namespace: read(fields.namespace).ok_or(DecodeError::Namespace)?,
            uid: read(fields.uid).unwrap_or_default(),
            resource_version: read(fields.resource_version).unwrap_or_default(),
            generation: read(fields.generation),
            ..Metadata::default()
        };
        metadata.identity().ok_or(DecodeError::Name)
    }

    pub fn with(self, record: Record) -> Decoded {
        let Self { key, resource_version, revision } = self;
        Decoded { key, resource_version, revision, record }
    }
}
