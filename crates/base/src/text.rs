//! One interned, pointer-sized string type.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::Deref;
use std::sync::LazyLock;

use arcstr::ArcStr;
use hashbrown::HashTable;
use parking_lot::Mutex;

/// Shards keep a rehash short, since the endpoint lane may be waiting for the same lock.
const SHARDS: usize = 64;
/// The table's reference plus one holder's.
const LAST_HOLDER: Option<usize> = Some(2);
/// A shard with more slots than this for each string shrinks.
const MOST_SLOTS_EACH: usize = 4;

struct Interner {
    hasher: RandomState,
    shards: [Mutex<HashTable<ArcStr>>; SHARDS],
}

static INTERNER: LazyLock<Interner> = LazyLock::new(|| Interner {
    hasher: RandomState::new(),
    shards: std::array::from_fn(|_| Mutex::default()),
});

impl Interner {
    fn hash(&self, text: &str) -> u64 {
        self.hasher.hash_one(text)
    }

    fn locate(&self, text: &str) -> (u64, &Mutex<HashTable<ArcStr>>) {
        let hash = self.hash(text);
        // The table itself uses the lowest and the highest bits.
        (hash, &self.shards[(hash >> 32) as usize % SHARDS])
    }

    /// Sizes a shard for what it holds. Left to itself it would never shrink, and would double
    /// whenever removals had used up its free slots.
    fn rebuild(&self, table: &mut HashTable<ArcStr>) {
        let room = HashTable::with_capacity(table.len() + table.len() / 8 + 1);
        for known in std::mem::replace(table, room) {
            // Two holders that drop at the same instant each leave the entry to the other.
            if ArcStr::strong_count(&known) != Some(1) {
                table.insert_unique(self.hash(&known), known, |known| self.hash(known));
            }
        }
    }
}

/// An immutable string, stored once however many hold it and freed with its last holder.
///
/// Equality and hashing go by address; ordering goes by content. The iteration order of a hash map
/// keyed by `Str` therefore differs between processes and must never reach any output.
#[derive(Clone)]
pub struct Str(ArcStr);

impl Str {
    /// Interns `text`.
    pub fn new(text: &str) -> Self {
        if text.is_empty() {
            return Self::default();
        }
        let (hash, shard) = INTERNER.locate(text);
        let mut table = shard.lock();
        if let Some(known) = table.find(hash, |known| known == text) {
            return Self(known.clone());
        }
        if table.len() == table.capacity() {
            INTERNER.rebuild(&mut table);
        }
        let new = ArcStr::from(text);
        table.insert_unique(hash, new.clone(), |known| INTERNER.hash(known));
        Self(new)
    }

    /// The interned copy of `text`, if anything holds one. For looking up untrusted names.
    pub fn existing(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::default());
        }
        let (hash, shard) = INTERNER.locate(text);
        shard.lock().find(hash, |known| known == text).cloned().map(Self)
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Drop for Str {
    fn drop(&mut self) {
        if ArcStr::strong_count(&self.0) != LAST_HOLDER {
            return;
        }
        let (hash, shard) = INTERNER.locate(&self.0);
        let mut table = shard.lock();
        // Someone may have interned the same text while we waited for the lock.
        if ArcStr::strong_count(&self.0) == LAST_HOLDER
            && let Ok(entry) = table.find_entry(hash, |known| ArcStr::ptr_eq(known, &self.0))
        {
            entry.remove();
            if table.num_buckets() > MOST_SLOTS_EACH * (table.len() + 2) {
                INTERNER.rebuild(&mut table);
            }
        }
    }
}

impl Default for Str {
    fn default() -> Self {
        // One static, so that every empty string has the same address.
        static EMPTY: ArcStr = ArcStr::new();
        Self(EMPTY.clone())
    }
}

impl Deref for Str {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Str {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Str {
    fn eq(&self, other: &Self) -> bool {
        ArcStr::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Str {}

impl PartialEq<&str> for Str {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.0.as_ptr().addr());
    }
}

impl Ord for Str {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other.as_str()) }
    }
}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl serde::Serialize for Str {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Str {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl serde::de::Visitor<'_> for Visitor {
            type Value = Str;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Str, E> {
                Ok(Str::new(text))
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}

impl schemars::JsonSchema for Str {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_texts_share_one_allocation() {
        assert_eq!(Str::new("shared").as_ptr(), Str::from(String::from("shared")).as_ptr());
        assert_eq!(Str::new(""), Str::default());
        assert_ne!(Str::new("a"), Str::new("b"));
        assert_eq!(size_of::<Option<Str>>(), size_of::<usize>());
    }

    #[test]
    fn a_text_is_freed_with_its_last_holder() {
        let first = Str::new("short-lived");
        let second = first.clone();
        drop(first);
        assert!(Str::existing("short-lived").is_some());
        drop(second);
        assert!(Str::existing("short-lived").is_none());
    }

    #[test]
    fn holders_stay_equal_while_other_threads_intern_and_drop() {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for round in 0..20_000 {
                        let text = format!("contended-{}", round % 3);
                        assert_eq!(Str::new(&text), Str::new(&text));
                    }
                });
            }
        });
    }
}
