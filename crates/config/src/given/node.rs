//! Values as they were written.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Where it was written: a flag, or a key with its line. Empty if only its fields were.
    pub place: String,
    /// A scalar's spelling, since `1.10` and `yes` may both be meant as text.
    pub text: Option<String>,
    pub items: Vec<Self>,
    pub fields: BTreeMap<String, Self>,
}

impl Node {
    pub fn text(place: impl Into<String>, text: impl Into<String>) -> Self {
        Self { place: place.into(), text: Some(text.into()), ..Self::default() }
    }

    /// The node at a path such as `envoy.http.port`.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |node, key| node.fields.get(key))
    }

    pub fn insert(&mut self, path: &str, value: Self) {
        *path.split('.').fold(self, |node, key| node.fields.entry(key.into()).or_default()) = value;
    }

    pub fn remove(&mut self, path: &str) -> Option<Self> {
        match path.split_once('.') {
            Some((key, rest)) => self.fields.get_mut(key)?.remove(rest),
            None => self.fields.remove(path),
        }
    }
}
