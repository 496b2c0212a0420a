//! The source's thread, and the handle to it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use isoline_api::Sink;
use isoline_base::Key;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::Error;
use crate::metrics::Metrics;
use crate::tree::Tree;
use crate::wait::Wait;

/// Follows manifest files until it is dropped.
pub struct FileSource {
    mailbox: Arc<Mailbox>,
    thread: Option<JoinHandle<()>>,
    broken: Gauge,
}

struct Mailbox {
    secrets: Mutex<BTreeSet<Key>>,
    stop: AtomicBool,
    waker: Waker,
}

impl FileSource {
    /// Reads the files and folders at `paths` on a thread of its own, and sends all their objects,
    /// the Secrets last, and then [`Synced`](isoline_api::Event::Synced).
    ///
    /// It then calls `on_start`. If anything is broken, it calls that with the error instead, and
    /// sends no more.
    pub fn start(
        paths: &[PathBuf],
        sink: Arc<dyn Sink>,
        registry: &mut Registry,
        on_start: impl FnOnce(Result<(), Error>) + Send + 'static,
    ) -> Result<Self, Error> {
        let metrics = Metrics::register(registry);
        let broken = metrics.broken.clone();
        let worker = Worker::new(paths, sink, metrics).map_err(Error::Setup)?;
        let mailbox = worker.mailbox.clone();
        let thread = thread::Builder::new().name("files".into()).spawn(|| worker.run(on_start));
        Ok(Self { mailbox, thread: Some(thread.map_err(Error::Setup)?), broken })
    }

    /// How many files and folders are broken, now and later.
    pub fn broken(&self) -> Gauge {
        self.broken.clone()
    }

    /// Asks for these Secrets again, and returns at once. Each that exists comes as an
    /// [`Fetched`](isoline_api::Event::Fetched), as soon as its document can be read.
    pub fn fetch(&self, secrets: Vec<Key>) {
        self.mailbox.secrets.lock().extend(secrets);
        self.mailbox.wake();
    }
}

impl Drop for FileSource {
    fn drop(&mut self) {
        self.mailbox.stop.store(true, Ordering::Release);
        self.mailbox.wake();
        // The sink may hold the last reference, and drop it on the source's own thread.
        let other = self.thread.take().filter(|it| it.thread().id() != thread::current().id());
        if other.is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the thread that watches files had panicked");
        }
    }
}

impl Mailbox {
    fn wake(&self) {
        if let Err(error) = self.waker.wake() {
            tracing::error!("cannot wake the thread that watches files: {error}");
        }
    }
}

struct Worker {
    tree: Tree,
    poll: Poll,
    mailbox: Arc<Mailbox>,
}

impl Worker {
    fn new(paths: &[PathBuf], sink: Arc<dyn Sink>, metrics: Metrics) -> io::Result<Self> {
        let tree = Tree::new(paths, sink, metrics)?;
        let poll = Poll::new()?;
        let inotify = tree.watches.descriptor();
        poll.registry().register(&mut SourceFd(&inotify), Token(0), Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), Token(1))?;
        let mailbox = Mailbox { secrets: Mutex::default(), stop: AtomicBool::new(false), waker };
        Ok(Self { tree, poll, mailbox: Arc::new(mailbox) })
    }

    /// False if the source has been dropped.
    fn wait(&mut self, longest: Option<Duration>) -> bool {
        let time = self.tree.idle_time().into_iter().chain(longest).min();
        // Only a signal makes this fail, and waking early is harmless.
        let _ = self.poll.poll(&mut Events::with_capacity(2), time);
        !self.mailbox.stop.load(Ordering::Acquire)
    }

    fn run(mut self, on_start: impl FnOnce(Result<(), Error>)) {
        loop {
            // A second read of a file may have failed, with no event to come.
            if !self.wait(Some(Wait::Retry.duration())) {
                return;
            }
            self.tree.refresh();
            match self.tree.try_start() {
                Ok(true) => break on_start(Ok(())),
                Ok(false) => {}
                Err(error) => return on_start(Err(error)),
            }
        }
        // The start may have slept through a request for Secrets.
        let mut longest = (!self.mailbox.secrets.lock().is_empty()).then_some(Duration::ZERO);
        while self.wait(longest.take()) {
            let secrets = mem::take(&mut *self.mailbox.secrets.lock());
            self.tree.refresh();
            self.tree.send(secrets);
            longest = self.tree.is_in_debt().then(|| Wait::Retry.duration());
        }
    }
}
