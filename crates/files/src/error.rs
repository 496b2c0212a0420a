//! Why files cannot be served.

use std::io;
use std::path::PathBuf;

use crate::ParseError;

/// Why a [`FileSource`](crate::FileSource) could not start. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder is broken.
    #[error("{}{}{cause}", path.display(), cause.separator())]
    File {
        /// Its path, starting as the user wrote it.
        path: PathBuf,
        /// What is wrong with it.
        cause: FileError,
    },
    /// The system refused what watching needs.
    #[error(
        "cannot watch files: {0}; check the limits fs.inotify.max_user_instances and `ulimit -n`"
    )]
    Setup(io::Error),
}

/// What is wrong with a file or folder.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// Its content is broken.
    #[error("{0}")]
    Parse(ParseError),
    /// It is missing or unreadable.
    #[error("cannot read it: {0}")]
    Read(io::Error),
    /// It is a pipe, a socket or a device.
    #[error("it is neither a regular file nor a folder")]
    Special,
    /// It is over the limit.
    #[error("it is larger than {} MiB; split it", crate::disk::MAX_FILE_BYTES >> 20)]
    TooLarge,
    /// The user has no inotify watches left.
    #[error("cannot watch it: raise the limit fs.inotify.max_user_watches")]
    WatchLimit,
    /// It was changed, and has not been closed since.
    #[error("it is still open for writing")]
    Unfinished,
}

impl FileError {
    /// What goes between a path and this, as in `a.yaml, line 3: ...` or `a.yaml: ...`.
    pub fn separator(&self) -> &'static str {
        if matches!(self, Self::Parse(_)) { ", " } else { ": " }
    }

    pub(crate) fn is_missing(&self) -> bool {
        use io::ErrorKind::{NotADirectory, NotFound};
        matches!(self, Self::Read(error) if matches!(error.kind(), NotFound | NotADirectory))
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Self::Read(error)
    }
}
