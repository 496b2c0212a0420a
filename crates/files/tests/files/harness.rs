//! A source on a temporary folder, whose batches are read as text.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind};
use isoline_files::{Error, FileSource};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// The sink refuses a Service with this port or a higher one.
pub const REFUSED: u16 = 60_000;

pub fn service(name: &str, port: u16) -> String {
    format!(
        "---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec:\n  ports: [{{port: {port}}}]\n"
    )
}

pub fn secret(name: &str, key: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{tls.key: {key}}}\n"
    )
}

struct Collector {
    batches: Sender<Vec<String>>,
    gate: Arc<Mutex<()>>,
    counts: Arc<Counts>,
}

#[derive(Default)]
pub struct Counts {
    pub refusals: AtomicUsize,
    /// How often the sink was asked for room. It has some every other time.
    pub looks: AtomicUsize,
}

impl Sink for Collector {
    fn admits(&self, _: &Key, record: &Record) -> bool {
        !matches!(record, Record::Service(it) if it.ports.iter().any(|it| it.port >= REFUSED))
    }

    fn count_refusal(&self, _: Kind) {
        self.counts.refusals.fetch_add(1, Ordering::Relaxed);
    }

    fn has_room_for_secrets(&self) -> bool {
        self.counts.looks.fetch_add(1, Ordering::Relaxed) % 2 == 1
    }

    fn send(&self, events: Vec<Event>) {
        let _ = self.batches.send(events.iter().map(describe).collect());
        drop(self.gate.lock());
    }
}

fn describe(event: &Event) -> String {
    let key_of = |secret: &isoline_api::record::Secret| {
        String::from_utf8(secret.private_key.clone().unwrap().into()).unwrap()
    };
    match event {
        Event::Apply(key, Record::Service(it)) => format!("{}:{}", key.name, it.ports[0].port),
        Event::Apply(key, Record::Secret(it)) => format!("{}={}", key.name, key_of(it)),
        Event::Apply(key, other) => format!("{} {other:?}", key.name),
        Event::Delete(object) => format!("-{}", object.key.name),
        Event::Fetched(key, it) => format!("fetched {}={}", key.name, key_of(it)),
        Event::Synced => "synced".into(),
    }
}

pub struct Harness {
    pub source: Option<FileSource>,
    /// While this is held, the source stops after its next batch.
    pub gate: Arc<Mutex<()>>,
    pub batches: Receiver<Vec<String>>,
    pub counts: Arc<Counts>,
    registry: Registry,
    folder: TempDir,
}

impl Harness {
    /// Has these files, and has not started.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let harness = Self {
            source: None,
            gate: Arc::default(),
            batches: mpsc::channel().1,
            counts: Arc::default(),
            registry: Registry::default(),
            folder: TempDir::new().unwrap(),
        };
        fs::create_dir(harness.path("root")).unwrap();
        files.iter().for_each(|(name, content)| harness.write(name, content));
        harness
    }

    /// Follows `root`, which has these files, and is past its first batch.
    pub fn serving(files: &[(&str, &str)]) -> Self {
        let mut harness = Self::with(files);
        harness.start(&["root"]).unwrap();
        harness
    }

    /// Returns the first batch.
    pub fn start(&mut self, roots: &[&str]) -> Result<Vec<String>, Error> {
        let roots: Vec<_> = roots.iter().map(|root| self.path(root)).collect();
        let batches;
        (batches, self.batches) = mpsc::channel();
        let sink =
            Arc::new(Collector { batches, gate: self.gate.clone(), counts: self.counts.clone() });
        let (sender, started) = mpsc::channel();
        let on_start = move |outcome| sender.send(outcome).unwrap();
        self.source = Some(FileSource::start(&roots, sink, &mut self.registry, on_start)?);
        started.recv_timeout(PATIENCE).unwrap()?;
        Ok(self.next())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Makes or replaces the link `name`, atomically.
    pub fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path("new-link")).unwrap();
        self.rename("new-link", name);
    }

    pub fn next(&self) -> Vec<String> {
        self.batches.recv_timeout(PATIENCE).unwrap()
    }

    /// Shows that the source has seen all changes so far and has nothing to say of them.
    pub fn assert_silent(&self) {
        let name = format!("probe{}", self.metric("isoline_files_reads_total"));
        self.write("probe", &service(&name, 1));
        self.rename("probe", &format!("root/{name}.yaml"));
        assert_eq!(self.next(), [format!("{name}:1")]);
    }

    /// Makes `changes` while the source is busy, so that it finds them all at once.
    pub fn at_once(&self, changes: impl FnOnce()) {
        let _held = self.gate.lock();
        self.assert_silent();
        changes();
    }

    pub fn metric(&self, name: &str) -> u64 {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).unwrap();
        text.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().parse().unwrap()
    }

    pub fn await_broken(&self, count: u64) {
        let deadline = Instant::now() + PATIENCE;
        while self.metric("isoline_files_broken") != count {
            assert!(Instant::now() < deadline, "the count of broken files never became {count}");
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
