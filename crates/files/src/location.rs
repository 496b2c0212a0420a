//! Paths as the user sees them, before any link is followed.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A path at or under one of the roots. It shares all but its last name with its folder.
///
/// Locations sort by root and then by component. So a folder's content directly follows it, and of
/// two files that define one object the greater wins.
#[derive(Clone, Debug)]
pub struct Location(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    parent: Option<Location>,
    /// For a root, its whole path.
    name: Box<OsStr>,
    root: u32,
    depth: u32,
}

impl Location {
    pub fn root(index: u32, path: &Path) -> Self {
        Self(Arc::new(Inner { parent: None, name: path.as_os_str().into(), root: index, depth: 0 }))
    }

    pub fn child(&self, name: &OsStr) -> Self {
        let Inner { root, depth, .. } = *self.0;
        Self(Arc::new(Inner {
            parent: Some(self.clone()),
            name: name.into(),
            root,
            depth: depth + 1,
        }))
    }

    /// None for a root.
    pub fn parent(&self) -> Option<Self> {
        self.0.parent.clone()
    }

    /// Its name in its folder, or a root's whole path.
    pub fn name(&self) -> &OsStr {
        &self.0.name
    }

    pub fn path(&self) -> PathBuf {
        let mut path = self.0.parent.as_ref().map(Self::path).unwrap_or_default();
        path.push(self.name());
        path
    }

    pub fn is_root(&self) -> bool {
        self.0.depth == 0
    }

    /// Whether `other` is this or lies under it.
    fn contains(&self, other: &Self) -> bool {
        other.cut_at(self.0.depth) == self
    }

    /// The keys of `map` that it contains.
    pub fn among<'a, V>(&self, map: &'a BTreeMap<Self, V>) -> impl Iterator<Item = &'a Self> {
        map.range(self..).map(|(key, _)| key).take_while(|key| self.contains(key))
    }

    /// Whether a file here is read. Editors' backups and temporaries have other endings.
    pub fn is_manifest(&self) -> bool {
        let extension = Path::new(self.name()).extension().unwrap_or_default();
        self.is_root() || ["yaml", "yml", "json"].iter().any(|e| extension.eq_ignore_ascii_case(e))
    }

    /// Its ancestor at `depth`, or itself if it lies no deeper.
    fn cut_at(&self, depth: u32) -> &Self {
        match &self.0.parent {
            Some(parent) if self.0.depth > depth => parent.cut_at(depth),
            _ => self,
        }
    }
}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        let depth = self.0.depth.min(other.0.depth);
        let (ours, theirs) = (&self.cut_at(depth).0, &other.cut_at(depth).0);
        (ours.root.cmp(&theirs.root))
            .then_with(|| ours.parent.cmp(&theirs.parent))
            .then_with(|| ours.name.cmp(&theirs.name))
            .then(self.0.depth.cmp(&other.0.depth))
    }
}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Location {}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

/// Whether a folder's entry is passed over, be it a file or a folder.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "lost+found"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_sort_and_nest_as_their_paths_do() {
        let paths = ["", "a", "a/b", "a/b/c", "a/z", "a.yaml", "a-b/a", "b", "b/a"];
        let all = (0..2).flat_map(|root| paths.map(|path| (root, Path::new(path))));
        let locate = |(root, path): (u32, &Path)| {
            path.iter().fold(Location::root(root, "r".as_ref()), |folder, name| folder.child(name))
        };
        for one in all.clone() {
            assert_eq!(locate(one).path(), Path::new("r").join(one.1));
            for other in all.clone() {
                assert_eq!(locate(one).cmp(&locate(other)), one.cmp(&other));
                let nested = one.0 == other.0 && other.1.starts_with(one.1);
                assert_eq!(locate(one).contains(&locate(other)), nested);
            }
        }
    }
}
