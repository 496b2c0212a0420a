//! Sets of slots: under two bits a member when dense, and no allocation for a single one.

use std::sync::Arc;
use std::{fmt, slice};

/// Stands for one resource name of one type, for as long as anything mentions it.
pub type Slot = u32;

/// The non-zero words of a bitset, sorted by position. Clones share them until one changes.
#[derive(Clone)]
pub struct SlotSet(Words);

#[derive(Clone)]
enum Words {
    /// Also the empty set, with no bits.
    One(Word),
    Many(Arc<Vec<Word>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
struct Word {
    position: u32,
    bits: u64,
}

const EMPTY: Word = Word { position: 0, bits: 0 };

/// The position of the word that holds `slot`, and its bit there.
pub fn split(slot: Slot) -> (u32, u64) {
    (slot / 64, 1 << (slot % 64))
}

fn members(position: u32, mut bits: u64) -> impl Iterator<Item = Slot> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| position * 64 + bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// Grows by a quarter, not twofold: every Envoy has several of these.
pub fn insert_tightly<T>(list: &mut Vec<T>, at: usize, value: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(list.len() / 4 + 2);
    }
    list.insert(at, value);
}

pub fn trim<T>(list: &mut Vec<T>) {
    if list.len() <= list.capacity() / 4 {
        list.shrink_to_fit();
    }
}

fn find(words: &[Word], position: u32) -> Result<usize, usize> {
    words.binary_search_by_key(&position, |word| word.position)
}

impl SlotSet {
    fn words(&self) -> &[Word] {
        match &self.0 {
            Words::One(Word { bits: 0, .. }) => &[],
            Words::One(word) => slice::from_ref(word),
            Words::Many(words) => words,
        }
    }

    fn word(&self, position: u32) -> u64 {
        let words = self.words();
        find(words, position).map_or(0, |at| words[at].bits)
    }

    /// Replaces the word at `position` by what `edit` makes of it, and says whether that differs.
    fn update(&mut self, position: u32, edit: impl FnOnce(u64) -> u64) -> bool {
        let found = find(self.words(), position);
        let before = found.map_or(0, |at| self.words()[at].bits);
        let new = Word { position, bits: edit(before) };
        if before == { new.bits } {
            return false;
        }
        match (&mut self.0, found) {
            (Words::One(word), Ok(_)) | (Words::One(word @ Word { bits: 0, .. }), _) => *word = new,
            (Words::One(word), Err(at)) => {
                let both = if at == 0 { vec![new, *word] } else { vec![*word, new] };
                self.0 = Words::Many(Arc::new(both));
            }
            (Words::Many(words), Err(at)) => insert_tightly(Arc::make_mut(words), at, new),
            (Words::Many(words), Ok(at)) if new.bits != 0 => Arc::make_mut(words)[at] = new,
            (Words::Many(words), Ok(at)) => {
                Arc::make_mut(words).remove(at);
                self.trim();
            }
        }
        true
    }

    fn trim(&mut self) {
        match &mut self.0 {
            Words::Many(words) if words.len() > 1 => trim(Arc::make_mut(words)),
            Words::Many(words) => self.0 = Words::One(words.first().copied().unwrap_or(EMPTY)),
            Words::One(_) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words().is_empty()
    }

    pub fn len(&self) -> usize {
        self.words().iter().map(|word| word.bits.count_ones() as usize).sum()
    }

    pub fn contains(&self, slot: Slot) -> bool {
        let (position, bit) = split(slot);
        self.word(position) & bit != 0
    }

    pub fn insert(&mut self, slot: Slot) -> bool {
        let (position, bit) = split(slot);
        self.update(position, |bits| bits | bit)
    }

    pub fn remove(&mut self, slot: Slot) -> bool {
        let (position, bit) = split(slot);
        self.update(position, |bits| bits & !bit)
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.words().iter().flat_map(|word| members(word.position, word.bits))
    }

    /// The members of both sets, at the cost of the smaller.
    pub fn common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Slot> {
        let is_smaller = self.words().len() <= other.words().len();
        let (small, large) = if is_smaller { (self, other) } else { (other, self) };
        let both = |&Word { position, bits }| members(position, bits & large.word(position));
        small.words().iter().flat_map(both)
    }

    /// The members that `other` lacks.
    pub fn without<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Slot> {
        let rest = |&Word { position, bits }| members(position, bits & !other.word(position));
        self.words().iter().flat_map(rest)
    }

    pub fn add_all(&mut self, other: &Self) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        for word in other.words() {
            self.update(word.position, |bits| bits | word.bits);
        }
    }

    /// Costs the smaller of the two sets.
    pub fn remove_all(&mut self, other: &Self) {
        if self.common(other).next().is_none() {
            return;
        }
        match &mut self.0 {
            Words::One(word) => word.bits &= !other.word(word.position),
            Words::Many(words) if words.len() <= 4 * other.words().len() => {
                Arc::make_mut(words).retain_mut(|word| {
                    word.bits &= !other.word(word.position);
                    word.bits != 0
                });
                self.trim();
            }
            Words::Many(_) => {
                for word in other.words().iter().rev() {
                    self.update(word.position, |bits| bits & !word.bits);
                }
            }
        }
    }
}

impl Default for SlotSet {
    fn default() -> Self {
        Self(Words::One(EMPTY))
    }
}

impl PartialEq for SlotSet {
    fn eq(&self, other: &Self) -> bool {
        self.words() == other.words()
    }
}

impl fmt::Debug for SlotSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        for slot in slots {
            set.insert(slot);
        }
        if let Words::Many(words) = &mut set.0 {
            Arc::make_mut(words).shrink_to_fit();
        }
        set
    }
}
