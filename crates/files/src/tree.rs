//! Keeps the catalog in step with the files and folders under the roots.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, iter, mem};

use isoline_api::Sink;
use isoline_base::Key;

use crate::catalog::Catalog;
use crate::disk::{self, Target};
use crate::location::{Location, is_hidden};
use crate::metrics::Metrics;
use crate::wait::Wait;
use crate::watches::{Activity, Interest, Subject, WatchId, Watches};
use crate::{Error, FileError};

/// How often a batch takes in changes made while it was reading, so that they are sent together.
const ROUNDS: usize = 3;

#[derive(Clone)]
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
    pub fn new(roots: &[PathBuf], sink: Arc<dyn Sink>, metrics: Metrics) -> io::Result<Self> {
        let mut watches = Watches::new()?;
        watches.changed.extend((0..).zip(roots).map(|(i, path)| Location::root(i, path)));
        Ok(Self {
            watches,
            catalog: Catalog::new(sink, metrics.clone()),
            folders: BTreeMap::new(),
            waits: BTreeMap::new(),
            problems: BTreeMap::new(),
            metrics,
            started: false,
        })
    }

    /// Whether every file has been read and sent, or else the first problem.
    pub fn try_start(&mut self) -> Result<bool, Error> {
        if let Some((location, cause)) = self.problems.pop_first() {
            return Err(Error::File { path: location.path(), cause });
        }
        self.started = self.waits.is_empty() && self.send([]);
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

    pub fn is_in_debt(&self) -> bool {
        self.catalog.is_in_debt()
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

    /// Sends what the pipeline has yet to hear, including the answers for `secrets`. False while
    /// the start is incomplete.
    pub fn send(&mut self, secrets: impl IntoIterator<Item = Key>) -> bool {
        let is_leaving = |file: &Location| {
            let mut lineage = iter::successors(Some(file.clone()), Location::parent);
            lineage.any(|it| matches!(self.waits.get(&it), Some((Wait::Return, _))))
        };
        self.catalog.warn_of_duplicates(is_leaving);
        self.catalog.send(secrets)
    }

    fn visit(&mut self, location: &Location, work: &mut BTreeSet<Location>) {
        self.watches.changed.remove(location);
        let earlier = self.waits.remove(location);
        let over = earlier.filter(|(_, deadline)| *deadline <= Instant::now()).map(|it| it.0);
        let parent = match location.parent().map(|parent| self.folders.get(&parent)) {
            // It shares the fate of its folder, which is missing or unreadable.
            Some(None) => return,
            parent => parent.flatten().cloned(),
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
        parent: Option<Folder>,
        over: Option<Wait>,
        work: &mut BTreeSet<Location>,
    ) -> Result<Option<Wait>, FileError> {
        let (folder, path) = match &parent {
            Some(parent) => (parent.real_path.clone(), location.name().into()),
            None => ("/".into(), std::path::absolute(location.name())?),
        };
        let entry = folder.join(&path);
        let has_content = self.catalog.files_within(location).next().is_some();
        self.folders.remove(location);
        let is_plain = |_: &Folder| entry.symlink_metadata().is_ok_and(|found| found.is_file());
        let found = match parent.filter(is_plain) {
            Some(parent) => {
                self.watches.forget(location);
                let activity = self.watches.activity_in(parent.watch, location.name());
                Ok(Found::File(entry.clone(), activity))
            }
            None => self.watch(location, folder, &path),
        };
        let outcome = found.and_then(|found| match found {
            Found::Folder(folder) => self.list(location, folder, work).map(|()| None),
            Found::File(real_path, activity) => self.load(location, &real_path, activity, over),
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
                self.forget_below(location);
                self.forget(location);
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
                    Found::File(real_path, None)
                }
            })
        });
        self.watches.set(location, interests);
        Ok(match found? {
            Found::File(real_path, _) => Found::File(real_path, self.watches.activity(location)),
            folder => folder,
        })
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
        work.extend(self.below(location));
        self.folders.insert(location.clone(), folder);
        Ok(())
    }

    fn load(
        &mut self,
        location: &Location,
        real_path: &Path,
        activity: Option<Activity>,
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
        self.catalog.load(location, bytes).map_err(FileError::Parse)?;
        Ok(None)
    }

    /// Every location under `location` of which anything is known, some more than once.
    fn below(&self, location: &Location) -> Vec<Location> {
        let known = self.watches.within(location).chain(self.catalog.files_within(location));
        let known = known.chain(location.among(&self.waits)).chain(location.among(&self.problems));
        known.filter(|known| *known != location).cloned().collect()
    }

    fn forget_below(&mut self, location: &Location) {
        self.below(location).iter().for_each(|known| self.forget(known));
    }

    fn forget(&mut self, location: &Location) {
        self.watches.forget(location);
        self.catalog.remove(location);
        self.folders.remove(location);
        self.waits.remove(location);
        self.problems.remove(location);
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
    File(PathBuf, Option<Activity>),
}
