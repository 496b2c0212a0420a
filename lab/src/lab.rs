//! The handle that proves the process is inside a namespace, and the lab's folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};

/// A private network, in which 10.244.0.0/16 and fd00:10:244::/64 are pod addresses.
///
/// It comes only from [`isolated`](crate::isolated) and [`isolated_main`](crate::isolated_main).
#[derive(Clone, Debug)]
pub struct Lab {
    dir: Arc<Path>,
    serial: Arc<AtomicUsize>,
}

impl Lab {
    pub(crate) fn new(dir: &Path) -> Self {
        Self { dir: dir.into(), serial: Arc::default() }
    }

    /// A folder that lasts as long as the lab, with a path short enough to hold sockets.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Creates or atomically replaces a file under [`dir`](Self::dir), and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().context("a file needs a name")?)?;
        let staged = self.fresh_path("staged");
        fs::write(&staged, contents)?;
        fs::rename(&staged, &path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// An unused path. These sort in order of creation.
    pub(crate) fn fresh_path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{:03}-{name}", self.serial.fetch_add(1, Ordering::Relaxed)))
    }
}
