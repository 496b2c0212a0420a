//! Secrets as a pod sees them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::{Cluster, Lab};

impl Lab {
    /// Shows a Secret's keys as files in the folder `name`, and returns its path. Called again, it
    /// replaces them all at once by swapping a link, as the kubelet does.
    pub async fn mount_secret(&self, cluster: &Cluster, id: &str, name: &str) -> Result<PathBuf> {
        let secret = cluster.get("Secret", id).await?;
        let (volume, content) = (self.dir().join(name), self.fresh_path("secret"));
        fs::create_dir_all(&volume)?;
        fs::create_dir(&content)?;
        for (key, value) in secret["data"].as_object().context("the Secret is empty")? {
            let encoded = value.as_str().context("a value is not text")?;
            fs::write(content.join(key), BASE64_STANDARD.decode(encoded)?)?;
            if !volume.join(key).is_symlink() {
                symlink(Path::new("..data").join(key), volume.join(key))?;
            }
        }
        symlink(&content, volume.join("..data_tmp"))?;
        fs::rename(volume.join("..data_tmp"), volume.join("..data"))?;
        Ok(volume)
    }
}
