//! Keeps the catalog in step with the files and folders under the roots.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, iter, mem};

use isoline_api::Event;
use isoline_base::Key;

use crate::catalog::Catalog;
use crate::disk::{self, Target};
use crate::location::{Location, is_hidden};
use crate::metrics::Metrics;
use crate::watches::{Activity, Interest, Subject, WatchId, Watches};
use crate::{Error, FileError};

/// How often a batch takes in changes made while it was reading, so that they are sent together.
const ROUNDS: usize = 3;

/// Why a location will be looked at again even if no event comes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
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
    fn duration(self) -> Duration {
        match self {
            Self::Return | Self::FirstWrite => Duration::from_millis(100),
            Self::Close => Duration::from_secs(10),
            Self::Retry => Duration::from_secs(1),
        }
    }
}

struct Folder {
    real_path: PathBuf,
    watch: WatchId,
}

pub struct Tree {
    pub watches: Watches,
    catalog: Catalog,
    folders: BTreeMap<Location, Folder>,
    waits: BTreeMap<Location, (Wait, Instant)>,
    problems: BTreeMap<Location, FileError>,
    metrics: Metrics,
    /// Until then, a problem is the caller's to report.
    started: bool,
}

impl Tree {
    pub fn new(roots: &[PathBuf], metrics: Metrics) -> io::Result<Self> {
        let mut watches = Watches::new()?;
        watches.changed.extend(roots.iter().enumerate().map(|(i, path)| Location::root(i, path)));
        Ok(Self {
            watches,
            catalog: Catalog::new(metrics.clone()),
            folders: BTreeMap::new(),
            waits: BTreeMap::new(),
            problems: BTreeMap::new(),
            metrics,
            started: false,
        })
    }

    /// Whether every file has been read once, or else the first problem.
    pub fn try_start(&mut self) -> Result<bool, Error> {
        if let Some((location, cause)) = self.problems.pop_first() {
            return Err(Error::File { path: location.path().into(), cause });
        }
        self.started = self.waits.is_empty();
        Ok(self.started)
    }

    /// How long nothing needs doing, if no event comes.
    pub fn idle_time(&self) -> Option<Duration> {
        if !self.watches.changed.is_empty() {
            return Some(Duration::ZERO);
        }
        let deadline = self.waits.values().map(|(_, deadline)| deadline).min()?;
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    /// Looks at every location that has changed, or has been waited for long enough.
    pub fn refresh(&mut self) {
        let now = Instant::now();
        let due = self.waits.iter().filter(|(_, (_, deadline))| *deadline <= now);
        self.watches.changed.extend(due.map(|(location, _)| location.clone()));
        for _ in 0..ROUNDS {
            self.watches.drain();
            let mut work = mem::take(&mut self.watches.changed);
            while let Some(location) = work.pop_first() {
                self.visit(&location, &mut work);
            }
        }
        self.metrics.broken.set(self.problems.len() as i64);
    }

    /// What the pipeline has yet to hear, including the answers for `secrets`.
    pub fn events(&mut self, secrets: impl IntoIterator<Item = Key>) -> Vec<Event> {
        let is_leaving = |file: &Location| {
            let mut lineage = iter::successors(Some(file.clone()), Location::parent);
            lineage.any(|it| matches!(self.waits.get(&it), Some((Wait::Return, _))))
        };
        self.catalog.warn_of_duplicates(is_leaving);
        self.catalog.events(secrets)
    }

    fn visit(&mut self, location: &Location, work: &mut BTreeSet<Location>) {
        self.watches.changed.remove(location);
        let earlier = self.waits.remove(location);
        let over = earlier.filter(|(_, deadline)| *deadline <= Instant::now()).map(|it| it.0);
        let parent = match location.parent().map(|parent| self.folders.get(&parent)) {
            // It shares the fate of its folder, which is missing or unreadable.
            Some(None) => return,
            parent => parent.flatten().map(|folder| folder.real_path.clone()),
        };
        let wait = match self.examine(location, parent, over, work) {
            Ok(None) => {
                if self.problems.remove(location).is_some() && self.started {
                    tracing::info!("{location} is no longer broken");
                }
                None
            }
            Ok(wait) => wait,
            Err(error) => {
                let transient = matches!(error, FileError::Read(_) | FileError::WatchLimit);
                self.report(location, error);
                transient.then_some(Wait::Retry)
            }
        };
        if let Some(wait) = wait {
            let running = earlier.filter(|(earlier, _)| *earlier == wait && over.is_none());
            let wait = running.unwrap_or_else(|| (wait, Instant::now() + wait.duration()));
            self.waits.insert(location.clone(), wait);
        }
    }

    /// Brings `location` up to date, or says what to wait for. `over` is a wait that has run out.
    fn examine(
        &mut self,
        location: &Location,
        parent: Option<PathBuf>,
        over: Option<Wait>,
        work: &mut BTreeSet<Location>,
    ) -> Result<Option<Wait>, FileError> {
        let (folder, path) = match (parent, location.path().file_name()) {
            (Some(parent), Some(name)) => (parent, name.into()),
            _ => ("/".into(), std::path::absolute(location.path())?),
        };
        let entry = folder.join(&path);
        let has_content = self.catalog.has_files_within(location);
        self.folders.remove(location);
        let outcome = self.watch(location, folder, &path).and_then(|found| match found {
            Found::Folder(folder) => self.list(location, folder, work).map(|()| None),
            Found::File(real_path) => self.load(location, &real_path, over),
        });
        let Err(error) = outcome else { return outcome };
        if error.is_missing() {
            let waited = over == Some(Wait::Return)
                || self.problems.get(location).is_some_and(FileError::is_missing);
            if self.started && has_content && !waited {
                return Ok(Some(Wait::Return));
            }
            // A root that is gone, or a link that leads nowhere, is an error and not a deletion.
            if !location.is_root() && !entry.is_symlink() {
                self.forget(self.watches.within(location));
                return Ok(None);
            }
        }
        // A broken link or the like, which nothing suggests is meant for us.
        if !location.is_manifest() && !has_content && !entry.is_dir() {
            return Ok(None);
        }
        Err(error)
    }

    /// Finds what `location` leads to, and watches all that could change the answer.
    fn watch(
        &mut self,
        location: &Location,
        from: PathBuf,
        path: &Path,
    ) -> Result<Found, FileError> {
        let mut interests = Vec::new();
        let found = disk::resolve(&self.watches, from, path, &mut interests).and_then(|target| {
            Ok(match target {
                Target::Folder(real_path) => {
                    let watch = self.watches.add(&real_path)?;
                    interests.push(Interest { watch, subject: Subject::Children });
                    Found::Folder(Folder { real_path, watch })
                }
                Target::File(real_path) => {
                    // A file mounted into a container changes without its folder hearing of it.
                    if location.is_root() {
                        let watch = self.watches.add(&real_path)?;
                        interests.push(Interest { watch, subject: Subject::Itself });
                    }
                    Found::File(real_path)
                }
            })
        });
        self.watches.set(location, interests);
        found
    }

    fn list(
        &mut self,
        location: &Location,
        folder: Folder,
        work: &mut BTreeSet<Location>,
    ) -> Result<(), FileError> {
        self.catalog.remove(location);
        let mut ancestors = iter::successors(location.parent(), Location::parent);
        if ancestors.any(|it| self.folders.get(&it).is_some_and(|it| it.watch == folder.watch)) {
            // A link back up, to files that are read under their shorter names.
            self.forget_below(location);
            return Ok(());
        }
        for entry in fs::read_dir(&folder.real_path)? {
            let name = entry?.file_name();
            if !is_hidden(&name) {
                work.insert(location.child(&name));
            }
        }
        work.extend(self.watches.within(location).into_iter().filter(|known| known != location));
        self.folders.insert(location.clone(), folder);
        Ok(())
    }

    fn load(
        &mut self,
        location: &Location,
        real_path: &Path,
        over: Option<Wait>,
    ) -> Result<Option<Wait>, FileError> {
        self.forget_below(location);
        if !location.is_manifest() {
            return Ok(None);
        }
        let unfinished = match over {
            Some(Wait::Close) => Err(FileError::Unfinished),
            _ => Ok(Some(Wait::Close)),
        };
        let activity = self.watches.activity(location);
        match (activity, over) {
            (Some(Activity::Written), _) => return unfinished,
            (Some(Activity::Created), None | Some(Wait::Return)) => {
                return Ok(Some(Wait::FirstWrite));
            }
            _ => {}
        }
        self.metrics.reads.inc();
        let bytes = disk::read(real_path)?;
        self.watches.drain();
        if self.watches.changed.contains(location) || (activity.is_some() && bytes.is_empty()) {
            return unfinished;
        }
        self.catalog.load(location, &bytes).map_err(FileError::Parse)?;
        Ok(None)
    }

    fn forget_below(&mut self, location: &Location) {
        let mut below = self.watches.within(location);
        below.retain(|known| known != location);
        self.forget(below);
    }

    fn forget(&mut self, locations: Vec<Location>) {
        for location in &locations {
            self.watches.forget(location);
            self.catalog.remove(location);
            self.folders.remove(location);
            self.waits.remove(location);
            self.problems.remove(location);
        }
    }

    fn report(&mut self, location: &Location, cause: FileError) {
        let known = self.problems.get(location).map(FileError::to_string);
        if self.started && known != Some(cause.to_string()) {
            self.metrics.errors.inc();
            let separator = cause.separator();
            tracing::error!("{location}{separator}{cause}; any earlier content stays in use");
        }
        self.problems.insert(location.clone(), cause);
    }
}

enum Found {
    Folder(Folder),
    File(PathBuf),
}
