//! Which units read which inputs.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use isoline_base::{Key, Table};

use super::NodeId;
use crate::store::Input;

/// Stands for an input in a third of its size: a hash under a key that nobody else knows. If two
/// inputs ever shared one, a unit would be compiled once too often, and to the same outcome.
///
/// In halves, so that a node's number fits beside it without padding.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Mark([u32; 2]);

#[derive(Default)]
pub(super) struct Readers {
    hasher: RandomState,
    reads: BTreeSet<(Mark, NodeId)>,
    /// The parts of Secrets that have a reader, to name each Secret when a part loses its last.
    secrets: Table<Mark, Key>,
}

impl Readers {
    /// Makes `reader` a reader of `inputs` in place of `marks`, which it updates. Returns the
    /// Secrets of which this leaves a part unread.
    pub fn replace(
        &mut self,
        reader: NodeId,
        marks: &mut Box<[Mark]>,
        inputs: Vec<Input>,
    ) -> Vec<Key> {
        let mut new: Vec<_> = inputs.into_iter().map(|input| self.add(input, reader)).collect();
        new.sort_unstable();
        new.dedup();
        let mut unread = Vec::new();
        for &mark in marks.iter().filter(|mark| new.binary_search(mark).is_err()) {
            self.reads.remove(&(mark, reader));
            if self.of_mark(mark).next().is_none() {
                unread.extend(self.secrets.remove(&mark));
            }
        }
        *marks = new.as_slice().into();
        unread
    }

    pub fn any(&self, input: &Input) -> bool {
        self.of(input).next().is_some()
    }

    pub fn of(&self, input: &Input) -> impl Iterator<Item = NodeId> + use<'_> {
        self.of_mark(self.mark(input))
    }

    fn of_mark(&self, mark: Mark) -> impl Iterator<Item = NodeId> + use<'_> {
        self.reads.range((mark, NodeId::MIN)..=(mark, NodeId::MAX)).map(|&(_, reader)| reader)
    }

    fn add(&mut self, input: Input, reader: NodeId) -> Mark {
        let mark = self.mark(&input);
        self.reads.insert((mark, reader));
        if let Input::Secret(_, key) = input {
            self.secrets.insert(mark, key);
        }
        mark
    }

    fn mark(&self, input: &Input) -> Mark {
        let hash = self.hasher.hash_one(input);
        Mark([(hash >> 32) as u32, hash as u32])
    }
}
