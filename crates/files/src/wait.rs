//! Changes that are given time to finish.

use std::time::Duration;

/// Why a location will be looked at again even if no event comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Many editors, and git, save a file by removing it and then writing a new one.
    Return,
    /// A new file is about to be written, unless it is a hard link.
    FirstWrite,
    /// A writer has yet to close the file. When this runs out the file is reported, not read.
    Close,
    /// No event tells when an error such as a lack of descriptors has passed.
    Retry,
}

impl Wait {
    pub fn duration(self) -> Duration {
        match self {
            Self::Return | Self::FirstWrite => Duration::from_millis(100),
            Self::Close => Duration::from_secs(10),
            Self::Retry => Duration::from_secs(1),
        }
    }
}
