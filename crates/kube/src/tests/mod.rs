//! The whole crate against a scripted API server, on a paused clock.

mod classes;
mod configuration;
mod election;
mod fleet;
mod gateway;
mod link;
mod lists;
mod reading;
mod secrets;
mod server;
mod status;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use isoline_api::{Event, Record, Sink};
use isoline_base::{Key, Kind, ObjectRef};
use isoline_model::{Report, Verdict};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use serde_json::json;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::subscriber::DefaultGuard;

use self::link::{Link, Trouble};
use self::server::{Lists, Server};
use crate::{Access, Cluster, Election, Error, Handle, Options};

/// Lets that much of the paused clock go by.
async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

fn options() -> Options {
    Options {
        access: Access::InCluster,
        watch_namespaces: Vec::new(),
        qps: None,
        burst: None,
        election: None,
        envoy_service: Key::new("projectcontour", "envoy"),
        status_addresses: Vec::new(),
        gateway: None,
    }
}

fn candidate(identity: &str) -> Options {
    let election = Election {
        lease: Key::new("projectcontour", "leader-elect"),
        lease_duration: Duration::from_secs(15),
        renew_deadline: Duration::from_secs(10),
        retry_period: Duration::from_secs(2),
        identity: identity.into(),
    };
    Options { election: Some(election), ..options() }
}

/// A cluster, and the log of everything on this thread.
struct World {
    server: Server,
    log: Arc<Log>,
    _subscription: DefaultGuard,
}

#[derive(Default)]
struct Log(Mutex<Vec<u8>>);

impl io::Write for &Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl World {
    fn with(objects: &[&str]) -> Self {
        fastrand::seed(1);
        let (server, log) = (Server::default(), Arc::<Log>::default());
        objects.iter().for_each(|id| server.put(id, json!({})));
        let subscriber = tracing_subscriber::fmt().with_writer(log.clone()).finish();
        Self { server, log, _subscription: tracing::subscriber::set_default(subscriber) }
    }

    fn add_many(&self, prefix: &str, count: usize) {
        (0..count).for_each(|index| self.server.put(&format!("{prefix}{index}"), json!({})));
    }

    /// The lines that contain `text`.
    fn logged(&self, text: &str) -> Vec<String> {
        let log = String::from_utf8(self.log.0.lock().clone()).unwrap();
        log.lines().filter(|line| line.contains(text)).map(String::from).collect()
    }

    /// The replica makes its first request when the test next waits.
    fn start(&self, options: Options) -> Replica {
        let (link, mut registry) = (Link::to(&self.server), Registry::default());
        let cluster = Cluster::over(link.clone(), options, &mut registry);
        let pipeline = Arc::new(Pipeline {
            handle: cluster.handle(),
            events: Mutex::default(),
            verdicts: Mutex::default(),
            refusals: AtomicUsize::new(0),
            full: AtomicBool::new(false),
        });
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(cluster.run(pipeline.clone(), shutdown.clone()));
        Replica { link, pipeline, registry, shutdown, task }
    }

    /// Starts a replica and waits for its first lists, whose events are dropped.
    async fn synced(&self, options: Options) -> Replica {
        let replica = self.start(options);
        pass(0.1).await;
        assert_eq!(replica.events().last().unwrap(), "synced");
        replica
    }
}

/// Stands in for the compiler. It finds every new revision valid, unless its class is `other`. It
/// does not even admit the class `foreign`.
struct Pipeline {
    handle: Handle,
    events: Mutex<Vec<String>>,
    verdicts: Mutex<hashbrown::HashMap<ObjectRef, Option<Verdict>>>,
    refusals: AtomicUsize,
    /// It has no room for Secrets.
    full: AtomicBool,
}

impl Pipeline {
    /// False if the verdict is no news.
    fn judge(&self, object: ObjectRef, verdict: Option<Verdict>) -> bool {
        let before = self.verdicts.lock().insert(object.clone(), verdict.clone());
        let news = before.as_ref() != Some(&verdict);
        if news {
            self.handle.report(vec![Report { object, verdict }]);
        }
        news
    }

    fn apply(&self, key: Key, record: &Record) -> bool {
        let (revision, class) = match record {
            Record::HttpProxy(proxy) => (proxy.revision, &proxy.class),
            Record::Ingress(ingress) => (ingress.revision, &ingress.class),
            Record::Extension(extension) => (extension.revision, &None),
            _ => return true,
        };
        let ours = class.as_deref() != Some("other");
        let verdict =
            ours.then(|| Verdict { revision, diagnostics: Box::default(), conditions: None });
        self.judge(ObjectRef::new(record.kind(), key), verdict)
    }
}

impl Sink for Pipeline {
    fn admits(&self, _: &Key, record: &Record) -> bool {
        !matches!(record, Record::HttpProxy(proxy) if proxy.class.as_deref() == Some("foreign"))
    }

    fn count_refusal(&self, _: Kind) {
        self.refusals.fetch_add(1, Ordering::Relaxed);
    }

    fn has_room_for_secrets(&self) -> bool {
        !self.full.load(Ordering::Relaxed)
    }

    fn send(&self, events: Vec<Event>) {
        for event in events {
            let line = match event {
                Event::Apply(key, Record::Malformed(kind, _)) => format!("malformed {kind} {key}"),
                // The echo of a status write.
                Event::Apply(key, record) if !self.apply(key.clone(), &record) => continue,
                Event::Apply(key, record) => format!("apply {} {key}", record.kind()),
                Event::Delete(object) => {
                    self.judge(object.clone(), None);
                    format!("delete {object}")
                }
                Event::Fetched(key, _) => format!("fetched {key}"),
                Event::Synced => "synced".into(),
            };
            self.events.lock().push(line);
        }
    }
}

struct Replica {
    link: Arc<Link>,
    pipeline: Arc<Pipeline>,
    registry: Registry,
    shutdown: CancellationToken,
    task: JoinHandle<Result<(), Error>>,
}

impl Replica {
    /// The events since the last call.
    fn events(&self) -> Vec<String> {
        std::mem::take(&mut self.pipeline.events.lock())
    }

    fn sorted_events(&self) -> Vec<String> {
        let mut events = self.events();
        events.sort();
        events
    }

    /// The sum of the series whose name and labels contain `text`.
    fn metric(&self, text: &str) -> f64 {
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, &self.registry).unwrap();
        let series = page.lines().filter(|line| !line.starts_with('#') && line.contains(text));
        series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    fn leads(&self) -> bool {
        self.metric("isoline_leader") == 1.0
    }

    fn status_writes(&self) -> usize {
        self.link.count("/status")
    }

    async fn stop(self) {
        self.shutdown.cancel();
        self.task.await.unwrap().unwrap();
    }
}
