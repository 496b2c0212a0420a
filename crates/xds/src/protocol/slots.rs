//! Sets of slots: two bits a member when dense, and no allocation for a single one.

use smallvec::SmallVec;

/// Stands for one resource name of one type, for as long as anything mentions it.
pub type Slot = u32;

/// The non-zero words of a bitset, sorted by position.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlotSet(SmallVec<[(u32, u64); 1]>);

fn split(slot: Slot) -> (u32, u64) {
    (slot / 64, 1 << (slot % 64))
}

fn members(position: u32, mut bits: u64) -> impl Iterator<Item = Slot> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| position * 64 + bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(lowest)
    })
}

impl SlotSet {
    fn find(&self, position: u32) -> Result<usize, usize> {
        self.0.binary_search_by_key(&position, |word| word.0)
    }

    fn word(&self, position: u32) -> u64 {
        self.find(position).map_or(0, |at| self.0[at].1)
    }

    /// Sets `bits`, and says whether any was clear.
    fn set(&mut self, position: u32, bits: u64) -> bool {
        match self.find(position) {
            Ok(at) => {
                let before = self.0[at].1;
                self.0[at].1 |= bits;
                before != self.0[at].1
            }
            Err(at) => {
                self.0.insert(at, (position, bits));
                true
            }
        }
    }

    /// Clears `bits`, and says whether any was set.
    fn clear(&mut self, position: u32, bits: u64) -> bool {
        let Ok(at) = self.find(position) else { return false };
        let before = self.0[at].1;
        self.0[at].1 &= !bits;
        if self.0[at].1 == 0 {
            self.0.remove(at);
            self.trim();
        }
        before & bits != 0
    }

    fn trim(&mut self) {
        if self.0.spilled() && self.0.len() <= self.0.capacity() / 4 {
            self.0.shrink_to_fit();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.1.count_ones() as usize).sum()
    }

    pub fn contains(&self, slot: Slot) -> bool {
        let (position, bit) = split(slot);
        self.word(position) & bit != 0
    }

    pub fn insert(&mut self, slot: Slot) -> bool {
        let (position, bit) = split(slot);
        self.set(position, bit)
    }

    pub fn remove(&mut self, slot: Slot) -> bool {
        let (position, bit) = split(slot);
        self.clear(position, bit)
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.0.iter().flat_map(|&(position, bits)| members(position, bits))
    }

    /// The members of both sets, at the cost of the smaller.
    pub fn common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Slot> {
        let (small, large) =
            if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        small.0.iter().flat_map(|&(position, bits)| members(position, bits & large.word(position)))
    }

    /// The members that `other` lacks.
    pub fn without<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Slot> {
        self.0.iter().flat_map(|&(position, bits)| members(position, bits & !other.word(position)))
    }

    pub fn add_all(&mut self, other: &Self) {
        for &(position, bits) in &other.0 {
            self.set(position, bits);
        }
    }

    /// Costs the smaller of the two sets.
    pub fn remove_all(&mut self, other: &Self) {
        if other.0.len() < self.0.len() {
            for &(position, bits) in other.0.iter().rev() {
                self.clear(position, bits);
            }
        } else {
            self.0.retain(|word| {
                word.1 &= !other.word(word.0);
                word.1 != 0
            });
            self.trim();
        }
    }
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        for slot in slots {
            set.insert(slot);
        }
        set.0.shrink_to_fit();
        set
    }
}
