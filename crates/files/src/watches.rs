//! Turns inotify's events into the locations to look at again.
//!
//! inotify is used directly so that its queue can be emptied right after a read, which tells
//! whether a writer got in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hashbrown::HashMap;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::FileError;
use crate::location::{Location, is_hidden};

/// Neither set has an event that reading causes.
const NAME_EVENTS: WatchFlags =
    WatchFlags::CREATE.union(WatchFlags::DELETE).union(WatchFlags::MOVE).union(WatchFlags::ATTRIB);
const WRITE_EVENTS: WatchFlags = WatchFlags::MODIFY.union(WatchFlags::CLOSE_WRITE);

/// One watched inode.
pub type WatchId = i32;

/// Something whose change affects a location.
#[derive(Clone, PartialEq, Eq)]
pub struct Interest {
    pub watch: WatchId,
    pub subject: Subject,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    /// One entry of the watched folder.
    Entry(OsString),
    /// Every entry of the watched folder, each for the location's child of that name.
    Children,
    /// The watched file or folder itself.
    Itself,
}

/// What has happened to a file since it was last closed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// It appeared, either to be written or as a link to a finished file.
    Created,
    Written,
}

#[derive(Default)]
struct Watch {
    dependents: HashMap<Subject, BTreeSet<Location>>,
    activity: HashMap<Subject, Activity>,
}

pub struct Watches {
    inotify: OwnedFd,
    by_id: HashMap<WatchId, Watch>,
    /// A plain file in a folder has none: its folder's interest in its children covers it.
    interests: BTreeMap<Location, Vec<Interest>>,
    /// The locations that may differ from when they were last looked at.
    pub changed: BTreeSet<Location>,
}

impl Watches {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            by_id: HashMap::new(),
            interests: BTreeMap::new(),
            changed: BTreeSet::new(),
        })
    }

    /// Becomes readable when there is something to [`drain`](Self::drain).
    pub fn descriptor(&self) -> RawFd {
        self.inotify.as_raw_fd()
    }

    /// Watches a file, or a folder and its files. The watch lasts while some location has an
    /// interest in it, and must be given to one before the next drain.
    pub fn add(&self, path: &Path) -> Result<WatchId, FileError> {
        self.add_events(path, NAME_EVENTS | WRITE_EVENTS)
    }

    /// The same for a folder that is only on the way, and may be busy with unrelated writes.
    pub fn add_names_only(&self, path: &Path) -> Result<WatchId, FileError> {
        self.add_events(path, NAME_EVENTS)
    }

    fn add_events(&self, path: &Path, events: WatchFlags) -> Result<WatchId, FileError> {
        let flags = events | WatchFlags::MASK_ADD | WatchFlags::EXCL_UNLINK;
        inotify::add_watch(&self.inotify, path, flags).map_err(|errno| match errno {
            Errno::NOSPC => FileError::WatchLimit,
            _ => FileError::Read(errno.into()),
        })
    }

    /// Replaces the interests of `location`.
    pub fn set(&mut self, location: &Location, interests: Vec<Interest>) {
        for Interest { watch, subject } in &interests {
            let dependents = &mut self.by_id.entry(*watch).or_default().dependents;
            dependents.entry(subject.clone()).or_default().insert(location.clone());
        }
        let former = self.interests.remove(location).unwrap_or_default();
        for dropped in former.iter().filter(|former| !interests.contains(former)) {
            let Some(watch) = self.by_id.get_mut(&dropped.watch) else { continue };
            let Some(dependents) = watch.dependents.get_mut(&dropped.subject) else { continue };
            dependents.remove(location);
            if dependents.is_empty() {
                watch.dependents.remove(&dropped.subject);
            }
            if watch.dependents.is_empty() {
                self.by_id.remove(&dropped.watch);
                // This fails if the watch has already ended with its inode.
                let _ = inotify::remove_watch(&self.inotify, dropped.watch);
            }
        }
        self.interests.insert(location.clone(), interests);
    }

    pub fn forget(&mut self, location: &Location) {
        if self.interests.contains_key(location) {
            self.set(location, Vec::new());
            self.interests.remove(location);
        }
    }

    /// `location` and those under it, as far as they have interests.
    pub fn within(&self, location: &Location) -> impl Iterator<Item = &Location> {
        location.among(&self.interests)
    }

    /// What a writer is doing to the file that `location` leads to.
    pub fn activity(&self, location: &Location) -> Option<Activity> {
        // The links and folders on the way come first.
        let interests = self.interests.get(location)?;
        let entry = interests.iter().rposition(|it| matches!(it.subject, Subject::Entry(_)));
        let activity = |it: &Interest| self.by_id.get(&it.watch)?.activity.get(&it.subject);
        interests[entry.unwrap_or(0)..].iter().filter_map(activity).max().copied()
    }

    /// What a writer is doing to a plain file in a watched folder.
    pub fn activity_in(&self, folder: WatchId, name: &OsStr) -> Option<Activity> {
        self.by_id.get(&folder)?.activity.get(&Subject::Entry(name.into())).copied()
    }

    /// Takes every queued event into account.
    pub fn drain(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        // The descriptor never blocks, so an error means that the queue is empty.
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                tracing::warn!("too many file events to keep up with; reading every file again");
                self.by_id.values_mut().for_each(|watch| watch.activity.clear());
                self.changed.extend(self.interests.keys().cloned());
            } else if let Some(watch) = self.by_id.get_mut(&event.wd()) {
                let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                watch.note(name, event.events(), &mut self.changed);
            }
        }
    }
}

impl Watch {
    fn note(&mut self, name: Option<&OsStr>, event: ReadFlags, changed: &mut BTreeSet<Location>) {
        if event.contains(ReadFlags::IGNORED) {
            changed.extend(self.dependents.values().flatten().cloned());
            return;
        }
        let subject = name.map_or(Subject::Itself, |name| Subject::Entry(name.into()));
        let mut affected: Vec<_> = self.dependents_of(&subject).cloned().collect();
        if let Some(name) = name.filter(|name| !is_hidden(name)) {
            affected.extend(self.dependents_of(&Subject::Children).map(|it| it.child(name)));
        }
        let begun = if event.contains(ReadFlags::MODIFY) {
            Some(Activity::Written)
        } else {
            event.contains(ReadFlags::CREATE).then_some(Activity::Created)
        };
        match begun {
            Some(_) if affected.is_empty() || event.contains(ReadFlags::ISDIR) => {}
            // Only the first of many writes is news.
            Some(activity) if self.activity.get(&subject) == Some(&activity) => return,
            Some(activity) => drop(self.activity.insert(subject, activity)),
            None if event.contains(ReadFlags::ATTRIB) => {}
            None => drop(self.activity.remove(&subject)),
        }
        if self.activity.is_empty() {
            self.activity.shrink_to_fit();
        }
        changed.extend(affected);
    }

    fn dependents_of(&self, subject: &Subject) -> impl Iterator<Item = &Location> + use<'_> {
        self.dependents.get(subject).into_iter().flatten()
    }
}
