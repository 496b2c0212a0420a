//! The entries of every file, found by file or by an object's name.

use std::collections::BTreeMap;

use hashbrown::{HashSet, HashTable};

use super::entry::{Definition, Entry, Name};
use crate::location::Location;

#[derive(Default)]
pub struct Shelf {
    /// The last good content of each file, in no order.
    files: Vec<File>,
    numbers: BTreeMap<Location, u32>,
    /// The last definition of each name in each file.
    by_name: HashTable<Place>,
}

struct File {
    location: Location,
    entries: Box<[Entry]>,
}

/// Numbers take half the room of pointers, and no file within the size limit outgrows them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    file: u32,
    entry: u32,
}

impl Place {
    fn follow(self, files: &[File]) -> (&Location, &Definition) {
        let file = &files[self.file as usize];
        (&file.location, &file.entries[self.entry as usize].definition)
    }

    fn hash(self, files: &[File]) -> u64 {
        self.follow(files).1.name().map_or(0, |name| name.0)
    }
}

impl Shelf {
    /// Empty for an unknown file.
    pub fn entries(&self, file: &Location) -> &[Entry] {
        self.numbers.get(file).map_or(&[], |number| &self.files[*number as usize].entries)
    }

    pub fn files_within(&self, location: &Location) -> impl Iterator<Item = &Location> {
        location.among(&self.numbers)
    }

    /// One from each file that has any, in no order.
    pub fn definitions(&self, name: Name) -> impl Iterator<Item = (&Location, &Definition)> {
        let candidates = self.by_name.iter_hash(name.0).map(|place| place.follow(&self.files));
        candidates.filter(move |(_, definition)| definition.name() == Some(name))
    }

    /// Of the definitions of one object, the last wins.
    pub fn winner(&self, name: Name) -> Option<(&Location, &Definition)> {
        self.definitions(name).max_by_key(|(file, _)| *file)
    }

    pub fn put(&mut self, file: &Location, entries: Box<[Entry]>) {
        let number = *self.numbers.entry(file.clone()).or_insert_with(|| {
            self.files.push(File { location: file.clone(), entries: Box::default() });
            self.files.len() as u32 - 1
        });
        self.unindex(number);
        self.files[number as usize].entries = entries;
        self.index(number);
        self.release_spare_room();
    }

    pub fn remove(&mut self, file: &Location) {
        let Some(number) = self.numbers.remove(file) else { return };
        self.unindex(number);
        // The last file fills the gap.
        self.unindex(self.files.len() as u32 - 1);
        self.files.swap_remove(number as usize);
        if let Some(moved) = self.files.get(number as usize) {
            self.numbers.insert(moved.location.clone(), number);
            self.index(number);
        }
        self.release_spare_room();
    }

    fn index(&mut self, file: u32) {
        let mut seen = HashSet::new();
        for (name, place) in places(&self.files, file).rev().filter(|(name, _)| seen.insert(*name))
        {
            self.by_name.insert_unique(name.0, place, |place| place.hash(&self.files));
        }
    }

    fn unindex(&mut self, file: u32) {
        for (name, place) in places(&self.files, file) {
            if let Ok(found) = self.by_name.find_entry(name.0, |other| *other == place) {
                found.remove();
            }
        }
    }

    fn release_spare_room(&mut self) {
        if self.files.capacity() > 4 * self.files.len() {
            self.files.shrink_to(2 * self.files.len());
        }
        if self.by_name.num_buckets() > 4 * self.by_name.len().max(32) {
            self.by_name.shrink_to_fit(|place| place.hash(&self.files));
        }
    }
}

fn places(files: &[File], file: u32) -> impl DoubleEndedIterator<Item = (Name, Place)> {
    let entries = files[file as usize].entries.iter().enumerate();
    entries.filter_map(move |(entry, it)| {
        Some((it.definition.name()?, Place { file, entry: entry as u32 }))
    })
}
