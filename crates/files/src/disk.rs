//! Reads files, and finds what a path leads to.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, SeekFrom};
use rustix::io::Errno;

use crate::FileError;
use crate::watches::{Interest, Subject, Watches};

pub const MAX_FILE_BYTES: u64 = 256 << 20;
/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Reads a regular file. If it was truncated meanwhile, inotify knows by the time this returns.
pub fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    // Opening a pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from)?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(FileError::Special);
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(FileError::TooLarge);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    if (&file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(FileError::TooLarge);
    }
    // A truncation shows before its event is queued, but holds the inode's lock until then. This
    // seek is made only to wait for that lock.
    let _ = rustix::fs::seek(&file, SeekFrom::Data(0));
    Ok(bytes)
}

/// What a path leads to, by a path without links.
pub enum Target {
    Folder(PathBuf),
    File(PathBuf),
}

/// Follows `path` from `folder`, which has no links in it, noting each entry that it goes through.
///
/// Each entry is watched before it is looked at, so a swap of any link or folder on the way, even
/// one that is missing now, causes an event.
pub fn resolve(
    watches: &Watches,
    mut folder: PathBuf,
    path: &Path,
    interests: &mut Vec<Interest>,
) -> Result<Target, FileError> {
    let steps_of = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut steps = steps_of(path);
    let mut links = 0;
    while let Some(name) = steps.pop() {
        if name == ".." {
            folder.pop();
            continue;
        }
        let entry = folder.join(&name);
        if name == "/" {
            folder = entry;
            continue;
        } else if name == "." {
            continue;
        }
        let last = steps.is_empty();
        let watched = if last { watches.add(&folder) } else { watches.add_names_only(&folder) };
        match watched {
            Ok(watch) => interests.push(Interest { watch, subject: Subject::Entry(name) }),
            // A folder may let us through without letting us look around.
            Err(FileError::Read(error)) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Err(error) => return Err(error),
        }
        let metadata = fs::symlink_metadata(&entry)?;
        if metadata.is_symlink() {
            links += 1;
            if links > MAX_LINKS {
                return Err(FileError::Read(Errno::LOOP.into()));
            }
            steps.extend(steps_of(&fs::read_link(&entry)?));
        } else if metadata.is_dir() {
            folder = entry;
        } else if last {
            return Ok(Target::File(entry));
        } else {
            return Err(FileError::Read(Errno::NOTDIR.into()));
        }
    }
    Ok(Target::Folder(folder))
}
