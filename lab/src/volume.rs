//! Secrets as a pod sees them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::{Cluster, Lab};

/// Contents by relative path.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

impl Lab {
    /// Shows a Secret's keys as files in the folder `name`, and returns its path. Called again, it
    /// replaces them all at once by swapping a link, as the kubelet does.
    pub async fn mount_secret(&self, cluster: &Cluster, id: &str, name: &str) -> Result<PathBuf> {
        let secret = cluster.get("Secret", id).await?;
        let mut files = Files::new();
        for (key, value) in secret["data"].as_object().context("the Secret is empty")? {
            let encoded = value.as_str().context("a value is not text")?;
            files.insert(key.clone(), BASE64_STANDARD.decode(encoded)?);
        }
        let volume = self.dir().join(name);
        self.swap_files(&volume, &files)?;
        Ok(volume)
    }

    /// Makes `files` the content of the folder `volume`, all at once.
    pub(crate) fn swap_files(&self, volume: &Path, files: &Files) -> Result<()> {
        let fresh = self.fresh_path("content");
        let content = format!("..{}", fresh.file_name().unwrap_or_default().display());
        fs::create_dir_all(volume.join(&content))?;
        for (name, bytes) in files {
            let path = volume.join(&content).join(name);
            fs::create_dir_all(path.parent().context("a file needs a name")?)?;
            fs::write(path, bytes)?;
        }
        let previous = fs::read_link(volume.join("..data"));
        symlink(&content, volume.join("..data_tmp"))?;
        fs::rename(volume.join("..data_tmp"), volume.join("..data"))?;
        for top in files.keys().filter_map(|name| name.split('/').next()) {
            if !volume.join(top).is_symlink() {
                symlink(Path::new("..data").join(top), volume.join(top))?;
            }
        }
        for entry in fs::read_dir(volume)? {
            let path = entry?.path();
            if path.is_symlink() && !path.exists() {
                fs::remove_file(path)?;
            }
        }
        if let Ok(previous) = previous {
            fs::remove_dir_all(volume.join(previous))?;
        }
        Ok(())
    }
}
