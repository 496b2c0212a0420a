//! The resources, each under the slot of its name.

use std::fmt;
use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::{DefaultHashBuilder, HashTable};
use isoline_base::Str;
use isoline_resource::{Body, Change, Resource, ResourceId, ResourceType, Vary};
use strum::EnumCount;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::needs::Edit;
use super::slab::Slab;
use super::slots::{Slot, SlotSet};

/// A hash of a resource's bytes, equal in every process. Displays as it goes on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub(crate) u64);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Version {
    fn of(body: &Body, seed: u64) -> Self {
        if let (Some(flat), None) = (body.chunk(0), body.chunk(1)) {
            return Self(xxh3_64_with_seed(flat, seed));
        }
        let mut hasher = Xxh3::with_seed(seed);
        body.chunks().for_each(|chunk| hasher.update(chunk));
        Self(hasher.digest())
    }
}

/// When the cause of a change arrived, on the cache's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(NonZeroU64);

impl Stamp {
    pub fn new(time: Duration) -> Self {
        Self(NonZeroU64::MIN.saturating_add(time.as_nanos() as u64))
    }

    pub fn time(self) -> Duration {
        Duration::from_nanos(self.0.get() - 1)
    }
}

/// A change that has been hashed, which is done before taking the lock.
pub enum Prepared {
    /// An edit stands in for the resource's own list of needs.
    Put(Resource, Version, Option<Box<Edit>>),
    Remove(ResourceId),
}

impl From<Change> for Prepared {
    fn from(change: Change) -> Self {
        match change {
            Change::Put(resource) => {
                let seed = resource.vary.as_ref().map_or(0, |vary| vary.digest());
                let version = Version::of(&resource.body, seed);
                Self::Put(resource, version, None)
            }
            Change::Remove(id) => Self::Remove(id),
        }
    }
}

/// One version of one resource, shared by every response that carries it.
pub struct Entry {
    pub name: Str,
    pub version: Version,
    pub body: Body,
    pub needs: SlotSet,
    pub vary: Option<Arc<dyn Vary>>,
}

/// A name that a resource has, or that something mentions.
pub struct Row {
    pub name: Str,
    pub kind: ResourceType,
    pub entry: Option<Arc<Entry>>,
    /// When the cause of its last change arrived, if that is measured.
    pub since: Option<Stamp>,
    /// How many present resources need this one.
    users: u32,
}

/// What one change did.
pub struct Replaced {
    pub slot: Slot,
    pub kind: ResourceType,
    pub old: Option<Arc<Entry>>,
    /// Absent resources that lost their last user.
    pub orphans: Vec<Slot>,
}

/// The resources of one type, summed up.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: usize,
    /// The sum of their versions. A body includes its name, so no two resources can trade places.
    pub digest: u64,
    /// When the cause of the last change arrived.
    pub changed: Option<Stamp>,
}

impl Tally {
    fn replace(&mut self, old: Option<Version>, new: Option<Version>, since: Option<Stamp>) {
        self.count = self.count + usize::from(new.is_some()) - usize::from(old.is_some());
        let [old, new] = [old, new].map(|version| version.unwrap_or_default().0);
        self.digest = self.digest.wrapping_sub(old).wrapping_add(new);
        self.changed = self.changed.max(since);
    }
}

#[derive(Default)]
pub struct Store {
    rows: Slab<Row>,
    by_name: HashTable<Slot>,
    hasher: DefaultHashBuilder,
    /// Rows with no entry: the candidates of a sweep.
    vacant: SlotSet,
    /// The sum of their [`weight`]s.
    vacant_bytes: usize,
    /// The rows with an entry, by type.
    present: [SlotSet; ResourceType::COUNT],
    tallies: [Tally; ResourceType::COUNT],
}

impl Store {
    pub fn row(&self, slot: Slot) -> Option<&Row> {
        self.rows.get(slot)
    }

    pub fn rows(&self) -> impl Iterator<Item = (Slot, &Row)> {
        self.rows.iter()
    }

    /// Every slot in use is below this.
    pub fn end(&self) -> Slot {
        self.rows.end()
    }

    pub fn tally(&self, kind: ResourceType) -> Tally {
        self.tallies[kind as usize]
    }

    pub fn entry(&self, slot: Slot) -> Option<&Arc<Entry>> {
        self.row(slot)?.entry.as_ref()
    }

    pub fn name(&self, slot: Slot) -> Str {
        self.row(slot).map(|row| row.name.clone()).unwrap_or_default()
    }

    pub fn kind(&self, slot: Slot) -> Option<ResourceType> {
        self.row(slot).map(|row| row.kind)
    }

    pub fn is_needed(&self, slot: Slot) -> bool {
        self.row(slot).is_some_and(|row| row.users > 0)
    }

    pub fn present(&self, kind: ResourceType) -> &SlotSet {
        &self.present[kind as usize]
    }

    pub fn find(&self, kind: ResourceType, name: &Str) -> Option<Slot> {
        let matches = |row: &Row| row.kind == kind && row.name == *name;
        let hash = self.hasher.hash_one((kind, name));
        self.by_name.find(hash, |&slot| self.row(slot).is_some_and(matches)).copied()
    }

    /// The slot of a name, made if need be. It lasts until a sweep finds it unmentioned.
    pub fn slot(&mut self, kind: ResourceType, name: &Str) -> Slot {
        if let Some(slot) = self.find(kind, name) {
            return slot;
        }
        let row = Row { name: name.clone(), kind, entry: None, since: None, users: 0 };
        if self.by_name.len() == self.by_name.capacity() {
            self.reindex();
        }
        let slot = self.rows.insert(row);
        let hash = |slot: &Slot| hash_of(&self.rows, &self.hasher, *slot);
        self.by_name.insert_unique(hash(&slot), slot, hash);
        self.vacant.insert(slot);
        self.vacant_bytes += weight(name);
        slot
    }

    /// Whether slots for `names` would keep the names that no resource has within `most` bytes.
    pub fn has_room<'a>(
        &self,
        kind: ResourceType,
        names: impl Iterator<Item = &'a Str> + Clone,
        most: usize,
    ) -> bool {
        let room = most.saturating_sub(self.vacant_bytes);
        let new = names.clone().filter(|name| self.find(kind, name).is_none());
        // The first sum saves the lookups.
        names.map(weight).sum::<usize>() <= room || new.map(weight).sum::<usize>() <= room
    }

    /// Left to itself the table would double once removals have used up its free cells.
    fn reindex(&mut self) {
        let hash = |slot: &Slot| hash_of(&self.rows, &self.hasher, *slot);
        self.by_name = HashTable::with_capacity(self.by_name.len() + self.by_name.len() / 8 + 1);
        for (slot, _) in self.rows.iter() {
            self.by_name.insert_unique(hash(&slot), slot, hash);
        }
    }

    /// Applies `change`, or hands it back if it changes nothing.
    pub fn apply(&mut self, change: Prepared, since: Option<Stamp>) -> Result<Replaced, Prepared> {
        let (id, version) = match &change {
            Prepared::Put(resource, version, _) => (&resource.id, Some(*version)),
            Prepared::Remove(id) => (id, None),
        };
        let known = self.find(id.kind, &id.name).and_then(|slot| self.entry(slot));
        let known = known.map(|entry| entry.version);
        if known == version {
            return Err(change);
        }
        self.tallies[id.kind as usize].replace(known, version, since);
        let (kind, slot, bytes) = (id.kind, self.slot(id.kind, &id.name), weight(&id.name));
        let new = match change {
            Prepared::Put(Resource { id, body, needs, vary }, version, edit) => {
                let needs = match edit {
                    Some(edit) => self.edited_needs(slot, &edit),
                    None => self.slots(&needs),
                };
                self.present[kind as usize].insert(slot);
                self.vacant_bytes -= if self.vacant.remove(slot) { bytes } else { 0 };
                Some(Arc::new(Entry { name: id.name, version, body, needs, vary }))
            }
            Prepared::Remove(_) => {
                self.present[kind as usize].remove(slot);
                self.vacant_bytes += if self.vacant.insert(slot) { bytes } else { 0 };
                None
            }
        };
        let row = self.rows.get_mut(slot);
        let old = row.and_then(|row| {
            row.since = since;
            std::mem::replace(&mut row.entry, new.clone())
        });
        let orphans = self.count_users(old.as_deref(), new.as_deref());
        Ok(Replaced { slot, kind, old, orphans })
    }

    fn slots<'a>(&mut self, ids: impl IntoIterator<Item = &'a ResourceId>) -> SlotSet {
        ids.into_iter().map(|id| self.slot(id.kind, &id.name)).collect()
    }

    fn edited_needs(&mut self, slot: Slot, edit: &Edit) -> SlotSet {
        let Some(base) = self.entry(slot).filter(|entry| entry.version == edit.base) else {
            return self.slots(edit.all.iter());
        };
        let mut needs = base.needs.clone();
        needs.remove_all(&self.slots(&edit.dropped));
        needs.add_all(&self.slots(&edit.added));
        needs
    }

    fn count_users(&mut self, old: Option<&Entry>, new: Option<&Entry>) -> Vec<Slot> {
        let none = SlotSet::default();
        let [old, new] = [old, new].map(|entry| entry.map_or(&none, |entry| &entry.needs));
        for slot in new.without(old) {
            if let Some(row) = self.rows.get_mut(slot) {
                row.users += 1;
            }
        }
        let is_orphaned = |slot: &Slot| {
            self.rows.get_mut(*slot).is_some_and(|row| {
                row.users -= 1;
                row.users == 0 && row.entry.is_none()
            })
        };
        old.without(new).filter(is_orphaned).collect()
    }

    /// The slots that no resource has or needs.
    pub fn unused(&self) -> impl Iterator<Item = Slot> {
        self.vacant.iter().filter(|&slot| !self.is_needed(slot))
    }

    /// Frees slots that nothing mentions any more.
    pub fn free(&mut self, slots: &SlotSet) {
        for slot in slots.iter() {
            let hash = hash_of(&self.rows, &self.hasher, slot);
            if let Ok(found) = self.by_name.find_entry(hash, |&known| known == slot) {
                found.remove();
            }
            self.vacant_bytes -= self.row(slot).map_or(0, |row| weight(&row.name));
            self.rows.remove(slot);
        }
        self.vacant.remove_all(slots);
        if self.by_name.len() < self.by_name.capacity() / 4 {
            self.reindex();
        }
    }
}

/// About what a row costs.
fn weight(name: &Str) -> usize {
    name.len() + 128
}

fn hash_of(rows: &Slab<Row>, hasher: &DefaultHashBuilder, slot: Slot) -> u64 {
    rows.get(slot).map_or(0, |row| hasher.hash_one((row.kind, &row.name)))
}
