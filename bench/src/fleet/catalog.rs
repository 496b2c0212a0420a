//! Numbers each name and each version of a resource, once for the whole fleet.

use std::num::NonZeroU32;
use std::ops::Index;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Type, needs};

/// A name among those of one type. They count up from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(pub u32);

/// One version of one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edition(NonZeroU32);

/// What is kept of an [`Edition`].
pub struct Known {
    pub name: Name,
    pub version: Box<[u8]>,
    /// What an Envoy that holds it subscribes to.
    pub needs: Box<[(Type, Name)]>,
}

/// A resource inside a response.
pub struct Sent<'a> {
    /// State-of-the-world responses leave it to the body.
    pub name: Option<&'a [u8]>,
    /// What Envoy will say that it holds. Empty where only the whole type has a version.
    pub version: &'a [u8],
    pub body: &'a [u8],
}

/// A resource with the very bytes that the server sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub kind: Type,
    pub name: String,
    pub body: Bytes,
}

#[derive(Default)]
pub struct Catalog {
    names: [Names; Type::ALL.len()],
    editions: Vec<Known>,
    by_digest: HashMap<u64, Edition>,
    /// Takes a copy of each new edition, if it is there.
    pub recording: Option<Vec<Recorded>>,
}

#[derive(Default)]
struct Names {
    texts: Vec<Arc<[u8]>>,
    by_text: HashMap<Arc<[u8]>, Name>,
}

impl Catalog {
    pub fn name(&mut self, kind: Type, text: &[u8]) -> Name {
        let Names { texts, by_text } = &mut self.names[kind as usize];
        by_text.get(text).copied().unwrap_or_else(|| {
            let (name, text) = (Name(texts.len() as u32), Arc::<[u8]>::from(text));
            texts.push(text.clone());
            by_text.insert(text, name);
            name
        })
    }

    pub fn text(&self, kind: Type, name: Name) -> &[u8] {
        &self.names[kind as usize].texts[name.0 as usize]
    }

    /// Looks inside a resource only the first time that any Envoy is sent it.
    pub fn learn(&mut self, kind: Type, sent: &Sent<'_>) -> Result<Edition> {
        let identity = xxh3_64_with_seed(sent.name.unwrap_or(sent.body), kind as u64);
        let digest = xxh3_64_with_seed(sent.version, identity);
        if let Some(&edition) = self.by_digest.get(&digest) {
            return Ok(edition);
        }
        let edition = self.add(kind, sent).with_context(|| {
            format!("{kind:?} `{}` is malformed", sent.name.unwrap_or_default().escape_ascii())
        })?;
        self.by_digest.insert(digest, edition);
        Ok(edition)
    }

    fn add(&mut self, kind: Type, &Sent { name, version, body }: &Sent<'_>) -> Result<Edition> {
        // Every type of resource has its name in field 1.
        let text = name.map_or_else(|| super::wire::pick(body, [1]).map(|[name]| name), Ok)?;
        let needs = needs::of(kind, text, body)?.into_iter();
        let needs = needs.map(|(kind, text)| (kind, self.name(kind, text))).collect();
        if let Some(recording) = &mut self.recording {
            let (name, body) = (str::from_utf8(text)?.into(), Bytes::copy_from_slice(body));
            recording.push(Recorded { kind, name, body });
        }
        let name = self.name(kind, text);
        self.editions.push(Known { name, version: version.into(), needs });
        Ok(Edition(u32::try_from(self.editions.len())?.try_into()?))
    }
}

impl Index<Edition> for Catalog {
    type Output = Known;

    fn index(&self, edition: Edition) -> &Known {
        &self.editions[edition.0.get() as usize - 1]
    }
}
