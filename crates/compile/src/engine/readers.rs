//! Which units read which inputs.

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::NodeId;
use crate::store::Input;

#[derive(Default)]
pub(super) struct Readers {
    by_input: HashMap<Input, Set>,
}

/// Nearly every input has one reader, and a few have tens of thousands.
enum Set {
    One(NodeId),
    Many(Box<HashSet<NodeId>>),
}

impl Readers {
    pub fn add(&mut self, input: &Input, reader: NodeId) {
        let set = self.by_input.entry(input.clone()).or_insert(Set::One(reader));
        match set {
            Set::One(only) if *only == reader => {}
            Set::One(only) => *set = Set::Many(Box::new([*only, reader].into())),
            Set::Many(readers) => _ = readers.insert(reader),
        }
    }

    pub fn remove(&mut self, input: &Input, reader: NodeId) {
        let Entry::Occupied(mut entry) = self.by_input.entry(input.clone()) else { return };
        let emptied = match entry.get_mut() {
            Set::One(only) => *only == reader,
            Set::Many(readers) => readers.remove(&reader) && readers.is_empty(),
        };
        if emptied {
            entry.remove();
        }
    }

    pub fn any(&self, input: &Input) -> bool {
        self.by_input.contains_key(input)
    }

    /// In no particular order.
    pub fn of(&self, input: &Input) -> impl Iterator<Item = NodeId> + use<'_> {
        let (one, many) = match self.by_input.get(input) {
            None => (None, None),
            Some(Set::One(only)) => (Some(only), None),
            Some(Set::Many(readers)) => (None, Some(readers.iter())),
        };
        one.into_iter().chain(many.into_iter().flatten()).copied()
    }
}
