//! What is remembered of a file's content.

use isoline_base::{Kind, ObjectRef};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A hash of a document's text, or of an object's content.
pub type Digest = u64;

/// A hash of an object's kind, namespace and name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(pub u64);

impl Name {
    pub fn of(object: &ObjectRef) -> Self {
        let ObjectRef { kind, key } = object;
        let namespace = xxh3_64_with_seed(key.namespace.as_bytes(), *kind as u64);
        Self(xxh3_64_with_seed(key.name.as_bytes(), namespace))
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Definition {
    Admitted(ObjectRef, Digest),
    /// The sink has no use for it. It still overrides earlier definitions of its name.
    Refused(Kind, Name, Digest),
    /// Stands for a document without objects.
    Nothing,
}

impl Definition {
    pub fn name(&self) -> Option<Name> {
        match self {
            Self::Admitted(object, _) => Some(Name::of(object)),
            Self::Refused(_, name, _) => Some(*name),
            Self::Nothing => None,
        }
    }

    pub fn admitted(&self) -> Option<(&ObjectRef, Digest)> {
        if let Self::Admitted(object, digest) = self { Some((object, *digest)) } else { None }
    }
}

/// One definition in a document, which is not parsed again while its text stays the same.
#[derive(Clone)]
pub struct Entry {
    /// The digest of the document's text, in its first entry. The others have 0.
    text: Digest,
    pub definition: Definition,
}

const _: () = assert!(size_of::<Entry>() <= 40);

/// The form of a text's digest that [`documents`] gives.
pub fn tag(text: Digest) -> Digest {
    text.max(1)
}

/// Adds a document to the entries of a file.
pub fn append(entries: &mut Vec<Entry>, text: Digest, all: impl IntoIterator<Item = Definition>) {
    let mut all = all.into_iter();
    entries.push(Entry { text: tag(text), definition: all.next().unwrap_or(Definition::Nothing) });
    entries.extend(all.map(|definition| Entry { text: 0, definition }));
}

/// The entries of each document, with the [`tag`] of its text.
pub fn documents(entries: &[Entry]) -> impl Iterator<Item = (Digest, &[Entry])> {
    entries.chunk_by(|_, next| next.text == 0).map(|entries| (entries[0].text, entries))
}
