//! The certificates as files.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{Certificates, Error};

/// A file to write.
pub struct File {
    /// Its name within the folder.
    pub name: String,
    /// Its text.
    pub content: String,
}

impl Certificates {
    /// One PEM file for each certificate and each key.
    pub fn pem_files(&self) -> [File; 5] {
        [
            ("cacert.pem", &self.ca),
            ("contourcert.pem", &self.contour.certificate),
            ("contourkey.pem", &self.contour.key),
            ("envoycert.pem", &self.envoy.certificate),
            ("envoykey.pem", &self.envoy.key),
        ]
        .map(|(name, content)| File { name: name.into(), content: content.clone() })
    }
}

/// Writes files with mode 0600 into `folder`, which is made if need be.
///
/// Files of two runs do not work together, so none is put in place until all are known to be
/// allowed and are on the disk.
pub fn write(folder: &Path, files: &[File], overwrite: bool) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(|error| Error::Write(folder.into(), error))?;
    let mut staged = Vec::new();
    for file in files {
        let path = folder.join(&file.name);
        let temporary = match path.symlink_metadata() {
            Ok(_) if !overwrite => return Err(Error::Exists(path)),
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ => stage(folder, &file.content),
        };
        staged.push((temporary.map_err(|error| Error::Write(path.clone(), error))?, path));
    }
    for (temporary, path) in staged {
        let placed =
            if overwrite { temporary.persist(&path) } else { temporary.persist_noclobber(&path) };
        placed.map_err(|failure| Error::Write(path, failure.error))?;
    }
    Ok(())
}

fn stage(folder: &Path, content: &str) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}
