//! The source's thread, and the handle to it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::{io, mem};

use isoline_api::{Event, Sink};
use isoline_base::Key;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;

use crate::Error;
use crate::metrics::Metrics;
use crate::tree::Tree;

/// Follows manifest files until it is dropped.
pub struct FileSource {
    mailbox: Arc<Mailbox>,
    thread: Option<JoinHandle<()>>,
}

struct Mailbox {
    secrets: Mutex<BTreeSet<Key>>,
    stop: AtomicBool,
    waker: Waker,
}

impl FileSource {
    /// Reads the files and folders at `paths`, and sends all their objects, the Secrets last, and
    /// then [`Event::Synced`]. Blocks until then. If anything is broken, nothing is sent.
    pub fn start(
        paths: &[PathBuf],
        sink: Arc<dyn Sink>,
        registry: &mut Registry,
    ) -> Result<Self, Error> {
        let mut worker = Worker::new(paths, Metrics::register(registry)).map_err(Error::Setup)?;
        worker.tree.refresh();
        while !worker.tree.try_start()? {
            worker.wait();
            worker.tree.refresh();
        }
        let mut events = worker.tree.events([]);
        events.push(Event::Synced);
        sink.send(events);

        let mailbox = worker.mailbox.clone();
        let thread = thread::Builder::new().name("files".into()).spawn(move || worker.run(&*sink));
        Ok(Self { mailbox, thread: Some(thread.map_err(Error::Setup)?) })
    }

    /// Asks for these Secrets again, and returns at once. Each that exists comes as an
    /// [`Event::Fetched`], as soon as its document can be read.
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
    fn new(paths: &[PathBuf], metrics: Metrics) -> io::Result<Self> {
        let tree = Tree::new(paths, metrics)?;
        let poll = Poll::new()?;
        let inotify = tree.watches.descriptor();
        poll.registry().register(&mut SourceFd(&inotify), Token(0), Interest::READABLE)?;
        let waker = Waker::new(poll.registry(), Token(1))?;
        let mailbox = Mailbox { secrets: Mutex::default(), stop: AtomicBool::new(false), waker };
        Ok(Self { tree, poll, mailbox: Arc::new(mailbox) })
    }

    fn wait(&mut self) {
        // Only a signal makes this fail, and waking early is harmless.
        let _ = self.poll.poll(&mut Events::with_capacity(2), self.tree.idle_time());
    }

    fn run(mut self, sink: &dyn Sink) {
        loop {
            self.wait();
            if self.mailbox.stop.load(Ordering::Acquire) {
                return;
            }
            let secrets = mem::take(&mut *self.mailbox.secrets.lock());
            self.tree.refresh();
            let events = self.tree.events(secrets);
            if !events.is_empty() {
                sink.send(events);
            }
        }
    }
}
