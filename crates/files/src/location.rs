//! Paths as the user sees them, before any link is followed.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A path at or under one of the roots.
///
/// Locations sort by root and then by component. So a folder's content directly follows it, and of
/// two files that define one object the greater wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(Arc<Inner>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Inner {
    root: usize,
    path: PathBuf,
    depth: usize,
}

impl Location {
    pub fn root(index: usize, path: &Path) -> Self {
        Self(Arc::new(Inner { root: index, path: path.into(), depth: 0 }))
    }

    pub fn child(&self, name: &OsStr) -> Self {
        let Inner { root, ref path, depth } = *self.0;
        Self(Arc::new(Inner { root, path: path.join(name), depth: depth + 1 }))
    }

    /// None for a root.
    pub fn parent(&self) -> Option<Self> {
        let Inner { root, ref path, depth } = *self.0;
        let depth = depth.checked_sub(1)?;
        Some(Self(Arc::new(Inner { root, path: path.parent()?.into(), depth })))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn is_root(&self) -> bool {
        self.0.depth == 0
    }

    /// Whether `other` is this or lies under it.
    pub fn contains(&self, other: &Self) -> bool {
        self.0.root == other.0.root && other.path().starts_with(self.path())
    }

    /// Whether a file here is read. Editors' backups and temporaries have other endings.
    pub fn is_manifest(&self) -> bool {
        let extension = self.path().extension().unwrap_or_default();
        self.is_root() || ["yaml", "yml", "json"].iter().any(|e| extension.eq_ignore_ascii_case(e))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

/// Whether a folder's entry is passed over, be it a file or a folder.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "lost+found"
}
