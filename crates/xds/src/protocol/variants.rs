//! The bytes that one audience gets for a resource.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use isoline_base::{Place, Str};
use isoline_resource::{Audience, Body};
use xxhash_rust::xxh3::Xxh3;

use super::slots::Slot;
use super::store::{Entry, Version};

/// A resource as one Envoy gets it.
#[derive(Clone)]
pub struct Item {
    pub entry: Arc<Entry>,
    variant: Option<Arc<Variant>>,
}

struct Variant {
    audience: Audience,
    version: Version,
    /// Encoded by the first stream that writes it, outside the cache's lock.
    body: OnceLock<Body>,
}

impl Item {
    pub fn plain(entry: Arc<Entry>) -> Self {
        Self { entry, variant: None }
    }

    pub fn name(&self) -> &Str {
        &self.entry.name
    }

    pub fn version(&self) -> Version {
        self.variant.as_ref().map_or(self.entry.version, |variant| variant.version)
    }

    pub fn body(&self) -> &Body {
        match (&self.variant, &self.entry.vary) {
            (Some(variant), Some(vary)) => {
                variant.body.get_or_init(|| vary.encode(&self.entry.body, &variant.audience))
            }
            _ => &self.entry.body,
        }
    }
}

/// The version that `audience` sees, known without encoding anything.
pub fn version_for(entry: &Entry, audience: &Audience) -> Version {
    variant_of(entry, audience).map_or(entry.version, |(_, version)| version)
}

fn variant_of(entry: &Entry, audience: &Audience) -> Option<(Audience, Version)> {
    let variant = entry.vary.as_ref()?.variant(audience)?;
    let mut hasher = Xxh3::new();
    // By content, since a `Str` hashes by its address.
    let Audience { transport, place: Place { zone, node } } = &variant;
    (entry.version, transport, zone.as_deref(), node.as_deref()).hash(&mut hasher);
    // Another release may derive other bytes from the same body.
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    Some((variant, Version(hasher.finish())))
}

/// The variants of current resources, kept while a peer that used them is connected.
#[derive(Default)]
pub struct Variants {
    by_audience: HashMap<Audience, Shelf>,
}

#[derive(Default)]
struct Shelf {
    peers: usize,
    by_slot: BTreeMap<Slot, Arc<Variant>>,
}

impl Variants {
    /// `entry` for `audience`. `used` lists the shelves that the asking peer keeps alive.
    pub fn item(
        &mut self,
        current_slot: Option<Slot>,
        entry: Arc<Entry>,
        audience: &Audience,
        used: &mut Vec<Audience>,
    ) -> Item {
        let Some((audience, version)) = variant_of(&entry, audience) else {
            return Item::plain(entry);
        };
        let new =
            || Arc::new(Variant { audience: audience.clone(), version, body: OnceLock::new() });
        let Some(slot) = current_slot else {
            return Item { entry, variant: Some(new()) };
        };
        let shelf = self.by_audience.entry(audience.clone()).or_default();
        if !used.contains(&audience) {
            used.push(audience.clone());
            shelf.peers += 1;
        }
        Item { entry, variant: Some(shelf.by_slot.entry(slot).or_insert_with(new).clone()) }
    }

    pub fn evict(&mut self, slot: Slot) {
        for shelf in self.by_audience.values_mut() {
            shelf.by_slot.remove(&slot);
        }
    }

    pub fn release(&mut self, used: &[Audience]) {
        self.by_audience.retain(|audience, shelf| {
            shelf.peers -= usize::from(used.contains(audience));
            shelf.peers > 0
        });
    }
}
