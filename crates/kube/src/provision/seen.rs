//! The leader's copy of the objects that Isoline has made.

use std::sync::Arc;

use hashbrown::HashMap;
use isoline_base::{Key, Str};
use parking_lot::Mutex;
use serde_json::Value;

use super::manifest::Part;
use super::mark::Mark;
use super::{Provisioner, Setback, not_permitted, parse, text};
use crate::source::{Consumer, Reader};

/// As JSON, which is a fraction of the size of a tree.
type Objects = HashMap<Key, Box<[u8]>>;

/// What each watch has shown. A watch covers one part, in one namespace or in all.
#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<(Part, Option<Str>), Shelf>>);

enum Shelf {
    Unlisted,
    Forbidden,
    Listed(Objects),
}

impl Seen {
    /// The object of each part, in the order of [`Part::ALL`], once all four have been listed.
    pub fn objects(&self, name: &Key) -> Result<[Option<Value>; 4], Setback> {
        let shelves = self.0.lock();
        let mut found = [const { None }; 4];
        let mut complete = true;
        for (part, found) in Part::ALL.into_iter().zip(&mut found) {
            let own = shelves.get_key_value(&(part, Some(name.namespace.clone())));
            match own.or_else(|| shelves.get_key_value(&(part, None))) {
                Some((_, Shelf::Listed(objects))) => {
                    *found = objects.get(name).and_then(|json| parse(json).ok());
                }
                Some(((_, namespace), Shelf::Forbidden)) => {
                    let resource = part.resource(namespace.clone());
                    return Err(Setback::Lasting(not_permitted("list and watch", &resource)));
                }
                _ => complete = false,
            }
        }
        if complete { Ok(found) } else { Err(Setback::Passing) }
    }
}

/// Keeps one shelf of [`Seen`] current.
pub(super) struct Observer {
    provisioner: Arc<Provisioner>,
    seen: Arc<Seen>,
    shelf: (Part, Option<Str>),
    listed: Objects,
}

impl Observer {
    pub fn new(provisioner: Arc<Provisioner>, seen: Arc<Seen>, shelf: (Part, Option<Str>)) -> Self {
        seen.0.lock().insert(shelf.clone(), Shelf::Unlisted);
        Self { provisioner, seen, shelf, listed: Objects::new() }
    }

    /// The object's name, and what to keep of it if it is ours.
    fn digest(&self, json: &[u8]) -> Option<(Key, Option<Box<[u8]>>)> {
        let mut object = parse(json).ok()?;
        object["metadata"].as_object_mut()?.remove("managedFields");
        let name =
            Key::new(text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        let ours = Mark::on(&object, &self.provisioner.controller).is_some();
        Some((name, ours.then(|| object.to_string().as_bytes().into())))
    }

    fn set(&self, name: Key, json: Option<Box<[u8]>>) {
        if let Some(Shelf::Listed(objects)) = self.seen.0.lock().get_mut(&self.shelf) {
            match json {
                Some(json) => objects.insert(name.clone(), json),
                None => objects.remove(&name),
            };
        }
        self.provisioner.fleets.dirty.add([name]);
    }
}

impl Reader for Observer {
    fn begin_list(&mut self) {
        self.listed.clear();
    }

    fn listed(&mut self, json: &[u8]) {
        if let Some((name, Some(json))) = self.digest(json) {
            self.listed.insert(name, json);
        }
    }
}

impl Consumer for Observer {
    fn end_list(&mut self) {
        let listed = std::mem::take(&mut self.listed);
        let mut names: Vec<_> = listed.keys().cloned().collect();
        let before = self.seen.0.lock().insert(self.shelf.clone(), Shelf::Listed(listed));
        let fleets = &self.provisioner.fleets;
        match before {
            Some(Shelf::Listed(before)) => names.extend(before.into_keys()),
            _ => fleets.stir_all(),
        }
        fleets.dirty.add(names);
    }

    fn changed(&mut self, json: &[u8]) -> Option<String> {
        let (name, json) = self.digest(json)?;
        self.set(name, json);
        None
    }

    fn deleted(&mut self, name: Key) {
        self.set(name, None);
    }

    fn flush(&mut self) {}

    fn holds_objects(&self) -> bool {
        false
    }

    /// Goes on asking, since the role may yet be granted.
    fn does_without(&mut self) -> bool {
        let mut shelves = self.seen.0.lock();
        // A list that no watch may follow is kept: the watcher will not list again.
        if let Some(shelf @ Shelf::Unlisted) = shelves.get_mut(&self.shelf) {
            *shelf = Shelf::Forbidden;
            drop(shelves);
            self.provisioner.fleets.stir_all();
        }
        false
    }
}
